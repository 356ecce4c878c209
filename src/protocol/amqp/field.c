/* field.c: reading and writing declared fields. */
#include "protocol/amqp/field.h"

#include "protocol/amqp/table.h"

bool amqp_field_read(ByteReader *in, AmqpField field, void *object, Arena *arena, Error *err) {
    void *member = (char *)object + field.offset;
    switch (field.type) {
    case FIELD_TABLE: return amqp_table_read(read_long_text(in), arena, member, err);
    case FIELD_SHORT_TEXT: *(Str *)member = read_short_text(in); break;
    case FIELD_LONG_TEXT: *(Str *)member = read_long_text(in); break;
    default: *(uint64_t *)member = read_number(in, field.type);
    }
    return true;
}

static void put_table(Buf *out, Str headers) {
    size_t start = begin_sized(out);
    for (Header each; header_next(&headers, &each);) amqp_table_put_field(out, &each);
    end_sized(out, start);
}

void amqp_field_put(Buf *out, AmqpField field, const void *object) {
    const void *member = (const char *)object + field.offset;
    switch (field.type) {
    case FIELD_TABLE: put_table(out, *(const Str *)member); break;
    case FIELD_SHORT_TEXT: put_short_text(out, *(const Str *)member); break;
    case FIELD_LONG_TEXT: put_long_text(out, *(const Str *)member); break;
    default: put_number(out, *(const uint64_t *)member, field.type);
    }
}

bool amqp_fields_end(const ByteReader *in, Error *err) {
    return read_all(in) || error_set(err, ERR_DATA, in->failed ? "it is cut short" : "bytes follow its last field");
}

bool amqp_fields_read(Str bytes, const AmqpField fields[], void *object, Arena *arena, Error *err) {
    ByteReader in = {bytes};
    for (const AmqpField *field = fields; field->type;) {
        if (field->type != FIELD_BIT) {
            if (!amqp_field_read(&in, *field++, object, arena, err)) return false;
            continue;
        }
        for (uint64_t bits = read_number(&in, 1); field->type == FIELD_BIT; bits >>= 1)
            *(bool *)((char *)object + field++->offset) = bits & 1;
    }
    return amqp_fields_end(&in, err);
}

void amqp_fields_put(Buf *out, const AmqpField fields[], const void *object) {
    for (const AmqpField *field = fields; field->type;) {
        if (field->type != FIELD_BIT) {
            amqp_field_put(out, *field++, object);
            continue;
        }
        unsigned bits = 0;
        for (unsigned bit = 1; field->type == FIELD_BIT; bit <<= 1)
            bits |= *(const bool *)((const char *)object + field++->offset) ? bit : 0;
        put_number(out, bits, 1);
    }
}
