#include "backends/gloo_tcp/gloo_tcp.h"

#include "backends/gloo_tcp/transfer.h"

#include <stdlib.h>

static c10d_status fold_sources(struct backend *backend, const struct call *call,
                                const struct fold *fold) {
  return fold_on_cpu(((struct gloo_tcp *)backend)->kernels, &call->reduction, fold);
}

static c10d_status copy(struct backend *backend, const struct call *call, void *to,
                        const void *from, size_t bytes) {
  (void)backend, (void)call;
  copy_bytes(to, from, bytes);
  return C10D_OK;
}

static c10d_status load_factor(struct backend *backend, const struct call *call,
                               union wide_factor *to) {
  (void)backend;
  *to = call->reduction.factor;
  return C10D_OK;
}

static c10d_status scratch(struct backend *backend, const struct call *call, enum scratch_use use,
                           size_t bytes, char **out) {
  struct scratch *space = &((struct gloo_tcp *)backend)->scratch[use];
  (void)call;
  if (bytes > space->bytes || !space->memory) {
    free(space->memory);
    space->bytes = round_up(bytes + 1, PAGE);
    space->memory = aligned_alloc(PAGE, space->bytes);
    if (!space->memory)
      return FAIL_MEMORY("scratch space");
  }
  *out = space->memory;
  return C10D_OK;
}

const struct primitives gloo_tcp_primitives = {transfers_run, fold_sources, copy, load_factor,
                                               scratch};

c10d_status gloo_tcp_init(struct gloo_tcp *self, const struct backend_type *type, struct mesh *mesh,
                          const struct settings *settings) {
  *self = (struct gloo_tcp){.mesh = mesh, .purpose = PURPOSE_COLLECTIVES};
  TRY(backend_init(&self->backend, type,
                   &(struct backend_facts){mesh->rank, mesh->size, settings->algorithm}));
  if (mesh->ucx) /* each piece costs a handshake */
    backend_choose_pieces(&self->backend, MIB);
  TRY(backend_find_blocks(&self->backend, &mesh->cards->host, sizeof *mesh->cards));
  TRY(cpu_kernels_choose(settings->isa, &self->kernels));
  return transfers_init(self);
}

void gloo_tcp_release(struct gloo_tcp *self, bool failed, struct wait *wait) {
  transfers_release(self, failed ? 0 : deadline_in(wait->timeout_ms));
  backend_release(&self->backend);
  for (int use = 0; use < SCRATCH_USES; use++)
    free(self->scratch[use].memory);
}

static void destroy(struct backend *backend, bool failed, struct wait *wait) {
  gloo_tcp_release((struct gloo_tcp *)backend, failed, wait);
  free(backend);
}

const struct backend_type gloo_tcp_type = {
    .name = "gloo_tcp", .primitives = &gloo_tcp_primitives, .destroy = destroy};
const struct backend_type ucx_type = {
    .name = "ucx", .primitives = &gloo_tcp_primitives, .destroy = destroy};

c10d_status gloo_tcp_create(struct mesh *mesh, const struct settings *settings,
                            struct backend **out) {
  struct gloo_tcp *self = malloc(sizeof *self);
  if (!self)
    return FAIL_MEMORY("a backend");
  *out = &self->backend;
  return gloo_tcp_init(self, mesh->ucx ? &ucx_type : &gloo_tcp_type, mesh, settings);
}
