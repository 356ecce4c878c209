/* group_store.c: each member has a value of its own, so that a change costs the same in a group of any size.
 *
 *     "group/" name:sized         version:u8  state:u8  since:signed  generation  type:sized  protocol:sized
 *                                 leader:sized
 *     "group/" name:sized member  version:u8  profile:sized  assignment:sized          group_member.c has the profile
 */
#include "broker/group_store.h"

#include "broker/group_member.h"

enum { VERSION = 1 };
#define PREFIX STR("group/")

static Str value_name(Arena *arena, Str group, Str member) {
    Buf name = {.arena = arena};
    buf_put(&name, PREFIX);
    put_sized(&name, group);
    buf_put(&name, member);
    return buf_str(&name);
}

static Str encode_group(Arena *arena, const Group *group) {
    Buf out = {.arena = arena};
    put_u8(&out, VERSION);
    put_u8(&out, group->state);
    put_signed(&out, group->since);
    put_varint(&out, (uint32_t)group->generation);
    put_sized(&out, buf_str(&group->type));
    put_sized(&out, buf_str(&group->protocol));
    put_sized(&out, group->leader ? buf_str(&group->leader->id) : (Str){0});
    return buf_str(&out);
}

static Str encode_member(Arena *arena, const GroupMember *member) {
    Buf out = {.arena = arena};
    put_u8(&out, VERSION);
    put_sized(&out, buf_str(&member->encoded_profile));
    put_sized(&out, buf_str(&member->assignment));
    return buf_str(&out);
}

static bool must_store(const GroupMember *member) { return member->is_unsaved && member->standing == MEMBER_SEATED; }

bool group_store(Group *group, Str name, Log *log, Error *err) {
    bool has_changed = group->is_unsaved || group->departed.len;
    EACH_MEMBER(member, group) has_changed |= must_store(*member);
    if (!has_changed) return true;
    Arena arena = {0};
    LogWrite *write = log_begin(log);
    log_put(write, value_name(&arena, name, (Str){0}), encode_group(&arena, group));
    for (ByteReader ids = {buf_str(&group->departed)}; ids.rest.len;)
        log_put(write, value_name(&arena, name, read_sized(&ids)), (Str){0});
    EACH_MEMBER(member, group)
        if (must_store(*member))
            log_put(write, value_name(&arena, name, buf_str(&(*member)->id)), encode_member(&arena, *member));
    arena_free(&arena);
    if (!log_commit(write, err)) return false;
    group->is_unsaved = false;
    buf_free(&group->departed);
    EACH_MEMBER(member, group) (*member)->is_unsaved = false;
    return true;
}

void group_erase(Str name, const Log *log, LogWrite *write) {
    Arena arena = {0};
    Str prefix = value_name(&arena, name, (Str){0}), value;
    log_put(write, prefix, (Str){0});
    for (Str at = prefix; log_value_after(log, at, &at, &value) && str_starts_with(at, prefix);)
        log_put(write, at, (Str){0});
    arena_free(&arena);
}

static bool decode_group(ByteReader *in, Group *group, Str *leader) {
    group->state = read_u8(in);
    group->since = read_signed(in);
    group->generation = (int32_t)read_varint(in);
    buf_put(&group->type, read_sized(in));
    buf_put(&group->protocol, read_sized(in));
    *leader = read_sized(in);
    return group->state <= GROUP_STABLE;
}

static bool decode_member(ByteReader *in, Group *group, Str id, Str leader) {
    GroupMember *member = member_new(id);
    BUF_PUSH(&group->members, GroupMember *, member);
    member->standing = MEMBER_SEATED;
    if (str_equal(id, leader)) group->leader = member;
    bool ok = member_load_profile(member, read_sized(in));
    buf_put(&member->assignment, read_sized(in));
    return ok && member->profile.protocol_count <= MOST_PROTOCOLS;
}

bool group_load_all(const Log *log, Group *(*find)(void *context, Str name), void *context, Error *err) {
    Str leader = {0}, value;
    for (Str at = PREFIX; log_value_after(log, at, &at, &value) && str_starts_with(at, PREFIX);) {
        ByteReader key = {str_from(at, PREFIX.len)}, in = {value};
        Str name = read_sized(&key);
        if (read_u8(&in) > VERSION)
            return error_set(err, ERR_UNSUPPORTED, "the consumer group \"%s\" was stored by a later version of weir",
                             excerpt(name).text);
        Group *group = find(context, name);
        bool ok = key.rest.len ? decode_member(&in, group, key.rest, leader) : decode_group(&in, group, &leader);
        if (!ok || key.failed || !read_all(&in))
            return error_set(err, ERR_DAMAGED, "what is stored of the consumer group \"%s\" makes no sense",
                             excerpt(name).text);
    }
    return true;
}
