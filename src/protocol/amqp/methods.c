/* methods.c: the table of methods. */
#include "protocol/amqp/connection.h"

/* clang-format off */
#define FIELD(type, member) {type, offsetof(Arguments, member)}
#define NO_FIELDS {FIELD_END}
/* clang-format on */
#define BIT(member) FIELD(FIELD_BIT, member)
#define SHORT(member) FIELD(FIELD_SHORT, member)
#define LONG(member) FIELD(FIELD_LONG, member)
#define LONG_LONG(member) FIELD(FIELD_LONG_LONG, member)
#define NAME(member) FIELD(FIELD_SHORT_TEXT, member)
#define TEXT(member) FIELD(FIELD_LONG_TEXT, member)
#define TABLE FIELD(FIELD_TABLE, table)
#define TICKET SHORT(ticket) /* reserved */

#define AS_ROW(constant, class, method, name, serve, ...)                                                              \
    {constant, name, serve, (const AmqpField[]){__VA_ARGS__, NO_FIELDS}},

static const AmqpMethod methods[] = {AMQP_METHODS(AS_ROW)};

const AmqpMethod *amqp_method_find(uint64_t id) {
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (methods[i].id == id) return &methods[i];
    return NULL;
}

void amqp_method_put(Buf *out, uint16_t channel, MethodId id, const Arguments *args) {
    size_t start = begin_frame(out, FRAME_METHOD, channel);
    put_number(out, id, 4);
    amqp_fields_put(out, amqp_method_find(id)->fields, args);
    end_frame(out, start);
}
