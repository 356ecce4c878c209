/* configs.c: DescribeConfigs, AlterConfigs and IncrementalAlterConfigs. The node's own configs can only be read. */
#include "protocol/kafka/admin.h"

/* clang-format off */
MESSAGE(WantedResource,
    (Int8, kind)
    (String, name)
    (StringList, keys, .nullable = true));
MESSAGE(DescribeConfigsRequest,
    (WantedResourceList, resources, .most = MOST_NAMED)
    (Bool, wants_synonyms)
    (Bool, wants_help, .since = 3));

MESSAGE(Synonym,
    (String, name)
    (String, value, .nullable = true)
    (Int8, source));
MESSAGE(ToldConfig,
    (String, name)
    (String, value, .nullable = true)
    (Bool, is_read_only)
    (Int8, source)
    (Bool, is_sensitive)
    (SynonymList, synonyms)
    (Int8, type, .since = 3)
    (String, help, .since = 3, .nullable = true));
MESSAGE(ToldResource,
    (Int16, error)
    (String, message, .nullable = true)
    (Int8, kind)
    (String, name)
    (ToldConfigList, configs));
MESSAGE(DescribeConfigsResponse,
    (Int32, throttle_ms)
    (ToldResourceList, resources));

MESSAGE(ReplacedResource,
    (Int8, kind)
    (String, name)
    (GivenConfigList, configs, .most = MOST_CONFIGS));
MESSAGE(AlterConfigsRequest,
    (ReplacedResourceList, resources, .most = MOST_NAMED)
    (Bool, only_checks));

MESSAGE(ConfigEdit,
    (String, name)
    (Int8, operation)
    (String, value, .nullable = true));
MESSAGE(EditedResource,
    (Int8, kind)
    (String, name)
    (ConfigEditList, edits, .most = MOST_CONFIGS));
MESSAGE(IncrementalAlterConfigsRequest,
    (EditedResourceList, resources, .most = MOST_NAMED)
    (Bool, only_checks));

MESSAGE(AlteredResource,
    (Int16, error)
    (String, message, .nullable = true)
    (Int8, kind)
    (String, name));
MESSAGE(AlterConfigsResponse,
    (Int32, throttle_ms)
    (AlteredResourceList, resources));
/* clang-format on */

enum { RESOURCE_TOPIC = 2, RESOURCE_NODE = 4 };

static const int8_t wire_types[] = {
    [VALUE_BOOLEAN] = 1, [VALUE_WORD] = 2, [VALUE_INT] = 3, [VALUE_LONG] = 5, [VALUE_RATIO] = 6, [VALUE_WORDS] = 7};
static const SettingEdit edits[] = {SETTING_SET, SETTING_RESET, SETTING_APPEND, SETTING_SUBTRACT};

static Str key_of(Call *call, int8_t kind, Str name) {
    Buf key = {.arena = call->arena};
    put_u8(&key, (uint8_t)kind);
    buf_put(&key, name);
    return buf_str(&key);
}

static Verdict refuse_kind(Call *call, int8_t kind) {
    return VERDICT(call, KAFKA_INVALID_REQUEST, "configs of resource type %d are not supported", kind);
}

static bool is_wanted(const WantedResource *wanted, const char *name) {
    EACH_ITEM(key, wanted->keys)
        if (str_equal(*key, str_of(name))) return true;
    return !wanted->keys.count;
}

static ToldConfig *tell(Call *call, ToldResource *told, const Knob *knob, Str value, int8_t source) {
    const DescribeConfigsRequest *request = call->request;
    ToldConfig *config = LIST_ADD(call->arena, &told->configs, str_of(knob->name), value, told->kind == RESOURCE_NODE,
                                  source, .type = wire_types[knob->kind]);
    if (request->wants_synonyms) LIST_ADD(call->arena, &config->synonyms, config->name, value, source);
    if (request->wants_help && knob->help) config->help = str_of(knob->help);
    return config;
}

static Verdict describe_topic(Call *call, const WantedResource *wanted, ToldResource *told) {
    Error err;
    const Topic *topic = topic_for(call->session, wanted->name, RIGHT_READ | RIGHT_WRITE, &err);
    if (!topic) return verdict_of(call, &err);
    TopicSettings settings = topic_settings_of(call->session, topic, call->arena);
    for (const Knob *knob = topic_knobs; knob->name; knob++) {
        if (!is_wanted(wanted, knob->name)) continue;
        ToldConfig *config = tell(call, told, knob, topic_setting(&settings, knob), setting_source(&settings, knob));
        if (config->synonyms.count && config->source == SOURCE_TOPIC)
            LIST_ADD(call->arena, &config->synonyms, config->name, topic_setting_default(&settings, knob),
                     SOURCE_DEFAULT);
    }
    return (Verdict){0};
}

/* The empty name stands for what has been set for all nodes, which is nothing. */
static Verdict describe_node(Call *call, const WantedResource *wanted, ToldResource *told) {
    if (!wanted->name.len) return (Verdict){0};
    const char *id = arena_printf(call->arena, "%d", NODE_ID).data;
    if (!str_equal(wanted->name, str_of(id))) return VERDICT(call, KAFKA_INVALID_REQUEST, "the only node is %s", id);
    const char *message_bytes = arena_printf(call->arena, "%zu", call->peer->message_bytes).data;
    const Knob facts[] = {
        {"auto.create.topics.enable", KNOB_FIXED, VALUE_BOOLEAN, "true"},
        {"broker.id", KNOB_FIXED, VALUE_INT, id},
        {"default.replication.factor", KNOB_FIXED, VALUE_INT, "1"},
        {"delete.topic.enable", KNOB_FIXED, VALUE_BOOLEAN, "true"},
        {"message.max.bytes", KNOB_FIXED, VALUE_INT, message_bytes},
        {"node.id", KNOB_FIXED, VALUE_INT, id},
        {"num.partitions", KNOB_FIXED, VALUE_INT, arena_printf(call->arena, "%d", USUAL_PARTITIONS).data},
        {"socket.request.max.bytes", KNOB_FIXED, VALUE_INT, message_bytes},
    };
    for (const Knob *fact = facts; fact < facts + COUNT_OF(facts); fact++)
        if (is_wanted(wanted, fact->name)) tell(call, told, fact, str_of(fact->fallback), SOURCE_SERVER);
    for (const Knob *knob = topic_knobs; knob->name; knob++) {
        Knob usual = *knob;
        usual.name = knob->node_name;
        if (usual.name && is_wanted(wanted, usual.name))
            tell(call, told, &usual, str_of(usual.fallback), SOURCE_DEFAULT);
    }
    return (Verdict){0};
}

static CallState serve_describe(Call *call) {
    const DescribeConfigsRequest *request = call->request;
    DescribeConfigsResponse *response = call->response;
    Mentions *named = mentions_new(call->arena);
    hub_lock(call->hub);
    EACH_ITEM(wanted, request->resources) {
        if (mentions_add(named, key_of(call, wanted->kind, wanted->name)) > 1) continue;
        ToldResource *told = LIST_ADD(call->arena, &response->resources, .kind = wanted->kind, .name = wanted->name);
        Verdict verdict = wanted->kind == RESOURCE_TOPIC  ? describe_topic(call, wanted, told)
                          : wanted->kind == RESOURCE_NODE ? describe_node(call, wanted, told)
                                                          : refuse_kind(call, wanted->kind);
        told->error = verdict.code;
        told->message = verdict.message;
    }
    hub_unlock(call->hub);
    call->commit = topics_last_change(call->session);
    return CALL_ANSWERED;
}

static Verdict alter(Call *call, const EditedResource *resource, bool starts_afresh, bool only_checks) {
    if (resource->kind == RESOURCE_NODE)
        return VERDICT(call, KAFKA_INVALID_REQUEST, "the node's configs cannot be altered: see `weir serve --help`");
    if (resource->kind != RESOURCE_TOPIC) return refuse_kind(call, resource->kind);
    Error err;
    Topic *topic = topic_for(call->session, resource->name, RIGHT_ADMINISTER, &err);
    if (!topic) return verdict_of(call, &err);
    TopicSettings settings = topic_settings_of(call->session, topic, call->arena);
    if (starts_afresh) settings.given.count = 0;
    EACH_ITEM(edit, resource->edits) {
        if ((uint8_t)edit->operation >= COUNT_OF(edits))
            return VERDICT(call, KAFKA_INVALID_REQUEST, "there is no config operation %d", edit->operation);
        for (const ConfigEdit *earlier = resource->edits.items; earlier < edit; earlier++)
            if (str_equal(earlier->name, edit->name))
                return VERDICT(call, KAFKA_INVALID_REQUEST, "the request names \"%s\" twice", excerpt(edit->name).text);
        if (!topic_settings_edit(&settings, call->arena, edits[edit->operation], edit->name, edit->value, &err))
            return verdict_of(call, &err);
    }
    return topic_configure(call->session, topic, &settings, only_checks, &err) ? (Verdict){0} : verdict_of(call, &err);
}

static void alter_all(Call *call, EditedResourceList resources, bool starts_afresh, bool only_checks) {
    AlterConfigsResponse *response = call->response;
    Mentions *named = mentions_new(call->arena);
    EACH_ITEM(resource, resources) mentions_add(named, key_of(call, resource->kind, resource->name));
    EACH_ITEM(resource, resources) {
        size_t times = mentions_take(named, key_of(call, resource->kind, resource->name));
        if (!times) continue;
        Verdict verdict = times > 1 ? NAMED_TWICE : alter(call, resource, starts_afresh, only_checks);
        LIST_ADD(call->arena, &response->resources, verdict.code, verdict.message, resource->kind, resource->name);
    }
}

/* A null value leaves the default. */
static void replace_configs(Call *call) {
    const AlterConfigsRequest *request = call->request;
    EditedResourceList resources = {0};
    EACH_ITEM(given, request->resources) {
        EditedResource *resource = LIST_ADD(call->arena, &resources, given->kind, given->name);
        EACH_ITEM(config, given->configs)
            if (config->value.data) LIST_ADD(call->arena, &resource->edits, config->name, .value = config->value);
    }
    alter_all(call, resources, true, request->only_checks);
}

static void edit_configs(Call *call) {
    const IncrementalAlterConfigsRequest *request = call->request;
    alter_all(call, request->resources, false, request->only_checks);
}

static CallState serve_alter(Call *call) { return call_change_topics(call, replace_configs); }
static CallState serve_edit(Call *call) { return call_change_topics(call, edit_configs); }

const Api config_apis[] = {
    API(DescribeConfigs, 32, 1, 4, 4, serve_describe),
    API(AlterConfigs, 33, 0, 2, 2, serve_alter),
    {"IncrementalAlterConfigs", 44, 0, 1, 1, WIRE_TYPE(IncrementalAlterConfigsRequest), WIRE_TYPE(AlterConfigsResponse),
     serve_edit},
    {0},
};
