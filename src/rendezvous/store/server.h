/* A TCP store's server. It runs on the service thread. */
#pragma once

#include "rendezvous/store/store.h"

struct server;

/* Sets the place's port, if that was 0. Once *out is set it must be stopped, even if this fails. */
c10d_status server_start(struct place *place, const struct secret *secret, struct server **out);
void server_stop(struct server *server); /* NULL is allowed */
