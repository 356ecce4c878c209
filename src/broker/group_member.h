/* group_member.h: a member of a group by itself, for the files of this folder and those that describe one. */
#pragma once

#include "base/bytes.h"
#include "broker/group.h"

GroupMember *member_new(Str id);
void member_free(GroupMember *member);

void member_set_profile(GroupMember *member, const Profile *profile); /* copied. It is unsaved if that is a change */
bool member_load_profile(GroupMember *member, Str encoded);

const GroupProtocol *profile_find(const Profile *profile, Str protocol); /* or NULL */
Str member_metadata(const GroupMember *member, Str protocol);            /* empty if it lacks the protocol */
bool profiles_subscribe_alike(const Profile *a, const Profile *b);

static inline void buf_replace(Buf *buf, Str bytes) {
    buf_free(buf);
    buf_put(buf, bytes);
}
