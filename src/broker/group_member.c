/* group_member.c: a profile is held as it is stored.
 *
 *     instance:sized  client:sized  host:sized  session_timeout:signed  rebalance_timeout:signed
 *     count  (protocol:sized  metadata:sized)... */
#include "broker/group_member.h"

GroupMember *member_new(Str id) {
    GroupMember *member = mem_zalloc(sizeof *member);
    buf_put(&member->id, id);
    return member;
}

void member_free(GroupMember *member) {
    buf_free(&member->id);
    buf_free(&member->assignment);
    buf_free(&member->encoded_profile);
    free(member->profile.protocols);
    free(member);
}

bool member_load_profile(GroupMember *member, Str encoded) {
    buf_replace(&member->encoded_profile, encoded);
    ByteReader in = {buf_str(&member->encoded_profile)};
    Profile *profile = &member->profile;
    profile->instance = read_sized(&in);
    profile->client = read_sized(&in);
    profile->host = read_sized(&in);
    profile->session_timeout = read_signed(&in);
    profile->rebalance_timeout = read_signed(&in);
    profile->protocol_count = read_item_count(&in);
    if (!profile->protocol_count) return false;
    profile->protocols = mem_resize(profile->protocols, profile->protocol_count * sizeof(GroupProtocol));
    for (size_t i = 0; i < profile->protocol_count; i++) {
        profile->protocols[i].name = read_sized(&in);
        profile->protocols[i].metadata = read_sized(&in);
    }
    return read_all(&in);
}

void member_set_profile(GroupMember *member, const Profile *profile) {
    Buf encoded = {0};
    put_sized(&encoded, profile->instance);
    put_sized(&encoded, profile->client);
    put_sized(&encoded, profile->host);
    put_signed(&encoded, profile->session_timeout);
    put_signed(&encoded, profile->rebalance_timeout);
    put_varint(&encoded, profile->protocol_count);
    for (size_t i = 0; i < profile->protocol_count; i++) {
        put_sized(&encoded, profile->protocols[i].name);
        put_sized(&encoded, profile->protocols[i].metadata);
    }
    if (!str_equal(buf_str(&encoded), buf_str(&member->encoded_profile))) {
        member_load_profile(member, buf_str(&encoded));
        member->is_unsaved = true;
    }
    buf_free(&encoded);
}

const GroupProtocol *profile_find(const Profile *profile, Str protocol) {
    for (size_t i = 0; i < profile->protocol_count; i++)
        if (str_equal(profile->protocols[i].name, protocol)) return &profile->protocols[i];
    return NULL;
}

Str member_metadata(const GroupMember *member, Str protocol) {
    const GroupProtocol *found = profile_find(&member->profile, protocol);
    return found ? found->metadata : (Str){0};
}

bool profiles_subscribe_alike(const Profile *a, const Profile *b) {
    bool alike = a->protocol_count == b->protocol_count;
    for (size_t i = 0; alike && i < a->protocol_count; i++)
        alike = str_equal(a->protocols[i].name, b->protocols[i].name) &&
                str_equal(a->protocols[i].metadata, b->protocols[i].metadata);
    return alike;
}
