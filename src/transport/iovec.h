/* Bytes that lie in several pieces, as writev() takes them. */
#pragma once

#include "base/numbers.h"
#include "tensor/tensor.h"

#include <sys/uio.h>

static inline size_t iovec_bytes(const struct iovec *pieces, int count) {
  size_t bytes = 0;
  for (int i = 0; i < count; i++)
    bytes += pieces[i].iov_len;
  return bytes;
}

/* These two copy what fits, and return its bytes. */
static inline size_t iovec_gather(void *to, size_t capacity, const struct iovec *pieces,
                                  int count) {
  size_t moved = 0;
  for (int i = 0; i < count; i++) {
    size_t bytes = min_size(pieces[i].iov_len, capacity - moved);
    copy_bytes((char *)to + moved, pieces[i].iov_base, bytes);
    moved += bytes;
  }
  return moved;
}

static inline size_t iovec_scatter(const struct iovec *pieces, int count, const void *from,
                                   size_t size) {
  size_t moved = 0;
  for (int i = 0; i < count; i++) {
    size_t bytes = min_size(pieces[i].iov_len, size - moved);
    copy_bytes(pieces[i].iov_base, (const char *)from + moved, bytes);
    moved += bytes;
  }
  return moved;
}
