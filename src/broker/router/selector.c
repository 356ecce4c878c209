/* selector.c: evaluates a selector over one row, of the values that it names. Properties have any types, so it keeps an
 * expression for each of the last few combinations of them. A property that is missing fits any. */
#include "broker/router/selector.h"

#include <math.h>

#include "base/utf8.h"
#include "broker/router/selector_parts.h"

enum { MOST_VARIANTS = 4, DEFAULT_PRIORITY = 4 };

typedef struct {
    Arena arena;
    const Type **types; /* of each name */
    const Expr *condition;
} Variant;

/* What the selector names, in one message. */
typedef struct {
    const Type *type; /* NULL if it is NULL */
    bool is_settled;  /* no later property of its name counts */
    union {
        uint8_t truth;
        int64_t integer;
        double real;
        Str text;
    };
} Value;

struct Selector {
    Arena arena; /* its syntax, and after that the scratch of a match */
    Str text;
    SelectorSyntax syntax;
    Variant variants[MOST_VARIANTS]; /* the last used is first */
    size_t variant_count;
};

Selector *selector_new(Str text, Error *err) {
    if (text.len > MOST_SELECTOR_BYTES) {
        error_set(err, ERR_LIMIT, "the selector is longer than the limit of %d KiB", MOST_SELECTOR_BYTES >> 10);
        return NULL;
    }
    Selector *self = mem_zalloc(sizeof *self);
    self->arena.snug = true;
    self->text = arena_str(&self->arena, text);
    if (selector_parse(&self->arena, self->text, &self->syntax, err)) return self;
    error_prefix(err, "the selector \"%s\" is invalid: ", excerpt(text).text);
    err->hint[0] = '\0'; /* it would be about SQL */
    selector_free(self);
    return NULL;
}

Str selector_text(const Selector *selector) { return selector ? selector->text : (Str){0}; }

void selector_free(Selector *selector) {
    if (!selector) return;
    for (size_t i = 0; i < selector->variant_count; i++) arena_free(&selector->variants[i].arena);
    arena_free(&selector->arena);
    free(selector);
}

static Value integer_value(int64_t integer) { return (Value){&type_bigint, true, .integer = integer}; }

static Value text_value(Str text) {
    return (Value){!text.data ? NULL : utf8_valid(text) ? &type_string : &type_bytes, true, .text = text};
}

static Value property_value(const Header *header) {
    switch (header->type) {
    case HEADER_NULL: return (Value){NULL, true};
    case HEADER_BOOL: return (Value){&type_boolean, true, .truth = header->integer != 0};
    case HEADER_F32: return (Value){&type_float, true, .real = header->real};
    case HEADER_F64: return (Value){&type_double, true, .real = header->real};
    case HEADER_DECIMAL: return (Value){&type_double, true, .real = (double)header->integer / pow(10, header->scale)};
    case HEADER_TEXT: return text_value(header->bytes);
    default:
        return header->type < HEADER_TEXT ? integer_value(header->integer)
                                          : (Value){&type_bytes, true, .text = header->bytes};
    }
}

/* As a JMS client shows it, by the AMQP JMS mapping. Other ids that are not strings are stored in that form. */
static Value id_value(Arena *arena, Str id, bool needs_prefix) {
    Value value = text_value(id);
    Buf shown = {.arena = arena};
    if (value.type == &type_bytes) {
        put_binary_id(&shown, id);
    } else if (value.type && needs_prefix && !str_starts_with(id, STR("ID:"))) {
        buf_puts(&shown, "ID:AMQP_NO_PREFIX:");
        buf_put(&shown, id);
    }
    return shown.len ? text_value(buf_str(&shown)) : value;
}

/* It is not settled unless JMS gives the name a meaning. */
static Value standard_value(Arena *arena, Str name, const Message *message, uint32_t attempts) {
    if (!str_starts_with(name, STR("JMS"))) return (Value){0};
    if (str_equal(name, STR("JMSDeliveryMode")))
        return text_value(message->qos ? STR("PERSISTENT") : STR("NON_PERSISTENT"));
    if (str_equal(name, STR("JMSPriority")))
        return integer_value(message->has_priority ? message->priority : DEFAULT_PRIORITY);
    if (str_equal(name, STR("JMSMessageID"))) return id_value(arena, message->message_id, true);
    if (str_equal(name, STR("JMSCorrelationID"))) return id_value(arena, message->correlation_id, false);
    if (str_equal(name, STR("JMSTimestamp"))) return integer_value(message->has_timestamp ? message->timestamp : 0);
    if (str_equal(name, STR("JMSType"))) return text_value(message->type);
    if (str_equal(name, STR("JMSXDeliveryCount"))) return integer_value((int64_t)attempts + 1);
    if (str_equal(name, STR("JMSXUserID"))) return text_value(message->user_id);
    if (!str_equal(name, STR("JMSExpiration"))) return (Value){0};
    Timestamp expiry = message_expiry(message);
    return integer_value(expiry == TIME_NEVER ? 0 : expiry / MICROS_PER_MILLI);
}

static Value *read_values(Selector *self, const Message *message, uint32_t attempts) {
    const SelectorSyntax *syntax = &self->syntax;
    Value *values = ARENA_RAW(&self->arena, Value, syntax->name_count);
    for (size_t i = 0; i < syntax->name_count; i++)
        values[i] = standard_value(&self->arena, syntax->names[i], message, attempts);
    Str rest = message->headers;
    for (Header each; header_next(&rest, &each);) {
        ptrdiff_t place = selector_find_name(syntax, each.name);
        if (place >= 0 && !values[place].is_settled) values[place] = property_value(&each);
    }
    return values;
}

static bool fits(const Variant *variant, const Value values[], size_t count) {
    for (size_t i = 0; i < count; i++)
        if (values[i].type && values[i].type != variant->types[i]) return false;
    return true;
}

/* What is missing keeps the type that it last had, so a stream in which each name has one type soon needs no more. */
static Variant new_variant(const Selector *self, const Value values[]) {
    Variant made = {{.snug = true}};
    made.types = ARENA_RAW(&made.arena, const Type *, self->syntax.name_count);
    for (size_t i = 0; i < self->syntax.name_count; i++)
        made.types[i] = values[i].type ? values[i].type : self->variant_count ? self->variants->types[i] : &type_string;
    made.condition = selector_bind(&made.arena, self->syntax.condition, made.types);
    return made;
}

static const Variant *variant_for(Selector *self, const Value values[]) {
    size_t place = 0;
    while (place < self->variant_count && !fits(&self->variants[place], values, self->syntax.name_count)) place++;
    Variant chosen = place < self->variant_count ? self->variants[place] : new_variant(self, values);
    if (place == MOST_VARIANTS) arena_free(&self->variants[--place].arena);
    self->variant_count = MAX(self->variant_count, place + 1);
    memmove(self->variants + 1, self->variants, place * sizeof chosen);
    self->variants[0] = chosen;
    return self->variants;
}

static Batch row_of(Arena *arena, Value values[], const Type *const types[], size_t count) {
    Column *columns = ARENA_RAW(arena, Column, count);
    for (size_t i = 0; i < count; i++)
        columns[i] =
            values[i].type ? (Column){types[i], 1, .data = &values[i].text} : column_of_nulls(arena, types[i], 1);
    return (Batch){.len = 1, .columns = columns, .column_count = count};
}

bool selector_matches(Selector *selector, const Message *message, uint32_t attempts) {
    if (!selector->syntax.condition) return true;
    Arena *arena = &selector->arena;
    ArenaMark mark = arena_mark(arena);
    Value *values = read_values(selector, message, attempts);
    const Variant *variant = variant_for(selector, values);
    Batch row = row_of(arena, values, variant->types, selector->syntax.name_count);
    Column result;
    Error overflow;
    overflow.position = (Span){0};
    bool matches = expr_eval(variant->condition, &(Eval){arena}, &row, &result, &overflow) &&
                   column_valid(&result, 0) && *column_bool(&result);
    arena_rewind(arena, mark);
    return matches;
}
