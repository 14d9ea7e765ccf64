#include "dtensor/site.h"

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
  fold_on_cpu(kernels, reduction, fold);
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

const struct site_steps cpu_site_steps = {check, write_rows, fold, borrow, give_back};
