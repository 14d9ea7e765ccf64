/* Finds, in a list of tensors, one that is written and overlaps another. */
#pragma once

#include "tensor/tensor.h"

struct extent {
  uintptr_t start, end;
  size_t index; /* the caller's */
  bool written;
};

static inline struct extent extent_of(const c10d_tensor *tensor, size_t index, bool written) {
  uintptr_t start = (uintptr_t)tensor->data;
  return (struct extent){start, start + tensor_bytes(tensor), index, written};
}

/* Sorts the extents. If two clash, it returns true with both in `clash`. */
bool extents_clash(struct extent *extents, size_t count, struct extent clash[2]);

/* That no two valid tensors overlap. It takes one pass and no memory if their addresses ascend, or
 * if a recent call had the same list. */
c10d_status check_tensors_apart(const c10d_tensor *tensors, size_t count);
