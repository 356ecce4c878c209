/* group_table.c: weir.consumer_groups. A partition has a row if the group has an offset for it or a member holds it. */
#include "base/utf8.h"
#include "broker/group_topics.h"
#include "broker/groups.h"
#include "broker/offsets.h"
#include "engine/statements/system_tables.h"

typedef struct {
    const Topic *topic;
    uint32_t partition;
    const Offset *offset;
    const GroupMember *member;
} Place;

static int compare_places(const void *left, const void *right) {
    const Place *a = left, *b = right;
    int order = str_compare(topic_name(a->topic), topic_name(b->topic));
    return order ? order : (a->partition > b->partition) - (a->partition < b->partition);
}

/* In order. One that has both an offset and a member comes twice. */
static Buf places_of(Viewer viewer, Str name, const Group *group, Arena *arena) {
    const Log *log = viewer.database->hub.log;
    Buf places = {.arena = arena};
    Offsets offsets = offsets_of(log, name, arena);
    for (size_t i = 0; i < offsets.count; i++)
        BUF_PUSH(&places, Place, {offsets.items[i].topic, offsets.items[i].partition, &offsets.items[i]});
    Holdings holdings = group_holdings(group, arena);
    for (size_t i = 0; i < holdings.count; i++) {
        const Holding *held = &holdings.items[i];
        const Topic *topic = log_topic(log, held->topic);
        if (topic && held->partition < topic_config(topic)->partitions)
            BUF_PUSH(&places, Place, {topic, held->partition, NULL, held->member});
    }
    if (places.len) qsort(places.data, BUF_COUNT(&places, Place), sizeof(Place), compare_places);
    return places;
}

static void list_place(Lister *out, Str name, const Group *group, Place place) {
    int64_t end = place.topic ? topic_extent(place.topic, place.partition).synced : -1;
    int64_t offset = place.offset ? place.offset->offset : -1;
    Str client = place.member ? place.member->profile.client : (Str){0};
    list_text(out, name);
    list_text(out, group_state_name(group->state));
    list_text_or_null(out, place.topic ? topic_name(place.topic) : (Str){0});
    list_count(out, place.topic ? (int64_t)place.partition : -1);
    list_count(out, offset);
    list_count(out, end);
    list_count(out, offset < 0 ? -1 : MAX(end - offset, 0));
    list_time(out, place.offset ? place.offset->time : TIME_NEVER);
    list_text_or_null(out, place.member ? buf_str(&place.member->id) : (Str){0});
    list_text_or_null(out, str_slice(client, 0, utf8_valid_prefix(client)));
    list_text_or_null(out, place.member ? place.member->profile.host : (Str){0});
}

static void list_group(Viewer viewer, Lister *out, Str name, const Group *group, Arena *arena) {
    Buf places = places_of(viewer, name, group, arena);
    Place row = {0};
    BUF_EACH(Place, place, &places) {
        if (!viewer_sees_topic(viewer, topic_name(place->topic))) continue;
        if (row.topic && compare_places(&row, place) != 0) {
            list_place(out, name, group, row);
            row = (Place){0};
        }
        row = (Place){place->topic, place->partition, place->offset ? place->offset : row.offset,
                      place->member ? place->member : row.member};
    }
    list_place(out, name, group, row);
}

void list_consumer_groups(Viewer viewer, Lister *out) {
    Arena scratch = {0};
    Str name = {0};
    for (const Group *group; (group = groups_next(&viewer.database->broker, &name)); arena_reset(&scratch))
        if (principal_may(viewer.database, viewer.who, RIGHT_READ, name, (Str){0}))
            list_group(viewer, out, name, group, &scratch);
    arena_free(&scratch);
}
