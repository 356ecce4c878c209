/* exchange.c: sets up libcurl for a request, and reads the status. */
#include "connector/http/exchange.h"

#include <inttypes.h>

#include "base/utf8.h"
#include "connector/display.h"

enum {
    KEPT_BYTES = 4096,       /* of an answer's body */
    SHOWN_BYTES = 300,       /* of those */
    MOST_RECEIVED = 1 << 20, /* after which the connection is closed */
    LONGEST_PAUSE_SECONDS = 900,
};

static const char *const method_names[] = {"POST", "PUT", "DELETE"};

static size_t take_head(char *data UNUSED, size_t size UNUSED, size_t len, void *context) {
    Exchange *self = context;
    self->received += len;
    return self->received <= MOST_RECEIVED ? len : 0;
}

static size_t take_body(char *data, size_t size, size_t len, void *context) {
    Exchange *self = context;
    buf_append(&self->answer, data, MIN(len, KEPT_BYTES - self->answer.len));
    return take_head(data, size, len, context);
}

#define SET(option, value) (curl.easy_setopt(self->handle, CURLOPT_##option, value) == CURLE_OK)

/* By default libcurl verifies certificates and follows no redirect. An empty proxy overrides the environment's. */
static bool open_handle(Exchange *self) {
    const Endpoint *endpoint = self->endpoint;
    const char *ca_file = endpoint->ca_file.data;
    self->headers = (struct curl_slist){self->key_header, endpoint->headers};
    self->handle = curl.easy_init();
    return self->handle && SET(PROTOCOLS_STR, "http,https") && SET(PROXY, "") && SET(PATH_AS_IS, 1L) &&
           SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) && SET(NOSIGNAL, 1L) && SET(TCP_KEEPALIVE, 1L) &&
           SET(QUICK_EXIT, 1L) /* a stop does not wait for a name to be resolved */ && SET(USERAGENT, "weir") &&
           SET(TIMEOUT_MS, (long)(endpoint->timeout / MICROS_PER_MILLI)) && SET(HTTPHEADER, &self->headers) &&
           SET(ERRORBUFFER, self->problem) && SET(HEADERFUNCTION, take_head) && SET(HEADERDATA, self) &&
           SET(WRITEFUNCTION, take_body) && SET(WRITEDATA, self) && SET(PRIVATE, self) &&
           (!ca_file || (SET(CAINFO, ca_file) && SET(CAPATH, (char *)NULL)));
}

static bool set_body(Exchange *self, const Request *request) {
    if (request->method == METHOD_DELETE) return SET(HTTPGET, 1L);
    return SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body.len) && SET(POSTFIELDS, request->body.data);
}

/* The checksum keeps a key to one body even if a job is put back to an earlier copy, and uses its positions again. The
 * quotes are those of a structured field's string, which the IETF's draft of the header asks for. */
bool exchange_prepare(Exchange *self, const Request *request, const char *url, const char *name, Error *err) {
    self->method = request->method;
    (void)snprintf(self->key_header, sizeof self->key_header, "Idempotency-Key: \"%s-%08" PRIx32 "\"", name,
                   crc32c(0, request->body));
    if ((self->handle || open_handle(self)) && SET(URL, url) && set_body(self, request) &&
        SET(CUSTOMREQUEST, method_names[request->method]))
        return true;
    error_set(err, ERR_UNSUPPORTED, "libcurl cannot make the request");
    return error_hint(err, "It takes version 7.87 or later, with HTTP and TLS.");
}

bool exchange_start(Exchange *self, CURLM *multi, Error *err) {
    self->received = self->answer.len = 0;
    CURLMcode code = curl.multi_add_handle(multi, self->handle);
    return code == CURLM_OK || error_set(err, ERR_IO, "cannot start a request: %s", curl.multi_strerror(code));
}

static bool quotes_a_secret(const Exchange *self) {
    for (size_t i = 0; i < self->endpoint->secret_count; i++) {
        Str secret = self->endpoint->secrets[i];
        if (memmem(self->answer.data, self->answer.len, secret.data, MIN(secret.len, SHOWN_BYTES))) return true;
    }
    return false;
}

static void explain_refusal(const Exchange *self, long status, Error *why) {
    Str start = str_trim(str_slice(buf_str(&self->answer), 0, MIN(self->answer.len, SHOWN_BYTES)));
    Buf said = {0};
    if (status < 400) {
        buf_puts(&said, "a redirect, which weir does not follow");
    } else if (start.len && quotes_a_secret(self)) {
        buf_puts(&said, "a text that is not shown, since it may hold a secret");
    } else {
        display_text(str_slice(start, 0, utf8_valid_prefix(start)), &said);
    }
    error_set(why, ERR_DATA, "the receiver answered a %s with status %ld%s%s", method_names[self->method], status,
              said.len ? ": " : "", buf_cstr(&said));
    buf_free(&said);
}

/* 401 and 403 are the fault of the table's credentials, and would otherwise divert every row. */
static bool may_pass(long status) {
    return status >= 500 || status == 401 || status == 403 || status == 408 || status == 425 || status == 429;
}

/* Once a final status has come, it does not matter whether the rest of the answer does. */
Verdict exchange_judge(Exchange *self, CURLcode result, int64_t *pause, Error *why) {
    long status = 0;
    curl_off_t seconds = 0;
    curl.easy_getinfo(self->handle, CURLINFO_RESPONSE_CODE, &status);
    *pause = 0;
    if (status < 200) {
        error_set(why, ERR_IO, "%s", *self->problem ? self->problem : curl.easy_strerror(result));
        return VERDICT_TRY_AGAIN;
    }
    if (status < 300 || (status == 404 && self->method == METHOD_DELETE)) return VERDICT_DELIVERED;
    if (!may_pass(status)) {
        explain_refusal(self, status, why);
        return VERDICT_REFUSED;
    }
    error_set(why, ERR_IO, "the receiver answered with status %ld", status);
    curl.easy_getinfo(self->handle, CURLINFO_RETRY_AFTER, &seconds);
    if (seconds <= 0) return VERDICT_TRY_AGAIN;
    seconds = MIN(seconds, LONGEST_PAUSE_SECONDS);
    *pause = seconds * MICROS_PER_SECOND;
    error_set(why, ERR_IO, "the receiver answered with status %ld, and is left alone for %" PRId64 " s", status,
              (int64_t)seconds);
    return VERDICT_TRY_AGAIN;
}

void exchange_close(Exchange *self) {
    if (self->handle) curl.easy_cleanup(self->handle);
    buf_free(&self->answer);
}
