/* message.h: Kafka's messages as data. One description gives a struct, a list of them, and the WireType by which both
 * are read and written at any version:
 *
 *     MESSAGE(Wanted,
 *         (Int32, partition)
 *         (Int32, leader_epoch, .since = 9, .fallback = -1)
 *         (StringList, names, .nullable = true));
 *
 * Tagged fields are passed over when read, and none is written. */
#pragma once

#include "base/bytes.h"

typedef enum { KIND_INTEGER, KIND_FLAG, KIND_UUID, KIND_STRING, KIND_BYTES, KIND_PIECES, KIND_LIST, KIND_STRUCT } Kind;

typedef struct WireType WireType;

typedef struct {
    const WireType *(*type)(void);
    size_t offset;
    int16_t since, before; /* the first version that has it, and the first that no longer does, or 0 */
    bool nullable;
    int16_t nullable_since; /* before which a null one is written empty */
    size_t most;            /* if not 0, the most items that a list which is read may have */
    int64_t fallback;       /* for an integer or a flag that is read at a version which lacks it */
} Member;

struct WireType {
    Kind kind;
    size_t size;
    const Member *members; /* a list's one is its item */
    size_t member_count;
};

typedef struct {
    int16_t number;
    bool flexible; /* lengths are varints, and each struct ends in tagged fields */
} MessageVersion;

/* Fills a zeroed struct. Its strings point into `in`, which fails if the message is malformed or has too many items. */
void message_read(ByteReader *in, const WireType *type, MessageVersion version, Arena *arena, void *out);
void message_write(Buf *out, const WireType *type, MessageVersion version, const void *message);
void tags_skip(ByteReader *in);

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type */
#define WIRE_TYPE(T) wire_type_of_##T

#define DEFINE_LIST(T)                                                                                                 \
    typedef struct {                                                                                                   \
        T *items;                                                                                                      \
        size_t count;                                                                                                  \
        bool is_null;                                                                                                  \
    } T##List;                                                                                                         \
    UNUSED static inline const WireType *WIRE_TYPE(T##List)(void) {                                                    \
        static const Member item = {WIRE_TYPE(T)};                                                                     \
        static const WireType type = {KIND_LIST, sizeof(T##List), &item, 1};                                           \
        return &type;                                                                                                  \
    }

#define PRIMITIVE(T, c_type, kind)                                                                                     \
    typedef c_type T;                                                                                                  \
    static inline const WireType *WIRE_TYPE(T)(void) {                                                                 \
        static const WireType type = {kind, sizeof(T)};                                                                \
        return &type;                                                                                                  \
    }                                                                                                                  \
    DEFINE_LIST(T)                                                                                                     \
    struct T##List

/* A run of (…)(…) is walked by two macros, each of which leaves the other's name for the next pair of parentheses. */
/* clang-format off */
#define DECLARE_A(T, name, ...) T name; DECLARE_B
#define DECLARE_B(T, name, ...) T name; DECLARE_A
#define DESCRIBE_A(T, name, ...) {WIRE_TYPE(T), offsetof(Self, name), __VA_ARGS__}, DESCRIBE_B
#define DESCRIBE_B(T, name, ...) {WIRE_TYPE(T), offsetof(Self, name), __VA_ARGS__}, DESCRIBE_A
/* clang-format on */
#define DECLARE_A_END
#define DECLARE_B_END
#define DESCRIBE_A_END
#define DESCRIBE_B_END
#define WITH_END(...) __VA_ARGS__##_END
#define WALK(...) WITH_END(__VA_ARGS__)

#define MESSAGE(T, fields)                                                                                             \
    typedef struct {                                                                                                   \
        WALK(DECLARE_A fields)                                                                                         \
    } T;                                                                                                               \
    static inline const WireType *WIRE_TYPE(T)(void) {                                                                 \
        typedef T Self;                                                                                                \
        static const Member members[] = {WALK(DESCRIBE_A fields)};                                                     \
        static const WireType type = {KIND_STRUCT, sizeof(T), members, COUNT_OF(members)};                             \
        return &type;                                                                                                  \
    }                                                                                                                  \
    DEFINE_LIST(T)                                                                                                     \
    struct T##List

/* Appends an item to a list that began as zeros, and gives its address, which is good until the next. */
#define LIST_ADD(arena, list, ...)                                                                                     \
    ((list)->items = arena_room_for_one(arena, (list)->items, (list)->count, sizeof *(list)->items),                   \
     (list)->items[(list)->count] = (__typeof__(*(list)->items)){__VA_ARGS__}, &(list)->items[(list)->count++])
#define EACH_ITEM(item, list) for (__auto_type item = (list).items; item && item < (list).items + (list).count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct {
    uint64_t high, low;
} Halves;

/* Bytes that lie in several places, and are written as one run. They are never read. */
typedef struct {
    Str *items;
    size_t count;
} Scattered;

PRIMITIVE(Bool, bool, KIND_FLAG);
PRIMITIVE(Int8, int8_t, KIND_INTEGER);
PRIMITIVE(Int16, int16_t, KIND_INTEGER);
PRIMITIVE(Int32, int32_t, KIND_INTEGER);
PRIMITIVE(Int64, int64_t, KIND_INTEGER);
PRIMITIVE(Uuid, Halves, KIND_UUID);
PRIMITIVE(String, Str, KIND_STRING); /* .data is NULL for a null one, as for the next */
PRIMITIVE(Bytes, Str, KIND_BYTES);
PRIMITIVE(Pieces, Scattered, KIND_PIECES);
