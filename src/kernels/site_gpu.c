#include "kernels/site.h"

#include "base/numbers.h"
#include "device/pool.h"
#include "kernels/gpu_launch.h"

struct named_tensor {
  const c10d_tensor *tensor;
  const char *role;
};

static c10d_status check_address(const struct gpu_kernels *kernels, const void *context,
                                 CUstream stream) {
  const struct named_tensor *named = context;
  (void)kernels, (void)stream;
  if (named->tensor->count == 0)
    return C10D_OK;
  return gpu_check_address(named->tensor->device.index, named->tensor->data, named->role);
}

static c10d_status check(const struct site *site, const c10d_tensor *tensor, const char *role) {
  return gpu_local_check(site->device.index, check_address, &(struct named_tensor){tensor, role},
                         site->stream);
}

static c10d_status enqueue_rows(const struct gpu_kernels *kernels, const void *context,
                                CUstream stream) {
  return gpu_write_rows(kernels, context, stream);
}

static c10d_status write_rows(const struct site *site, const struct rows *rows,
                              const struct pattern *pattern) {
  struct gpu_rows_arguments arguments = {*rows, {0}};
  if (pattern) {
    arguments.rows.from = NULL;
    memcpy(arguments.pattern, pattern, sizeof *pattern);
  }
  return gpu_local_call(site->device.index, enqueue_rows, &arguments, site->stream);
}

struct lowered_fold {
  const struct reduction *reduction;
  const struct fold *fold;
};

static c10d_status enqueue_fold(const struct gpu_kernels *kernels, const void *context,
                                CUstream stream) {
  const struct lowered_fold *self = context;
  return gpu_fold(kernels, self->reduction, self->fold, stream);
}

static c10d_status fold(const struct site *site, const struct reduction *reduction,
                        const struct fold *fold) {
  return gpu_local_call(site->device.index, enqueue_fold, &(struct lowered_fold){reduction, fold},
                        site->stream);
}

static c10d_status enqueue_pairing(const struct gpu_kernels *kernels, const void *context,
                                   CUstream stream) {
  size_t blocks = divide_up(((const struct pairing *)context)->count, THREADS_PER_BLOCK);
  return gpu_launch(kernels->pair_up, min_size(blocks, kernels->max_blocks), THREADS_PER_BLOCK,
                    context, stream);
}

static c10d_status pair_up(const struct site *site, const struct pairing *how) {
  return gpu_local_call(site->device.index, enqueue_pairing, how, site->stream);
}

struct loan {
  int gpu;
  size_t bytes;
  CUdeviceptr *address;
};

static c10d_status enqueue_allocation(const struct gpu_kernels *kernels, const void *context,
                                      CUstream stream) {
  const struct loan *loan = context;
  (void)kernels;
  return gpu_pool_allocate(loan->gpu, loan->bytes, stream, loan->address);
}

static c10d_status borrow(const struct site *site, size_t bytes, void **out) {
  CUdeviceptr address = 0;
  TRY(gpu_local_call(site->device.index, enqueue_allocation,
                     &(struct loan){site->device.index, bytes, &address}, site->stream));
  *out = (void *)(uintptr_t)address;
  return C10D_OK;
}

static c10d_status enqueue_freeing(const struct gpu_kernels *kernels, const void *memory,
                                   CUstream stream) {
  (void)kernels;
  driver.cuMemFreeAsync((uintptr_t)memory, stream); /* it fails only after the stream has */
  return C10D_OK;
}

static void give_back(const struct site *site, void *memory) {
  gpu_local_call(site->device.index, enqueue_freeing, memory, site->stream);
}

const struct site_steps gpu_site_steps = {check, write_rows, fold, pair_up, borrow, give_back};
