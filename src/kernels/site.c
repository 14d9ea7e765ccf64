#include "kernels/site.h"

static const struct site_steps *steps_at(const struct site *site) {
  return site->device.type == C10D_DEVICE_CUDA ? &gpu_site_steps : &cpu_site_steps;
}

c10d_status site_check(const struct site *site, const c10d_tensor *tensor, const char *role) {
  return steps_at(site)->check(site, tensor, role);
}

static c10d_status write_rows(const struct site *site, struct rows rows,
                              const struct pattern *pattern) {
  if (rows.bytes == 0 || rows.count == 0)
    return C10D_OK;
  if (rows.to_stride == rows.bytes && (pattern || rows.from_stride == rows.bytes)) {
    rows.bytes *= rows.count;
    rows.count = 1;
  }
  return steps_at(site)->write_rows(site, &rows, pattern);
}

c10d_status site_copy(const struct site *site, struct rows rows) {
  return rows.to == rows.from ? C10D_OK : write_rows(site, rows, NULL);
}

c10d_status site_fill(const struct site *site, struct rows rows, struct pattern pattern) {
  return write_rows(site, rows, &pattern);
}

c10d_status site_fold(const struct site *site, const struct reduction *reduction,
                      const struct fold *fold) {
  return steps_at(site)->fold(site, reduction, fold);
}

c10d_status site_pair_up(const struct site *site, const struct pairing *how) {
  return how->count ? steps_at(site)->pair_up(site, how) : C10D_OK;
}

c10d_status site_add(const struct site *site, const c10d_tensor *out, const void *a,
                     const void *b) {
  c10d_reduce_op sum = C10D_SUM;
  struct reduction reduction;
  struct fold_source terms[] = {{a, 1, false}, {b, 1, false}};
  TRY(reduction_lower(&sum, out->dtype, out->device, &reduction));
  return site_fold(site, &reduction, &(struct fold){out->data, true, terms, 2, NULL, out->count});
}

c10d_status site_borrow(const struct site *site, size_t bytes, void **out) {
  return steps_at(site)->borrow(site, bytes, out);
}

void site_return(const struct site *site, void *memory) {
  if (memory)
    steps_at(site)->give_back(site, memory);
}
