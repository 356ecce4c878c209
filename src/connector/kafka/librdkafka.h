/* librdkafka.h: librdkafka, loaded only when a job needs it, so that it slows the start of no other command. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "base/error.h"

// clang-format off
#define LIBRDKAFKA_FUNCTIONS(X)                                                                                        \
    X(conf_new) X(conf_set) X(conf_set_opaque) X(conf_set_log_cb) X(conf_set_error_cb) X(conf_set_dr_msg_cb)           \
    X(conf_destroy) X(new) X(destroy_flags) X(poll) X(flush) X(purge) X(err2str) X(fatal_error) X(error_code)          \
    X(error_string) X(error_is_retriable) X(error_destroy) X(topic_new) X(topic_destroy) X(metadata)                   \
    X(metadata_destroy) X(producev) X(headers_new) X(header_add) X(headers_destroy) X(init_transactions)               \
    X(begin_transaction) X(send_offsets_to_transaction) X(commit_transaction) X(abort_transaction) X(committed)        \
    X(consumer_group_metadata_new) X(consumer_group_metadata_destroy) X(topic_partition_list_new)                      \
    X(topic_partition_list_add) X(topic_partition_list_destroy)
// clang-format on

/* rdkafka.poll is rd_kafka_poll, and so on. */
typedef struct {
#define LIBRDKAFKA_MEMBER(name) __typeof__(rd_kafka_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    LIBRDKAFKA_FUNCTIONS(LIBRDKAFKA_MEMBER)
#undef LIBRDKAFKA_MEMBER
} Librdkafka;

extern Librdkafka rdkafka;

bool librdkafka_load(Error *err); /* any thread may call it, and may use `rdkafka` once it has succeeded */
