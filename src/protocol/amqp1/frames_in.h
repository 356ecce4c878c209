/* frames_in.h: a client's frames, once it has logged in. */
#pragma once

#include "protocol/amqp1/container.h"

bool container_may_take(Container *self, const WireFrame *frame); /* if not, it will be woken */
void container_take(Container *self, const WireFrame *frame);     /* it may close the connection */
