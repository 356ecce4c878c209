/* connector_type.h: what a connector declares about itself. To add one, write its file and list it in connector.c. */
#pragma once

#include "connector/connector.h"

typedef struct {
    const char *name;
    const Option *options[3];       /* tables of them */
    const char *lacking;            /* Flink's options that it refuses, as "a|b"; one that ends in '.' is a prefix */
    bool has_format;                /* it needs the option 'format'; otherwise `format` is NULL below */
    const FormatType *own_format;   /* one that no other connector has; may be NULL */
    const FormatType *usual_format; /* if 'format' may be left out */
    const char *file_option;        /* one that names a file to read, such as a certificate; may be NULL */
    bool can_overwrite;
    bool reaches_out;             /* to other hosts, which in a server only an administrator may */
    bool shows_changes, discards; /* as in PlanTable */
    Guarantee delivery;           /* the strongest that it can give */

    /* Each of these may be NULL. */
    bool (*check)(const TableSpec *table, Error *err);
    bool (*describe)(PlanTable *table, Error *err); /* what depends on the table: `kept`, a weaker `delivery` */
    bool (*is_bounded)(const Settings *settings);
    Source *(*source_open)(Arena *arena, StandardInput *input, const TableSpec *table, const FormatType *format,
                           Error *err);
    Sink *(*sink_open)(Arena *arena, const TableSpec *table, const FormatType *format, bool overwrite, Error *err);
} ConnectorType;

extern const ConnectorType connector_filesystem, connector_print, connector_blackhole, connector_topic, connector_http,
    connector_postgres, connector_jdbc, connector_kafka, connector_upsert_kafka;

static inline FormatSpec table_format_spec(const TableSpec *table) {
    const PlanTable *declared = table->declared;
    return (FormatSpec){table->row,
                        table->settings,
                        table->zone,
                        table->inferred,
                        declared ? declared->key : NULL,
                        declared ? declared->key_count : 0};
}

const Decoder *table_decoder_new(Arena *arena, const TableSpec *table, const FormatType *format, Error *err);
