/* group_call.c: the codes for what the broker says of groups and offsets. */
#include "protocol/kafka/group_call.h"

int16_t group_code(GroupError error) {
    static const int16_t codes[] = {
        [GROUP_BAD_NAME] = KAFKA_INVALID_GROUP_ID,
        [GROUP_BAD_TIMEOUT] = KAFKA_INVALID_SESSION_TIMEOUT,
        [GROUP_BAD_PROTOCOL] = KAFKA_INCONSISTENT_GROUP_PROTOCOL,
        [GROUP_TOO_MANY_BYTES] = KAFKA_MESSAGE_TOO_LARGE,
        [GROUP_TOO_MANY_MEMBERS] = KAFKA_GROUP_MAX_SIZE_REACHED,
        [GROUP_TOO_MANY_GROUPS] = KAFKA_POLICY_VIOLATION,
        [GROUP_ID_REQUIRED] = KAFKA_MEMBER_ID_REQUIRED,
        [GROUP_UNKNOWN_MEMBER] = KAFKA_UNKNOWN_MEMBER_ID,
        [GROUP_FENCED] = KAFKA_FENCED_INSTANCE_ID,
        [GROUP_WRONG_GENERATION] = KAFKA_ILLEGAL_GENERATION,
        [GROUP_REBALANCING] = KAFKA_REBALANCE_IN_PROGRESS,
        [GROUP_NOT_EMPTY] = KAFKA_NON_EMPTY_GROUP,
        [GROUP_NOT_FOUND] = KAFKA_GROUP_ID_NOT_FOUND,
        [GROUP_NOT_STORED] = KAFKA_COORDINATOR_NOT_AVAILABLE, /* on which every client tries again */
    };
    return codes[error];
}

int16_t group_right_code(const Call *call, Str group) {
    return session_may(call->session, RIGHT_READ, group) ? KAFKA_OK : KAFKA_GROUP_AUTHORIZATION_FAILED;
}

CallState group_call_end(Call *call) {
    call->commit = log_committed(call->hub->log);
    hub_unlock(call->hub);
    return CALL_ANSWERED;
}

int16_t offset_check(const Call *call, Str topic, Offset *offset) {
    Error err;
    offset->topic = topic_for(call->session, topic, RIGHT_READ, &err);
    offset->time = call->began;
    if (!offset->topic && err.code == ERR_DENIED) return KAFKA_TOPIC_AUTHORIZATION_FAILED;
    if (!offset->topic || offset->partition >= topic_config(offset->topic)->partitions)
        return KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    return offset->metadata.len > MOST_OFFSET_METADATA_BYTES ? KAFKA_OFFSET_METADATA_TOO_LARGE : KAFKA_OK;
}
