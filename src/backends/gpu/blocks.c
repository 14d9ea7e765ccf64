#include "backends/gpu/blocks.h"

#include <stdlib.h>

static c10d_status prepare(struct gpu_backend *backend, struct gpu_block *block) {
  if (!block->data)
    TRY(backend->type->allocate(backend, block));
  return backend->type->register_block ? backend->type->register_block(backend, block) : C10D_OK;
}

c10d_status gpu_block_add(struct gpu_backend *backend, void *data, size_t bytes,
                          struct gpu_block **out) {
  struct gpu_block *block = malloc(sizeof *block);
  if (!block)
    return FAIL_MEMORY("a block");
  *block = (struct gpu_block){.data = data, .bytes = bytes};
  c10d_status status = prepare(backend, block);
  if (status != C10D_OK) {
    gpu_block_free(block);
    return status;
  }
  list_append(&backend->blocks, &block->node);
  *out = block;
  return C10D_OK;
}

struct gpu_block *gpu_block_find(const struct gpu_backend *backend, const void *data,
                                 bool is_allocated) {
  for (struct list_node *node = backend->blocks.first; node; node = node->next)
    if (gpu_block_of(node)->data == data && (gpu_block_of(node)->free != NULL) == is_allocated)
      return gpu_block_of(node);
  return NULL;
}

c10d_status gpu_block_open_window(struct gpu_backend *backend, struct wait *wait,
                                  struct gpu_block *block) {
  if (!backend->facts.settings.symmetric || !backend->type->open_window)
    return C10D_OK;
  block->name = ++backend->windows;
  return backend->type->open_window(backend, wait, block);
}

c10d_status gpu_block_remove(struct gpu_backend *backend, struct gpu_block *block) {
  list_remove(&backend->blocks, &block->node);
  if (backend->type->deregister)
    backend->type->deregister(backend, block);
  return gpu_block_free(block);
}

static uint64_t add_offset(uint64_t hash, const struct gpu_backend *backend, const void *data) {
  for (struct list_node *node = backend->blocks.first; node; node = node->next) {
    const struct gpu_block *block = gpu_block_of(node);
    size_t offset = (uintptr_t)data - (uintptr_t)block->data;
    if (block->window && offset < block->bytes)
      return hash_add(hash_add(hash, block->name), offset);
  }
  return hash * 3; /* so that its place among the others counts */
}

/* A tensor that is one rank's part is used by that rank alone. */
static uint64_t add_pair(uint64_t hash, const struct gpu_backend *backend,
                         enum collective collective, const void *out, const void *in) {
  if (collective_has(collective, TO_ROOT | FROM_ROOT) || collective == COLLECTIVE_ALLTOALL_UNEVEN)
    return hash;
  if (collective_has(collective, REDUCES))
    hash = add_offset(hash, backend, in);
  if (collective == COLLECTIVE_ALLREDUCE || collective_has(collective, JOINS))
    hash = add_offset(hash, backend, out);
  return hash;
}

uint32_t gpu_window_offsets(const struct gpu_backend *backend, const struct call *call) {
  enum collective collective = call->signature.collective;
  uint64_t hash = 0;
  if (backend->windows == 0 || call->signature.count == 0)
    return 0;
  if (!collective_has(collective, ON_LIST))
    return (uint32_t)add_pair(0, backend, collective, call->out, call->in);
  for (const struct list_item *item = call->items; item < call->items + call->signature.count;
       item++)
    if (item->count > 0)
      hash = add_pair(hash, backend, collective_of_items(collective), item->out, item->in);
  return (uint32_t)hash;
}
