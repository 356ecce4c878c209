/* meaning.c: hashes the expressions by what they read and compute, not by where columns stand, so that an ALTER TABLE
 * which leaves them alone leaves the index good. A hash that changes in a later version only has the index rebuilt. */
#include "engine/times/meaning.h"

#include "base/bytes.h"
#include "base/hash.h"
#include "column/key.h"
#include "engine/catalog/binding.h"
#include "function/function.h"
#include "plan/conjuncts.h"

enum { UNKNOWN_DRIFT = -1 };

static const MetadataKind *metadata_of(const PlanSource *source, const Expr *expr) {
    size_t stored = source->read->field_count - source->metadata_count;
    return expr->kind == EXPR_COLUMN && expr->index >= stored ? &source->metadata[expr->index - stored] : NULL;
}

/* A ROW's type is left out where only a field of it is taken, since each query reads other fields. */
static void describe(const PlanSource *source, const Expr *expr, bool with_type, Buf *out) {
    const MetadataKind *metadata = metadata_of(source, expr);
    put_u8(out, expr->kind);
    if (with_type) type_write(expr->type, out);
    switch (expr->kind) {
    case EXPR_COLUMN:
        put_u8(out, metadata ? 1 + *metadata : 0);
        put_sized(out, source->read->fields[expr->index].name);
        break;
    case EXPR_LITERAL: key_encode(&expr->value, 0, out); break;
    case EXPR_FIELD: put_sized(out, expr->args[0]->type->fields[expr->index].name); break;
    case EXPR_CALL: put_sized(out, str_of(expr->function->name)); break;
    }
    put_varint(out, expr->arg_count);
    for (size_t i = 0; i < expr->arg_count; i++) describe(source, expr->args[i], expr->kind != EXPR_FIELD, out);
}

static uint64_t hash_of(const PlanSource *source, const Expr *expr) {
    static const char *const options[] = {"format", "json.fail-on-missing-field", "json.timestamp-format.standard",
                                          "max-future"};
    Buf text = {0};
    describe(source, expr, true, &text);
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const Setting *setting = settings_find(&source->table->settings, options[i]);
        put_sized(&text, setting ? setting->value : (Str){0});
    }
    uint64_t hash = hash_bytes(buf_str(&text));
    buf_free(&text);
    return hash;
}

static bool ignores_zone(const Expr *call) {
    if (expr_is_call(call, "+") || expr_is_call(call, "-"))
        return type_is_number(call->type) || call->args[call->arg_count - 1]->type->kind == TYPE_INTERVAL;
    if (expr_is_call(call, "to_timestamp_ltz")) return type_is_number(call->args[0]->type);
    if (expr_is_call(call, "cast"))
        return type_is_timestamp(call->type) ? call->type->kind == call->args[0]->type->kind
                                             : type_is_number(call->type) && !type_is_temporal(call->args[0]->type);
    return type_is_number(call->type) && (expr_is_call(call, "*") || expr_is_call(call, "/"));
}

/* The decoder moves a time by the zone's offset if the text has an offset and the column none, or the reverse. */
static int64_t drift_of(const PlanSource *source, const Expr *expr) {
    if (expr->kind == EXPR_LITERAL || metadata_of(source, expr)) return 0;
    if (expr->kind != EXPR_CALL) {
        if (type_is_timestamp(expr->type)) return ZONE_DRIFT_HOURS * MICROS_PER_HOUR;
        return type_is_temporal(expr->type) || type_is_nested(expr->type) ? UNKNOWN_DRIFT : 0;
    }
    int64_t drift = ignores_zone(expr) ? 0 : UNKNOWN_DRIFT;
    for (size_t i = 0; i < expr->arg_count && drift != UNKNOWN_DRIFT; i++) {
        int64_t more = drift_of(source, expr->args[i]);
        drift = more == UNKNOWN_DRIFT ? more : drift + more;
    }
    return drift;
}

static bool take_in(const PlanSource *source, const Zone *zone, const Expr *expr, uint64_t *hash, int64_t *drift) {
    int64_t own = zone_is_fixed(zone) && !zone_to_local(zone, 0) ? 0 : drift_of(source, expr);
    *hash = hash_of(source, expr);
    *drift = MAX(*drift, own);
    return own != UNKNOWN_DRIFT && !expr_is_volatile(expr);
}

static bool only_appends(const PlanTable *table) {
    return !table->updates && (!table->key_count || table->changelog == CHANGELOG_APPEND);
}

bool timekeeping_of(const PlanSource *source, const Zone *zone, Timekeeping *out) {
    const PlanTable *table = source->table;
    if (!table->home || table->view || !reference_of(table)->feed || !only_appends(table)) return false;
    const AstTableDefinition *definition = &reference_of(table)->entry->definition;
    if (!definition->watermark) return false;
    *out = (Timekeeping){(size_t)type_find_field(source->row, definition->watermark_column.text)};
    const Expr *time = source->event_time ? source->event_time : source->columns[out->column];
    return time && take_in(source, zone, time, &out->meaning.time, &out->drift) &&
           (!source->watermark || take_in(source, zone, source->watermark, &out->meaning.watermark, &out->drift));
}
