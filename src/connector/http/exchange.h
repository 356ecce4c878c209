/* exchange.h: one request at a time, and what its answer means. */
#pragma once

#include "connector/http/endpoint.h"
#include "connector/http/request.h"

typedef struct {
    const Endpoint *endpoint;
    CURL *handle; /* made when first needed */
    Method method;
    struct curl_slist headers; /* the Idempotency-Key, and then the endpoint's */
    char key_header[96];
    char problem[CURL_ERROR_SIZE];
    size_t received; /* of the answer, with its head */
    Buf answer;      /* the start of its body */
} Exchange;

/* `name` is the request's alone, and the same in every run. Its body must last until the last try is over. */
bool exchange_prepare(Exchange *self, const Request *request, const char *url, const char *name, Error *err);
bool exchange_start(Exchange *self, CURLM *multi, Error *err); /* one try */

typedef enum { VERDICT_DELIVERED, VERDICT_TRY_AGAIN, VERDICT_REFUSED } Verdict;

/* When a try has ended. `pause` gets for how many microseconds the receiver wants no request, and `why` the reason. */
Verdict exchange_judge(Exchange *self, CURLcode result, int64_t *pause, Error *why);
void exchange_close(Exchange *self);
