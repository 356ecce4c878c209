/* typed_headers.h: between the values of AMQP 1.0 and the router's headers. */
#pragma once

#include "broker/router/headers.h"
#include "protocol/amqp1/datum.h"

/* The datums are sound. */
void header_put_datum(Buf *headers, Str name, const Datum *value);
void headers_put_items(Buf *headers, const Datum *compound); /* a map's have names */

/* As an application property, which is never a list or a map, and of a type that JMS can read where there is one. */
void datum_put_header(Buf *out, Arena *scratch, const Header *header);

void put_uuid_text(Buf *out, Str bytes);
