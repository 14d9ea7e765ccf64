/* The folds of fold.h on the GPU: fold_FLOAT32_SUM_thread and the like, one for each kernel of
 * element.h. A thread takes a pack of elements through the whole tree, so each source is read once
 * and `out` may be one of them.
 *
 * The tree is walked as a binary counter of ranks. Finished subtrees wait on a stack, one for each
 * set bit, and each carry combines two. The last source collects all that are left. */
#pragma once

#include "kernels/gpu_factor.h"

#include <c10d/reduce_op.h>

/* A thread's place among the sources. */
struct source_walk {
  const struct gpu_run *run;
  uintptr_t address;
  int index, left_in_run;
  unsigned ranks_before;
};

KERNEL_FUNCTION struct source_walk walk_begin(const struct gpu_fold_arguments *arguments) {
  struct source_walk walk = {arguments->runs, arguments->runs->first, 0, arguments->runs->count, 0};
  return walk;
}

KERNEL_FUNCTION void walk_advance(struct source_walk *walk) {
  walk->index++;
  walk->ranks_before += (unsigned)walk->run->ranks;
  walk->address += walk->run->stride;
  if (--walk->left_in_run == 0) {
    walk->run++;
    walk->address = walk->run->first;
    walk->left_in_run = walk->run->count;
  }
}

KERNEL_FUNCTION int count_bits(unsigned bits) {
#ifdef __CUDACC__
  return __popc(bits);
#else
  return __builtin_popcount(bits);
#endif
}

/* How many subtrees still wait once the walk's source has joined those that it completes. */
KERNEL_FUNCTION int walk_depth_after(const struct source_walk *walk, bool last) {
  return last ? 0 : count_bits(walk->ranks_before + (unsigned)walk->run->ranks) - 1;
}

/* The elements from `start` on, of which a pack takes `count`. */
struct pack_range {
  size_t start;
  int count;
};

/* A pack of `lanes` elements of `size` bytes is one chunk or two. Both numbers are constants. */
KERNEL_FUNCTION void load_pack(struct chunk *chunks, uintptr_t base, struct pack_range range,
                               int lanes, int size) {
  const char *from = (const char *)base + range.start * (size_t)size;
  int bytes = lanes * size, left = range.count * size;
  chunks[0] = load_chunk(from, bytes < CHUNK_BYTES ? bytes : CHUNK_BYTES, left);
  if (bytes > CHUNK_BYTES)
    chunks[1] = load_chunk(from + CHUNK_BYTES, CHUNK_BYTES, left - CHUNK_BYTES);
}

KERNEL_FUNCTION void store_pack(const struct chunk *chunks, char *base, struct pack_range range,
                                int lanes, int size) {
  char *to = base + range.start * (size_t)size;
  int bytes = lanes * size, left = range.count * size;
  store_chunk(to, bytes < CHUNK_BYTES ? bytes : CHUNK_BYTES, left, chunks[0]);
  if (bytes > CHUNK_BYTES)
    store_chunk(to + CHUNK_BYTES, CHUNK_BYTES, left - CHUNK_BYTES, chunks[1]);
}

#define EACH_LANE(K) UNROLL for (int lane = 0; lane < K##_LANES; lane++)

#define DEFINE_PACKS(K, dtype, kind, format)                                                       \
  enum {                                                                                           \
    K##_LANES = GPU_PACK_LANES(sizeof(format##_raw), sizeof(format##_wide)),                       \
    K##_SCALED = kind == C10D_OP_PREMUL_SUM,                                                       \
    K##_PLAIN = IS_PLAIN(dtype, kind, format),                                                     \
  };                                                                                               \
  typedef union {                                                                                  \
    struct chunk chunks[1];                                                                        \
    format##_raw lanes[K##_LANES];                                                                 \
  } K##_raw_pack;                                                                                  \
  typedef union {                                                                                  \
    struct chunk chunks[K##_LANES * sizeof(format##_wide) / CHUNK_BYTES];                          \
    format##_wide lanes[K##_LANES];                                                                \
  } K##_pack;

/* Little-endian, so a narrow factor is the first bytes of its bits. */
#define DEFINE_READ(K, format)                                                                     \
  KERNEL_FUNCTION K##_pack K##_read(const struct gpu_fold_arguments *arguments,                    \
                                    const struct source_walk *walk, struct pack_range range,       \
                                    uint64_t own_factor) {                                         \
    K##_pack pack;                                                                                 \
    if (K##_PLAIN || walk->run->partial) {                                                         \
      load_pack(pack.chunks, walk->address, range, K##_LANES, sizeof(format##_wide));              \
      return pack;                                                                                 \
    }                                                                                              \
    struct chunk bits = {own_factor, 0};                                                           \
    if (K##_SCALED && arguments->factors)                                                          \
      bits.low = DEVICE_OBJECT(const uint64_t, arguments->factors + walk->index);                  \
    format##_wide factor;                                                                          \
    memcpy(&factor, &bits, sizeof factor);                                                         \
    K##_raw_pack raw;                                                                              \
    load_pack(raw.chunks, walk->address, range, K##_LANES, sizeof(format##_raw));                  \
    EACH_LANE(K) pack.lanes[lane] = K##_load(raw.lanes[lane], factor);                             \
    return pack;                                                                                   \
  }

#define DEFINE_WRITE(K, format)                                                                    \
  KERNEL_FUNCTION void K##_write(const struct gpu_fold_arguments *arguments,                       \
                                 struct pack_range range, K##_pack pack) {                         \
    if (arguments->stays_wide)                                                                     \
      EACH_LANE(K) pack.lanes[lane] = K##_divide(pack.lanes[lane], arguments->group_size);         \
    if (K##_PLAIN || !arguments->group_size || arguments->stays_wide) {                            \
      store_pack(pack.chunks, arguments->out, range, K##_LANES, sizeof(format##_wide));            \
      return;                                                                                      \
    }                                                                                              \
    K##_raw_pack raw = {{{0, 0}}};                                                                 \
    EACH_LANE(K) raw.lanes[lane] = K##_finish(pack.lanes[lane], arguments->group_size);            \
    store_pack(raw.chunks, arguments->out, range, K##_LANES, sizeof(format##_raw));                \
  }

/* The stack's top is kept apart, in registers, so that two sources never touch local memory. */
#define DEFINE_TREE(K)                                                                             \
  KERNEL_FUNCTION K##_pack K##_tree(const struct gpu_fold_arguments *arguments,                    \
                                    struct pack_range range, uint64_t own_factor) {                \
    K##_pack top = {{{0, 0}}}, below[GPU_MAX_DEPTH];                                               \
    int depth = 0;                                                                                 \
    KEEP_LOOP for (struct source_walk walk = walk_begin(arguments);; walk_advance(&walk)) {        \
      K##_pack pack = K##_read(arguments, &walk, range, own_factor);                               \
      bool last = walk.index + 1 == arguments->source_count;                                       \
      int waiting = walk_depth_after(&walk, last);                                                 \
      KEEP_LOOP while (depth > waiting) {                                                          \
        EACH_LANE(K) pack.lanes[lane] = K##_combine(top.lanes[lane], pack.lanes[lane]);            \
        if (--depth > 0)                                                                           \
          top = below[depth - 1];                                                                  \
      }                                                                                            \
      if (last)                                                                                    \
        return pack;                                                                               \
      if (depth > 0)                                                                               \
        below[depth - 1] = top;                                                                    \
      top = pack;                                                                                  \
      depth++;                                                                                     \
    }                                                                                              \
  }

#define DEFINE_THREAD(K)                                                                           \
  KERNEL_FUNCTION void K##_thread(const struct gpu_fold_arguments *arguments, size_t thread,       \
                                  size_t threads) {                                                \
    uint64_t own_factor = K##_SCALED ? read_factor(&arguments->own_factor) : 0;                    \
    KEEP_LOOP for (size_t start = thread * K##_LANES; start < arguments->count;                    \
                   start += threads * K##_LANES) {                                                 \
      size_t left = arguments->count - start;                                                      \
      struct pack_range range = {start, left < K##_LANES ? (int)left : K##_LANES};                 \
      K##_write(arguments, range, K##_tree(arguments, range, own_factor));                         \
    }                                                                                              \
  }

#define DEFINE_GPU_FOLD(DTYPE, KIND, format, ...)                                                  \
  DEFINE_PACKS(fold_##DTYPE##_##KIND, C10D_##DTYPE, C10D_OP_##KIND, format)                        \
  DEFINE_READ(fold_##DTYPE##_##KIND, format)                                                       \
  DEFINE_WRITE(fold_##DTYPE##_##KIND, format)                                                      \
  DEFINE_TREE(fold_##DTYPE##_##KIND)                                                               \
  DEFINE_THREAD(fold_##DTYPE##_##KIND)
FOLD_KERNELS(DEFINE_GPU_FOLD)
