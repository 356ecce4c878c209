/* manage.c: DROP, PAUSE, RESUME, owners and comments. */
#include "engine/jobs/runner.h"
#include "engine/statements/command.h"
#include "engine/statements/relations.h"
#include "plan/settings.h"

static AstObject dropped_word(const Statement *drop) {
    switch (drop->kind) {
    case STATEMENT_DROP_TABLE: return AST_OBJECT_TABLE;
    case STATEMENT_DROP_VIEW: return drop->materialized ? AST_OBJECT_MATERIALIZED_VIEW : AST_OBJECT_VIEW;
    case STATEMENT_DROP_JOB: return AST_OBJECT_JOB;
    default: return AST_OBJECT_FUNCTION;
    }
}

static bool is_dropped(const Command *command, uint64_t id) {
    BUF_EACH(uint64_t, dropped, &command->amendment.drops)
        if (*dropped == id) return true;
    return false;
}

static bool drop_with_dependents(Command *command, const Object *target, Error *err) {
    const Definition *dropped = &target->definition;
    amendment_drop(&command->amendment, target);
    EACH_OBJECT(object, &command->database->directory) {
        const Definition *user = &object->definition;
        if (!definition_use_of(user, dropped->id) || is_dropped(command, user->id)) continue;
        if (!command->statement->cascade) {
            error_at(err, ERR_NOT_NOW, command->statement->name.position,
                     "cannot drop %s \"%s\", since %s \"%s\" uses it", object_kind_name(dropped->kind),
                     excerpt(dropped->name).text, object_kind_name(user->kind), excerpt(user->name).text);
            return error_hint(err, "Drop that first, or add CASCADE to drop both.");
        }
        if (!require_right(command->database, &command->session->who, RIGHT_ADMINISTER, user->name, user->owner,
                           (Span){0}, err) ||
            !drop_with_dependents(command, object, err))
            return false;
    }
    return true;
}

bool drop_object(Command *command, Error *err) {
    const Statement *drop = command->statement;
    Object *object;
    if (!command_find(command, dropped_word(drop), &object, err)) return false;
    if (!object) return true;
    if (object->definition.kind == OBJECT_MATERIALIZED_VIEW && !drop->materialized) {
        error_at(err, ERR_TYPE, drop->name.position, "\"%s\" is a materialized view",
                 excerpt(object->definition.name).text);
        return error_hint(err, "Use DROP MATERIALIZED VIEW.");
    }
    if (!drop_with_dependents(command, object, err)) return false;
    command->object = arena_str(&command->binding->arena, object->definition.name);
    BUF_EACH(uint64_t, id, &command->amendment.drops) {
        const Definition *also = &directory_find_id(&command->database->directory, *id)->definition;
        if (also == &object->definition) continue;
        session_notice(command->session, false, "The %s \"%s\" is dropped with it.", object_kind_name(also->kind),
                       excerpt(also->name).text);
        amendment_audit(&command->amendment, &command->session->who, "DROP BY CASCADE", also->name, command->sql);
    }
    return true;
}

bool pause_or_resume(Command *command, Error *err) {
    const Statement *statement = command->statement;
    Object *object;
    if (!command_find(command, statement->object == AST_ANY_OBJECT ? AST_OBJECT_JOB : statement->object, &object, err))
        return false;
    if (!object) return true;
    Definition definition = object->definition;
    definition.paused = statement->kind == STATEMENT_PAUSE;
    hub_lock(&command->database->hub);
    bool has_failed = object->runner && object->runner->failure;
    hub_unlock(&command->database->hub);
    if (definition.paused) command->pauses = definition.id;
    if (!definition.paused && has_failed) command->resumes = definition.id;
    command_put(command, &definition);
    return true;
}

bool set_owner(Command *command, Error *err) {
    AstName user = command->statement->user;
    Object *object;
    if (!command_find(command, command->statement->object, &object, err)) return false;
    if (!object) return true;
    if (!users_find(&command->database->users, user.text))
        return error_at(err, ERR_NAME, user.position, "user \"%s\" does not exist", excerpt(user.text).text);
    Definition definition = object->definition;
    definition.owner = user.text;
    command_put(command, &definition);
    return true;
}

static bool comment_on_column(Command *command, const Object *object, Definition *definition, Error *err) {
    Arena *arena = &command->binding->arena;
    AstName column = command->statement->columns.items[0];
    RelationInfo relation = relation_describe(command->database, arena, object);
    for (size_t i = 0; i < relation.column_count; i++) {
        if (!str_equal_nocase(relation.columns[i].name, column.text)) continue;
        Setting comment = {relation.columns[i].name, command->statement->comment};
        definition->column_comments = settings_merge(arena, &definition->column_comments, &(Settings){&comment, 1});
        return true;
    }
    return error_at(err, ERR_NO_COLUMN, column.position, "\"%s\" has no column \"%s\"", excerpt(definition->name).text,
                    excerpt(column.text).text);
}

bool set_comment(Command *command, Error *err) {
    Object *object;
    if (!command_find(command, command->statement->object, &object, err)) return false;
    Definition definition = object->definition;
    if (command->statement->object != AST_OBJECT_COLUMN)
        definition.comment = command->statement->comment;
    else if (!comment_on_column(command, object, &definition, err))
        return false;
    command_put(command, &definition);
    return true;
}
