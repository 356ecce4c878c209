/* selector.h: a JMS message selector, which is a condition of SQL over a message's headers and properties. */
#pragma once

#include "base/error.h"
#include "broker/router/message.h"

typedef struct Selector Selector;

Selector *selector_new(Str text, Error *err);
/* True only if the condition is: not if it is unknown. `attempts` is how often the message has been given back. */
bool selector_matches(Selector *selector, const Message *message, uint32_t attempts);
Str selector_text(const Selector *selector); /* empty for NULL */
void selector_free(Selector *selector);
