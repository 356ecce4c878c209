/* routines.c: looks up, adds and drops macros and user functions. */
#include "plan/routines.h"

#include <ctype.h>

#include "function/call.h"
#include "plan/catalog.h"

/* The calls to which a clause gives their meaning, and which are therefore in no table of functions. */
static const Function clause_functions = {
    .name = "grouping|grouping_id|current_watermark|row_number|rank|dense_rank|percent_rank|cume_dist|ntile|lag|lead|"
            "nth_value|first|last|prev|next|classifier|match_number|match_rowtime|match_proctime|tumble|tumble_start|"
            "tumble_end|tumble_rowtime|tumble_proctime|hop|hop_start|hop_end|hop_rowtime|hop_proctime|session|"
            "session_start|session_end|session_rowtime|session_proctime|cumulate"};

static bool is_built_in(Str name) {
    return function_exists(name) || aggregate_find(name) || function_is_named(&clause_functions, name);
}

static const char *kind_of(const Routine *routine) { return routine->macro ? "macro" : "function"; }

const Routine *routines_find(const Routines *routines, Str name) {
    if (!routines) return NULL;
    NameMatch match = name_index_find(&routines->names, name);
    return match.fit == NAME_ABSENT ? NULL : routines->items[match.number];
}

const AggregateFunction *routines_find_aggregate(const Routines *routines, Str name) {
    const Routine *routine = routines_find(routines, name);
    return routine ? routine->aggregate : aggregate_find(name);
}

static Suggestion near_miss(const Routines *routines, Str name) {
    Suggestion suggestion = {.wanted = name};
    for (size_t i = 0; routines && i < routines->count; i++)
        if (routines->items[i]) suggest_offer(&suggestion, routines->items[i]->name);
    return suggestion;
}

bool routines_check_known(const Routines *routines, const AstExpr *call, Error *err) {
    if (routines_find(routines, call->text) || is_built_in(call->text)) return true;
    return function_refuse_name(near_miss(routines, call->text), call->position, err);
}

static bool is_plain_name(Str name) {
    for (size_t i = 0; i < name.len; i++) {
        unsigned char c = (unsigned char)name.data[i];
        if (c < 0x80 && !isalnum(c) && c != '_') return false;
    }
    return true;
}

bool routines_prepare(const Routines *routines, const Statement *create, AstName *name, bool *skip, Error *err) {
    if (!catalog_name(&create->name, name, err)) return false;
    Excerpt shown = excerpt(name->text);
    if (!is_plain_name(name->text))
        return error_at(err, ERR_NAME, name->position, "the name \"%s\" may have only letters, digits and _",
                        shown.text);
    if (is_built_in(name->text)) {
        error_at(err, ERR_EXISTS, name->position, "\"%s\" is one of weir's own functions", shown.text);
        return error_hint(err, "Choose another name.");
    }
    const Routine *old = routines_find(routines, name->text);
    *skip = old && create->if_not_exists;
    if (!old || *skip) return true;
    bool same_kind = (old->macro != NULL) == (create->kind == STATEMENT_CREATE_MACRO);
    if (same_kind && create->or_replace) return true;
    error_at(err, ERR_EXISTS, name->position, "%s \"%s\" already exists", kind_of(old), shown.text);
    return error_hint(err, same_kind ? "Drop it first, or say CREATE OR REPLACE."
                                     : "Drop it first, or choose another name.");
}

void routines_put(Routines *routines, Routine routine) {
    Arena *arena = routines->names.arena;
    Routine *kept = arena_copy(arena, &routine, sizeof routine);
    NameMatch match = name_index_find(&routines->names, routine.name);
    if (match.fit != NAME_ABSENT) {
        routines->items[match.number] = kept;
        return;
    }
    name_index_add(&routines->names, routine.name);
    ARENA_PUSH(arena, routines->items, routines->count, kept);
}

bool routines_drop(Routines *routines, const Statement *drop, Error *err) {
    AstName name;
    if (!catalog_name(&drop->name, &name, err)) return false;
    bool wants_macro = drop->kind == STATEMENT_DROP_MACRO;
    const Routine *routine = routines_find(routines, name.text);
    if (!routine) {
        if (drop->if_exists) return true;
        error_at(err, ERR_NO_FUNCTION, name.position, "no %s \"%s\" has been declared",
                 wants_macro ? "macro" : "function", excerpt(name.text).text);
        Suggestion suggestion = near_miss(routines, name.text);
        return suggest_hint(&suggestion, err);
    }
    if ((routine->macro != NULL) != wants_macro) {
        error_at(err, ERR_TYPE, name.position, "\"%s\" is a %s", excerpt(routine->name).text, kind_of(routine));
        return error_hint(err, "Use DROP %s.", routine->macro ? "MACRO" : "FUNCTION");
    }
    routines->items[name_index_find(&routines->names, name.text).number] = NULL;
    return true;
}
