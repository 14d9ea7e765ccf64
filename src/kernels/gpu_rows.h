/* The GPU's strided copy and fill. Neighbouring threads take neighbouring chunks of a row. */
#pragma once

#include "kernels/gpu_access.h"
#include "kernels/gpu_arguments.h"

KERNEL_FUNCTION void write_rows_thread(const struct gpu_rows_arguments *arguments, size_t thread,
                                       size_t threads) {
  const struct rows *rows = &arguments->rows;
  size_t chunks = (rows->bytes + CHUNK_BYTES - 1) / CHUNK_BYTES;
  for (size_t i = thread; i < chunks * rows->count; i += threads) {
    size_t row = i / chunks, offset = i % chunks * CHUNK_BYTES;
    int left = rows->bytes - offset < CHUNK_BYTES ? (int)(rows->bytes - offset) : (int)CHUNK_BYTES;
    struct chunk value = {arguments->pattern[0], arguments->pattern[1]};
    if (rows->from)
      value = load_chunk(rows->from + row * rows->from_stride + offset, CHUNK_BYTES, left);
    store_chunk(rows->to + row * rows->to_stride + offset, CHUNK_BYTES, left, value);
  }
}
