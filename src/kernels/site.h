/* Local steps on any device's memory. Each runs at once on the CPU, or is enqueued
 * on a GPU's stream without a wait on the host. */
#pragma once

#include "kernels/fold.h"
#include "kernels/indexed.h"
#include "kernels/rows.h"

struct site {
  c10d_device device;
  void *stream;
};

/* Whether the device can be used, and the tensor really lies on it. Call it before the others. */
c10d_status site_check(const struct site *site, const c10d_tensor *tensor, const char *role);

/* The two sides do not overlap, unless they are the same. */
c10d_status site_copy(const struct site *site, struct rows rows);

/* Repeats the pattern along each row of `rows.to`. */
c10d_status site_fill(const struct site *site, struct rows rows, struct pattern pattern);

c10d_status site_fold(const struct site *site, const struct reduction *reduction,
                      const struct fold *fold);

c10d_status site_pair_up(const struct site *site, const struct pairing *how);

/* As SUM does it. `out` may be either term. */
c10d_status site_add(const struct site *site, const c10d_tensor *out, const void *a, const void *b);

/* Memory for one operation. Returning NULL does nothing. */
c10d_status site_borrow(const struct site *site, size_t bytes, void **out);
void site_return(const struct site *site, void *memory);

/* ---- What each type of device supplies. None gets empty work. ---- */

struct site_steps {
  c10d_status (*check)(const struct site *site, const c10d_tensor *tensor, const char *role);
  /* Fills where there is a pattern, and copies otherwise. */
  c10d_status (*write_rows)(const struct site *site, const struct rows *rows,
                            const struct pattern *pattern);
  c10d_status (*fold)(const struct site *site, const struct reduction *reduction,
                      const struct fold *fold);
  c10d_status (*pair_up)(const struct site *site, const struct pairing *how);
  c10d_status (*borrow)(const struct site *site, size_t bytes, void **out);
  void (*give_back)(const struct site *site, void *memory);
};

extern const struct site_steps cpu_site_steps, gpu_site_steps;
