#include "kernels/site.h"

#include "base/numbers.h"

#include <stdlib.h>

static c10d_status check(const struct site *site, const c10d_tensor *tensor, const char *role) {
  (void)site, (void)tensor, (void)role; /* host memory cannot be told from any other */
  return C10D_OK;
}

static void fill_row(char *row, size_t bytes, const struct pattern *pattern) {
  size_t done = 0;
  for (; done + sizeof *pattern <= bytes; done += sizeof *pattern)
    memcpy(row + done, pattern, sizeof *pattern);
  memcpy(row + done, pattern, bytes - done);
}

static c10d_status write_rows(const struct site *site, const struct rows *rows,
                              const struct pattern *pattern) {
  (void)site;
  for (size_t row = 0; row < rows->count; row++) {
    char *to = rows->to + row * rows->to_stride;
    if (pattern)
      fill_row(to, rows->bytes, pattern);
    else
      memcpy(to, rows->from + row * rows->from_stride, rows->bytes);
  }
  return C10D_OK;
}

static c10d_status fold(const struct site *site, const struct reduction *reduction,
                        const struct fold *fold) {
  const struct cpu_kernels *kernels;
  (void)site;
  TRY(cpu_kernels_choose(ISA_AUTO, &kernels));
  return fold_on_cpu(kernels, reduction, fold);
}

/* `size` is a constant, and little-endian. */
ALWAYS_INLINE void pair_up_of_size(struct pairing how, int size) {
  for (size_t i = 0; i < how.count && !how.unpacks; i++) {
    uint64_t bits = 0;
    memcpy(&bits, how.values + i * (size_t)size, (size_t)size);
    how.pairs[i] = (struct keyed_pair){key_of_bits(&how, size, bits), how.indices[i]};
  }
  for (size_t i = 0; i < how.count && how.unpacks; i++) {
    uint64_t bits = bits_of_key(&how, size, how.pairs[i].key);
    memcpy(how.values + i * (size_t)size, &bits, (size_t)size);
    how.indices[i] = how.pairs[i].index;
  }
}

#define INDEX_BIAS (UINT64_C(1) << 31)

ALWAYS_INLINE bool pack_short_pairs_of(struct pairing how) {
  uint64_t *restrict pairs = (uint64_t *)how.pairs, all_indices = 0;
  for (size_t i = 0; i < how.count; i++) {
    uint64_t index = (uint64_t)how.indices[i] + INDEX_BIAS;
    uint32_t bits;
    memcpy(&bits, how.values + 4 * i, 4);
    pairs[i] = (uint64_t)short_key_of_bits(&how, 4, bits) << 32 | index;
    all_indices |= index;
  }
  return all_indices <= UINT32_MAX;
}

bool pack_short_pairs(struct pairing how) {
  how.is_bool = false;
  if (how.largest)
    return pack_short_pairs_of(how);
  how.largest = 0; /* two loops without a branch, which can use vectors */
  return pack_short_pairs_of(how);
}

void unpack_short_pairs(struct pairing how) {
  const uint64_t *restrict pairs = (const uint64_t *)how.pairs;
  for (size_t i = 0; i < how.count; i++) {
    uint32_t bits = bits_of_short_key(&how, 4, (uint32_t)(pairs[i] >> 32));
    memcpy(how.values + 4 * i, &bits, 4);
    how.indices[i] = (int64_t)((pairs[i] & UINT32_MAX) - INDEX_BIAS);
  }
}

static c10d_status pair_up(const struct site *site, const struct pairing *how) {
  (void)site;
  switch (how->size) {
  case 1: pair_up_of_size(*how, 1); break;
  case 2: pair_up_of_size(*how, 2); break;
  case 4: pair_up_of_size(*how, 4); break;
  default: pair_up_of_size(*how, 8);
  }
  return C10D_OK;
}

static c10d_status borrow(const struct site *site, size_t bytes, void **out) {
  (void)site;
  *out = malloc(bytes);
  return *out ? C10D_OK : FAIL(C10D_E_MEMORY, "out of memory for a copy of %zu bytes", bytes);
}

static void give_back(const struct site *site, void *memory) {
  (void)site;
  free(memory);
}

const struct site_steps cpu_site_steps = {check, write_rows, fold, pair_up, borrow, give_back};
