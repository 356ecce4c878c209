/* formats.c: the one table of formats. */
#include "connector/formats.h"

#include "base/suggest.h"

static const FormatType *const formats[] = {
    &format_json,
    &format_csv,
    &format_debezium,
};

static const char *const flink_formats[] = {
    "avro",    "avro-confluent", "canal-json", "debezium-avro-confluent", "maxwell-json", "ogg-json", "orc",
    "parquet", "protobuf",       "raw",
};

static bool has_extension(Str path, const char *extensions) {
    const char *dot = path.len ? memrchr(path.data, '.', path.len) : NULL;
    return dot && choices_include(extensions, str_from(path, (size_t)(dot - path.data) + 1));
}

bool format_has_extension(const FormatType *format, Str path) { return has_extension(path, format->extensions); }

Str path_without_compression(Str path) {
    if (!has_extension(path, "gz|gzip|zst|zstd")) return path;
    while (path.data[--path.len] != '.') continue;
    return path;
}

const FormatType *format_of_path(Str path) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (format_has_extension(formats[i], path_without_compression(path))) return formats[i];
    return NULL;
}

/* A CSV header may start with a bracket too, as in "[id],[name]", but then no object follows. */
const FormatType *format_of_content(Str head) {
    head = str_trim(head);
    if (str_starts_with(head, STR("["))) head = str_trim(str_from(head, 1));
    return !head.len || head.data[0] == '{' || head.data[0] == ']' ? &format_json : &format_csv;
}

const FormatType *format_named(const Setting *setting, Error *err) {
    Suggestion near = {.wanted = setting->value};
    Buf names = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (str_equal_nocase(setting->value, str_of(formats[i]->name))) return formats[i];
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        suggest_offer(&near, str_of(formats[i]->name));
        buf_printf(&names, "%s'%s'", i ? ", " : "", formats[i]->name);
    }
    bool in_flink = false;
    for (size_t i = 0; i < COUNT_OF(flink_formats); i++)
        in_flink |= str_equal_nocase(setting->value, str_of(flink_formats[i]));
    if (in_flink)
        error_at(err, ERR_UNSUPPORTED, setting->value_position, "the format '%.*s' is not supported",
                 STR_ARG(setting->value));
    else
        error_at(err, ERR_USAGE, setting->value_position, "unknown format '%s'", excerpt(setting->value).text);
    error_hint(err, "The formats are %s.", buf_cstr(&names));
    if (!in_flink && near.best.len) suggest_hint(&near, err);
    buf_free(&names);
    return NULL;
}
