/* The transfer primitive of gloo_tcp. */
#pragma once

#include "backends/gloo_tcp/gloo_tcp.h"

c10d_status transfers_init(struct gloo_tcp *self);

/* Unless the deadline has passed, peers first get what was sent to them. */
void transfers_release(struct gloo_tcp *self, int64_t deadline);

c10d_status transfers_run(struct backend *backend, const struct call *call,
                          const struct transfer *transfers, size_t count);
