/* queue_options.c: a queue's arguments, read through one table. */
#include "broker/router/queue_options.h"

enum { MOST_PRIORITY = 255, NO_MEMBER = sizeof(QueueOptions) };

#define AT(member) offsetof(QueueOptions, member)
#define IS_ALWAYS_SO "Changes nothing: every queue is kept on disk, by the one node."

const Option queue_arguments[] = {
    {"message-ttl", OPTION_DURATION, AT(ttl), .help = "How long a message may wait."},
    {"expires", OPTION_DURATION, AT(expires), .help = "The queue is deleted when it has been unused for so long."},
    {"max-length", OPTION_INTEGER, AT(most_messages), .help = "How many messages may wait."},
    {"max-length-bytes", OPTION_SIZE, AT(most_bytes), .help = "How large their bodies may be in all."},
    {"overflow", OPTION_ENUM, AT(overflow), "drop-head|reject-publish|reject-publish-dlx",
     .help = "Whether a full queue drops its oldest message, which is the default, or refuses the new one."},
    {"max-priority", OPTION_INTEGER, AT(most_priority), .help = "The highest priority that it tells apart, up to 255."},
    {"dead-letter-exchange", OPTION_TEXT, AT(dead_letter_exchange),
     .help = "Takes the messages that are rejected, expire, overflow or pass the delivery limit."},
    {"dead-letter-routing-key", OPTION_TEXT, AT(dead_letter_key), .help = "Their key there, in place of their own."},
    {"delivery-limit", OPTION_INTEGER, AT(delivery_limit), .help = "How often a message may be given back."},
    {"single-active-consumer", OPTION_BOOL, AT(has_one_active_consumer),
     .help = "Only the consumer that came first gets messages."},
    {"queue-type", OPTION_ENUM, NO_MEMBER, "classic|quorum", .help = IS_ALWAYS_SO},
    {"queue-mode", OPTION_ENUM, NO_MEMBER, "default|lazy", .help = IS_ALWAYS_SO},
    {"queue-version", OPTION_INTEGER, NO_MEMBER, .help = IS_ALWAYS_SO},
    {"queue-leader-locator", OPTION_TEXT, NO_MEMBER, .help = IS_ALWAYS_SO},
    {"queue-master-locator", OPTION_TEXT, NO_MEMBER, .help = IS_ALWAYS_SO},
    {"dead-letter-strategy", OPTION_ENUM, NO_MEMBER, "at-most-once",
     .help = "No dead letter waits for a queue that will take it."},
    {0},
};

typedef union {
    Str text;
    bool flag;
    int64_t number;
    int choice;
} Value;

static size_t size_of(const Option *option) {
    return option->type == OPTION_TEXT   ? sizeof(Str)
           : option->type == OPTION_BOOL ? sizeof(bool)
           : option->type == OPTION_ENUM ? sizeof(int)
                                         : sizeof(int64_t);
}

static bool read_choice(const Option *option, const Header *given, int *choice) {
    Str rest = str_of(option->choices);
    *choice = 0;
    for (Str each; given->type == HEADER_TEXT && str_next_part(&rest, '|', &each); ++*choice)
        if (str_equal(each, given->bytes)) return true;
    return false;
}

/* NULL if it is fit, and otherwise what would be. */
static const char *read_value(const Option *option, const Header *given, Value *value) {
    switch (option->type) {
    case OPTION_TEXT:
        value->text = given->bytes;
        return given->type == HEADER_TEXT && given->bytes.len <= MOST_NAME_LENGTH ? NULL : "a name";
    case OPTION_BOOL: value->flag = given->integer; return given->type == HEADER_BOOL ? NULL : "true or false";
    case OPTION_ENUM: return read_choice(option, given, &value->choice) ? NULL : option->choices;
    default:
        value->number = given->integer;
        return header_is_integer(given) && given->integer >= 0 ? NULL : "a whole number that is not negative";
    }
}

static bool read_argument(const Header *given, QueueOptions *out, Error *err) {
    const Option *option = queue_arguments;
    while (option->name && !str_equal(str_of(option->name), str_from(given->name, 2))) option++;
    if (!option->name)
        return error_set(err, ERR_UNSUPPORTED, "the queue argument \"%s\" is not supported", excerpt(given->name).text);
    Value value;
    const char *wanted = read_value(option, given, &value);
    if (wanted) return error_set(err, ERR_USAGE, "the argument \"x-%s\" takes %s", option->name, wanted);
    if (option->offset != NO_MEMBER) memcpy((char *)out + option->offset, &value, size_of(option));
    return true;
}

bool queue_options_read(Str arguments, QueueOptions *out, Error *err) {
    *out = (QueueOptions){-1, -1, -1, -1, -1, -1};
    for (Header each; header_next(&arguments, &each);)
        if (str_starts_with(each.name, STR("x-")) && !read_argument(&each, out, err)) return false;
    if (out->expires == 0) return error_set(err, ERR_USAGE, "the argument \"x-expires\" must be more than 0");
    if (out->most_priority > MOST_PRIORITY)
        return error_set(err, ERR_USAGE, "the argument \"x-max-priority\" is at most %d", MOST_PRIORITY);
    return !out->dead_letter_key.data || out->dead_letter_exchange.data ||
           error_set(err, ERR_USAGE, "the argument \"x-dead-letter-routing-key\" needs \"x-dead-letter-exchange\"");
}

static bool texts_differ(const Str *a, const Str *b) { return !a->data != !b->data || !str_equal(*a, *b); }

const char *queue_options_difference(const QueueOptions *a, const QueueOptions *b) {
    for (const Option *option = queue_arguments; option->offset != NO_MEMBER; option++) {
        const void *left = (const char *)a + option->offset, *right = (const char *)b + option->offset;
        if (option->type == OPTION_TEXT ? texts_differ(left, right) : memcmp(left, right, size_of(option)) != 0)
            return option->name;
    }
    return NULL;
}
