/* How the GPU kernels read and write memory: in chunks of up to 16 bytes, each in one instruction
 * where it is whole and aligned. nvcc compiles the kernels for GPUs, and the simulator for the
 * host. */
#pragma once

#include "tensor/small_float.h"

#include <stdbool.h>

#ifdef __CUDACC__
#define UNROLL _Pragma("unroll")
#define KEEP_LOOP _Pragma("unroll 1")
/* One copy serves all kernels, which keeps the build quick and the fatbin small. */
#define OUTLINED_FUNCTION static __device__ __noinline__
#define KERNEL_FUNCTION static __device__ __forceinline__
#define DEVICE_OBJECT(type, address) (*(type *)(address))
#else
#define UNROLL
#define KEEP_LOOP
#define OUTLINED_FUNCTION static inline
#define KERNEL_FUNCTION static inline
/* The simulator defines this, to check each access's bounds and alignment. */
void *simulated_access(const void *address, size_t bytes);
#define DEVICE_OBJECT(type, address) (*(type *)simulated_access(address, sizeof(type)))
#endif

enum { CHUNK_BYTES = 16 };

struct __attribute__((aligned(CHUNK_BYTES))) chunk {
  uint64_t low, high;
};

/* The widest access, of at most 4 bytes, that suits both an address and a length. */
KERNEL_FUNCTION int piece_bytes(const char *address, int bytes) {
  unsigned bits = (unsigned)(uintptr_t)address | (unsigned)bytes;
  return bits % 4 == 0 ? 4 : bits % 2 == 0 ? 2 : 1;
}

OUTLINED_FUNCTION struct chunk load_pieces(const char *from, int bytes) {
  struct chunk value = {0, 0};
  int step = piece_bytes(from, bytes);
  KEEP_LOOP for (int offset = 0; offset < bytes; offset += step) {
    uint64_t piece = step == 4   ? DEVICE_OBJECT(const uint32_t, from + offset)
                     : step == 2 ? DEVICE_OBJECT(const uint16_t, from + offset)
                                 : DEVICE_OBJECT(const uint8_t, from + offset);
    value.low |= offset < 8 ? piece << 8 * offset : 0;
    value.high |= offset < 8 ? 0 : piece << 8 * (offset - 8);
  }
  return value;
}

OUTLINED_FUNCTION void store_pieces(char *to, int bytes, struct chunk value) {
  int step = piece_bytes(to, bytes);
  KEEP_LOOP for (int offset = 0; offset < bytes; offset += step) {
    uint64_t piece = (offset < 8 ? value.low : value.high) >> 8 * (offset % 8);
    if (step == 4)
      DEVICE_OBJECT(uint32_t, to + offset) = (uint32_t)piece;
    else if (step == 2)
      DEVICE_OBJECT(uint16_t, to + offset) = (uint16_t)piece;
    else
      DEVICE_OBJECT(uint8_t, to + offset) = (uint8_t)piece;
  }
}

/* `width` is a constant 4, 8 or 16. Only `left` bytes exist, perhaps none; the rest read as 0. */
KERNEL_FUNCTION struct chunk load_chunk(const char *from, int width, int left) {
  if (left < width || (uintptr_t)from % (unsigned)width != 0)
    return load_pieces(from, left < width ? left : width);
  if (width == CHUNK_BYTES)
    return DEVICE_OBJECT(const struct chunk, from);
  struct chunk value = {
      width == 8 ? DEVICE_OBJECT(const uint64_t, from) : DEVICE_OBJECT(const uint32_t, from), 0};
  return value;
}

KERNEL_FUNCTION void store_chunk(char *to, int width, int left, struct chunk value) {
  if (left < width || (uintptr_t)to % (unsigned)width != 0)
    store_pieces(to, left < width ? left : width, value);
  else if (width == CHUNK_BYTES)
    DEVICE_OBJECT(struct chunk, to) = value;
  else if (width == 8)
    DEVICE_OBJECT(uint64_t, to) = value.low;
  else
    DEVICE_OBJECT(uint32_t, to) = (uint32_t)value.low;
}
