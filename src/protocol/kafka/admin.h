/* admin.h: what Metadata and the calls that administer topics share. */
#pragma once

#include "protocol/kafka/call.h"

enum { MOST_NAMED = 2 * MOST_TOPICS, MOST_CONFIGS = 100 }; /* in a request, and for one topic */

static inline Uuid topic_id(const Call *call, const Topic *topic) {
    return (Uuid){call->broker->identity, topic_number(topic) + 1};
}

/* With the hub's lock, as is the next. NULL unless the user sees it. */
Topic *topic_with_id(const Call *call, Uuid id);
bool call_may_change_topics(Call *call); /* if not, the call must park before it has changed anything */

/* Serves it by `change`, with the lock, once topics may change. The reply waits until all changes are synced. */
CallState call_change_topics(Call *call, void (*change)(Call *call));

/* For one of the things that a request names. */
typedef struct {
    int16_t code;
    Str message;
} Verdict;

Verdict verdict_of(Call *call, const Error *err);
#define VERDICT(call, code, ...) ((Verdict){code, arena_printf((call)->arena, __VA_ARGS__)})
#define NAMED_TWICE ((Verdict){KAFKA_INVALID_REQUEST, STR("the request names it more than once")})

/* How often a request names each thing, so that each is answered once. */
typedef struct Mentions Mentions;

Mentions *mentions_new(Arena *arena);
size_t mentions_add(Mentions *mentions, Str key);  /* gives its count so far */
size_t mentions_take(Mentions *mentions, Str key); /* gives its count, and sets that to 0 */

/* Where a config's value comes from. */
enum { SOURCE_TOPIC = 1, SOURCE_SERVER = 4, SOURCE_DEFAULT = 5 };

static inline int8_t setting_source(const TopicSettings *settings, const Knob *knob) {
    return settings_find(&settings->given, knob->name) ? SOURCE_TOPIC : SOURCE_DEFAULT;
}

/* clang-format off */
MESSAGE(GivenConfig,
    (String, name)
    (String, value, .nullable = true));
/* clang-format on */
