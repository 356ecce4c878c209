/* apis.c: every API that is served, and the one that lists them. */
#include "protocol/kafka/call.h"

/* clang-format off */
MESSAGE(ApiVersionsRequest,
    (String, software_name, .since = 3)
    (String, software_version, .since = 3));

MESSAGE(ApiRange,
    (Int16, key)
    (Int16, oldest)
    (Int16, newest));
MESSAGE(ApiVersionsResponse,
    (Int16, error)
    (ApiRangeList, ranges)
    (Int32, throttle_ms, .since = 1));
/* clang-format on */

static CallState serve_api_versions(Call *call);

static const Api own_apis[] = {
    API(ApiVersions, KEY_API_VERSIONS, 0, 4, 3, serve_api_versions, .before_login = true),
    {0},
};

extern const Api login_apis[], metadata_apis[], topic_admin_apis[], config_apis[];

extern const Api produce_apis[];

extern const Api transaction_apis[], transaction_admin_apis[];

extern const Api find_coordinator_apis[], membership_apis[], group_offset_apis[], group_admin_apis[];

extern const Api fetch_apis[], list_offsets_apis[], delete_records_apis[];

static const Api *const families[] = {
    find_coordinator_apis,
    membership_apis,
    group_offset_apis,
    group_admin_apis,

    produce_apis,

    transaction_apis,
    transaction_admin_apis,

    fetch_apis,
    list_offsets_apis,
    delete_records_apis,

    metadata_apis,
    topic_admin_apis,
    config_apis,

    login_apis,

    own_apis,
};

const Api *api_find(int16_t key) {
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const Api *api = families[i]; api->name; api++)
            if (api->key == key) return api;
    return NULL;
}

static CallState serve_api_versions(Call *call) {
    ApiVersionsResponse *response = call->response;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const Api *api = families[i]; api->name; api++)
            LIST_ADD(call->arena, &response->ranges, api->key, api->oldest, api->newest);
    return CALL_ANSWERED;
}

CallState api_versions_refuse(Call *call) {
    ApiVersionsResponse *response = call->response;
    response->error = KAFKA_UNSUPPORTED_VERSION;
    LIST_ADD(call->arena, &response->ranges, own_apis->key, own_apis->oldest, own_apis->newest);
    return CALL_ANSWERED;
}
