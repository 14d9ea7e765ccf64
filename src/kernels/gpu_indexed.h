/* The GPU's half of indexed.h. */
#pragma once

#include "kernels/gpu_access.h"
#include "kernels/indexed.h"

KERNEL_FUNCTION void pair_up_thread(const struct pairing *how, size_t thread, size_t threads) {
  for (size_t i = thread; i < how->count; i += threads) {
    char *value = how->values + i * (size_t)how->size;
    if (how->unpacks) {
      struct chunk pair = DEVICE_OBJECT(const struct chunk, how->pairs + i);
      struct chunk bits = {bits_of_key(how, how->size, pair.low), 0};
      store_pieces(value, how->size, bits);
      DEVICE_OBJECT(int64_t, how->indices + i) = (int64_t)pair.high;
    } else {
      struct chunk pair = {key_of_bits(how, how->size, load_pieces(value, how->size).low),
                           DEVICE_OBJECT(const uint64_t, how->indices + i)};
      DEVICE_OBJECT(struct chunk, how->pairs + i) = pair;
    }
  }
}
