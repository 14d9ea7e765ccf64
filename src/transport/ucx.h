/* UCX, which reaches InfiniBand and RoCE. A mesh has one worker, which its links share. */
#pragma once

#include "transport/mesh.h"

/* Its version, or C10D_E_UNSUPPORTED with the reason. */
c10d_status ucx_describe(char *text, size_t capacity);

/* Close *out even if this fails. The address lasts until then. */
c10d_status ucx_open(const struct mesh *mesh, struct ucx **out, struct span *address);

/* Takes over all ranks' addresses, which lie `stride` bytes apart, and connects to one of them. */
c10d_status ucx_connect(struct ucx *self, char *addresses, size_t stride, int peer,
                        int64_t deadline);

/* Waits, until the deadline or a failure at most, for peers to have all that was sent. It comes
 * before any link is closed, as the end of a link's socket says that nothing more will come. Both
 * allow NULL. */
void ucx_flush(struct ucx *self, int64_t deadline);
void ucx_close(struct ucx *self);
