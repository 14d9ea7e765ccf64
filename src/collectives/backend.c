#include "collectives/backend.h"

#include "collectives/composite.h"

#include <stdlib.h>

void backend_set_type(struct backend *backend, const struct backend_type *type) {
#define COMPOSITE_ENTRY(NAME, name, traits) [COLLECTIVE_##NAME] = composite_##name,
  static collective_function *const composites[] = {COLLECTIVES(COMPOSITE_ENTRY)};
  backend->type = type;
  backend->primitives = *type->primitives;
  for (int entry = 0; entry < COLLECTIVE_LIMIT; entry++)
    backend->table[entry] = type->native[entry] ? type->native[entry] : composites[entry];
}

void backend_choose_pieces(struct backend *backend, size_t bytes) {
  backend->piece_bytes = min_size(bytes, round_up(16 * bytes / (size_t)backend->size, CACHE_LINE));
}

c10d_status backend_init(struct backend *backend, const struct backend_type *type,
                         const struct backend_facts *facts) {
  *backend = (struct backend){
      .rank = facts->rank, .size = facts->size, .forced_algorithm = facts->forced_algorithm};
  backend_set_type(backend, type);
  backend_choose_pieces(backend, 256 * KIB);
  size_t size = (size_t)facts->size;
  backend->transfers = calloc(TRANSFERS_PER_RANK * size, sizeof *backend->transfers);
  backend->sources = calloc(size, sizeof *backend->sources);
  return backend->transfers && backend->sources ? C10D_OK : FAIL_MEMORY("a backend");
}

void backend_release(struct backend *backend) {
  free(backend->transfers);
  free(backend->sources);
  free(backend->block_sizes);
}

c10d_status backend_share(struct backend *backend, struct wait *wait, void *all, const void *mine,
                          size_t bytes) {
  struct call call = {
      .signature = {.count = bytes, .collective = COLLECTIVE_ALLGATHER, .dtype = C10D_UINT8},
      .out = all,
      .in = mine,
      .element_size = 1,
      .parts = {NULL, bytes, bytes * (size_t)backend->size},
      .wait = wait};
  return backend_run(backend, &call);
}
