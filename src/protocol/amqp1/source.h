/* source.h: the queue from which a receiver's link gets its messages: a named one, or that of a subscription.
 *
 *     jms/RANDOM                       a subscriber's own, which ends with its link
 *     jms/USER/CLIENT/shared/NAME      shared, and ends with its last link        these parts are percent-encoded,
 *     jms/USER/CLIENT/durable/NAME     durable, shared or not                     and CLIENT is empty for a global one
 */
#pragma once

#include "broker/router/consumer.h"
#include "protocol/amqp1/link.h"

typedef struct {
    Consumer consumer;
    Buf durable; /* the name of its queue, if it is a durable subscription's */
    bool is_jms; /* it has the capability of a JMS destination */
} LinkSource;

/* Opens the consumer, whose callbacks are set. A link without an address only looks its durable subscription up, so
 * that it can end one that it may not read. The consumer of such a link is opened by the second. */
bool link_source_open(LinkSource *self, Link *link, const Terminus *terminus, Error *err);
bool link_source_resume(LinkSource *self, Link *link, Error *err);
bool link_source_unsubscribe(LinkSource *self, Link *link, Error *err); /* if it is durable. Its consumer is closed */
void link_source_free(LinkSource *self);
