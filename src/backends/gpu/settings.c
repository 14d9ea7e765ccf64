#include "backends/gpu/types.h"

static c10d_status check_numbers(const c10d_bind_options *options) {
#define NUMBER(member)                                                                             \
  { #member, options->member }
  const struct {
    const char *name;
    int value;
  } numbers[] = {NUMBER(min_ctas),   NUMBER(max_ctas),  NUMBER(cluster_size),
                 NUMBER(cta_policy), NUMBER(nvls_ctas), NUMBER(traffic_class)};
  for (size_t i = 0; i < LENGTH(numbers); i++)
    if (numbers[i].value < 0)
      return FAIL(C10D_E_ARGUMENT, "options.%s is negative; use 0 for NCCL's default",
                  numbers[i].name);
  if (options->max_ctas && options->min_ctas > options->max_ctas)
    return FAIL(C10D_E_ARGUMENT, "options.min_ctas is %d, above max_ctas, which is %d",
                options->min_ctas, options->max_ctas);
  return options_check_reserved(options->reserved, LENGTH(options->reserved));
}

c10d_status gpu_settings_from(const c10d_bind_options *options, struct gpu_settings *out) {
  *out = (struct gpu_settings){0};
  if (!options)
    return C10D_OK;
  TRY(check_numbers(options));
  size_t length = options->net_name ? strnlen(options->net_name, sizeof out->net_name) : 0;
  if (length == sizeof out->net_name)
    return FAIL(C10D_E_ARGUMENT, "options.net_name is longer than %zu bytes", length - 1);
  *out = (struct gpu_settings){.min_ctas = options->min_ctas,
                               .max_ctas = options->max_ctas,
                               .cluster_size = options->cluster_size,
                               .cta_policy = options->cta_policy,
                               .nvls_ctas = options->nvls_ctas,
                               .traffic_class = options->traffic_class,
                               .symmetric = options->symmetric != 0,
                               .unordered = options->unordered != 0};
  copy_bytes(out->net_name, options->net_name, length);
  return C10D_OK;
}
