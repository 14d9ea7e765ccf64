/* The work of list.h on the GPU, with the same bits. A warp takes a tile at a time. A launch that
 * measures has at most one warp for each slot, so no two warps share one. */
#pragma once

#include "kernels/gpu_factor.h"
#include "kernels/gpu_list_arguments.h"

struct tile {
  char *data;
  int count;
};

KERNEL_FUNCTION struct tile find_tile(const struct gpu_batch *batch, uint32_t index,
                                      size_t element_size) {
  uint32_t low = 0, high = batch->piece_count;
  KEEP_LOOP while (high - low > 1) {
    uint32_t middle = (low + high) / 2;
    if (batch->pieces[middle].first_tile <= index)
      low = middle;
    else
      high = middle;
  }
  const struct gpu_piece *piece = &batch->pieces[low];
  uint32_t start = (index - piece->first_tile) * TILE_ELEMENTS, left = piece->count - start;
  struct tile tile = {piece->data + start * element_size,
                      left < TILE_ELEMENTS ? (int)left : (int)TILE_ELEMENTS};
  return tile;
}

/* ---- Scaling. A factor of one, as clipping mostly has, touches no memory. ---- */

#define DEFINE_GPU_SCALE(DTYPE, WAY, format, ...) DEFINE_SCALE_THREAD(scale_##DTYPE##_##WAY, format)
#define DEFINE_SCALE_THREAD(K, format)                                                             \
  KERNEL_FUNCTION void K##_chunk(char *data, int left, format##_wide factor) {                     \
    enum { LANES = CHUNK_BYTES / sizeof(format##_raw) };                                           \
    union {                                                                                        \
      struct chunk chunk;                                                                          \
      format##_raw lanes[LANES];                                                                   \
    } pack = {load_chunk(data, CHUNK_BYTES, left)};                                                \
    UNROLL for (int lane = 0; lane < LANES; lane++) {                                              \
      pack.lanes[lane] = K##_element(pack.lanes[lane], factor);                                    \
    }                                                                                              \
    store_chunk(data, CHUNK_BYTES, left, pack.chunk);                                              \
  }                                                                                                \
  KERNEL_FUNCTION void K##_thread(const struct gpu_batch *batch, size_t thread, size_t threads) {  \
    uint64_t bits = read_factor(&batch->factor);                                                   \
    format##_wide factor;                                                                          \
    memcpy(&factor, &bits, sizeof factor);                                                         \
    if (factor == 1)                                                                               \
      return;                                                                                      \
    KEEP_LOOP for (size_t index = thread / WARP_THREADS; index < batch->tiles;                     \
                   index += threads / WARP_THREADS) {                                              \
      struct tile tile = find_tile(batch, (uint32_t)index, sizeof(format##_raw));                  \
      int bytes = tile.count * (int)sizeof(format##_raw);                                          \
      KEEP_LOOP for (int at = (int)(thread % WARP_THREADS) * CHUNK_BYTES; at < bytes;              \
                     at += WARP_THREADS * CHUNK_BYTES) {                                           \
        K##_chunk(tile.data + at, bytes - at, factor);                                             \
      }                                                                                            \
    }                                                                                              \
  }
SCALE_KERNELS(DEFINE_GPU_SCALE)

/* ---- Norms. ---- */

/* A GPU's thread has one lane, and the warp joins them by shuffles. The simulator's threads run one
 * after another, so there a warp's first thread has all the lanes and the others have none. */
#ifdef __CUDACC__
enum { OWN_LANES = 1 };

KERNEL_FUNCTION bool has_lanes(size_t) {
  return true;
}

KERNEL_FUNCTION double join_warp(c10d_norm_kind kind, double *lanes) {
  double value = lanes[0];
  UNROLL for (int half = NORM_LANES / 2; half > 0; half /= 2) {
    value = norm_join(kind, value, __shfl_down_sync(~0U, value, half));
  }
  return value;
}
#else
enum { OWN_LANES = NORM_LANES };

KERNEL_FUNCTION bool has_lanes(size_t thread) {
  return thread % WARP_THREADS == 0;
}

KERNEL_FUNCTION double join_warp(c10d_norm_kind kind, double *lanes) {
  return join_lanes(kind, lanes);
}
#endif

struct lanes {
  double in[RANGES][OWN_LANES];
};

#define EACH_RANGE(ranges) UNROLL for (int range = 0; range < (ranges); range++)

/* The result is right in the warp's first thread. */
KERNEL_FUNCTION struct squares join_ranges(c10d_norm_kind kind, int ranges, struct lanes *lanes) {
  struct squares joined = {{0}};
  EACH_RANGE(ranges) joined.in[range] = join_warp(kind, lanes->in[range]);
  return joined;
}

KERNEL_FUNCTION void add_to_slot(const struct gpu_batch *batch, c10d_norm_kind kind, size_t index,
                                 struct squares tile) {
  size_t number = batch->tiles_before + index;
  double *slot = batch->slots[number % NORM_SLOTS].in;
  EACH_RANGE(RANGES) {
    double before = number < NORM_SLOTS ? 0 : DEVICE_OBJECT(double, slot + range);
    DEVICE_OBJECT(double, slot + range) = norm_join(kind, before, tile.in[range]);
  }
}

#define DEFINE_GPU_MEASURE(DTYPE, KIND, format, parts)                                             \
  DEFINE_MEASURE_THREAD(measure_##DTYPE##_##KIND, C10D_NORM_##KIND, format, parts)

/* A lane loads several elements before it uses any, to keep the memory busy. Beyond the tile they
 * are zeros, which change nothing. */
#define DEFINE_MEASURE_THREAD(K, kind, format, parts)                                              \
  KERNEL_FUNCTION void K##_lane(struct lanes *lanes, int own, int lane, struct tile tile) {        \
    enum { AT_ONCE = RANGES_OF(format) == 1 ? 16 : 4 };                                            \
    const format##_raw *data = (const format##_raw *)tile.data;                                    \
    KEEP_LOOP for (int start = lane; start < tile.count; start += AT_ONCE * NORM_LANES) {          \
      format##_raw raw[AT_ONCE][parts];                                                            \
      UNROLL for (int i = 0; i < AT_ONCE * (parts); i++) {                                         \
        int at = start + i / (parts)*NORM_LANES, part = i % (parts);                               \
        raw[i / (parts)][part] =                                                                   \
            at < tile.count ? DEVICE_OBJECT(const format##_raw, data + (at * (parts) + part)) : 0; \
      }                                                                                            \
      UNROLL for (int i = 0; i < AT_ONCE; i++) EACH_RANGE((int)RANGES_OF(format)) {                \
        double square = square_in(range, RANGES_OF(format), format##_widen(raw[i][0]),             \
                                  format##_widen(raw[i][(parts)-1]), parts);                       \
        lanes->in[range][own] = norm_join(kind, lanes->in[range][own], square);                    \
      }                                                                                            \
    }                                                                                              \
  }                                                                                                \
  KERNEL_FUNCTION void K##_thread(const struct gpu_batch *batch, size_t thread, size_t threads) {  \
    int lane = (int)(thread % WARP_THREADS);                                                       \
    KEEP_LOOP for (size_t index = thread / WARP_THREADS;                                           \
                   has_lanes(thread) && index < batch->tiles; index += threads / WARP_THREADS) {   \
      struct tile tile = find_tile(batch, (uint32_t)index, sizeof(format##_raw) * (parts));        \
      struct lanes lanes = {{{0}}};                                                                \
      for (int own = 0; own < OWN_LANES; own++)                                                    \
        K##_lane(&lanes, own, lane + own, tile);                                                   \
      struct squares joined = join_ranges(kind, RANGES_OF(format), &lanes);                        \
      if (lane == 0)                                                                               \
        add_to_slot(batch, kind, index, joined);                                                   \
    }                                                                                              \
  }
NORM_KERNELS(DEFINE_GPU_MEASURE)

/* The kernel has one warp. */
KERNEL_FUNCTION void total_slots_thread(const struct gpu_norm_arguments *arguments, size_t thread) {
  struct gpu_norm_scratch *scratch = arguments->scratch;
  struct lanes lanes = {{{0}}};
  if (!has_lanes(thread))
    return;
  for (int own = 0; own < OWN_LANES; own++)
    for (int slot = (int)thread + own; slot < arguments->used_slots; slot += NORM_LANES)
      EACH_RANGE(RANGES) {
        lanes.in[range][own] = norm_join(arguments->kind, lanes.in[range][own],
                                         DEVICE_OBJECT(double, &scratch->slots[slot].in[range]));
      }
  struct squares total = join_ranges(arguments->kind, RANGES, &lanes);
  if (thread == 0)
    EACH_RANGE(RANGES) DEVICE_OBJECT(double, &scratch->total.in[range]) = total.in[range];
}

/* The kernel has one thread. */
KERNEL_FUNCTION void finish_norm_thread(const struct gpu_norm_arguments *arguments) {
  struct gpu_norm_scratch *scratch = arguments->scratch;
  struct squares total;
  EACH_RANGE(RANGES) total.in[range] = DEVICE_OBJECT(double, &scratch->total.in[range]);
  struct norm_result result =
      norm_finish(arguments->kind, total, arguments->dtype, arguments->max_norm);
  DEVICE_OBJECT(double, &scratch->coefficient) = result.coefficient;
  if (arguments->dtype == C10D_FLOAT32)
    DEVICE_OBJECT(uint32_t, arguments->norm) = (uint32_t)result.norm;
  else
    DEVICE_OBJECT(uint64_t, arguments->norm) = result.norm;
}
