/* c10d_group_create: the group of a whole job, whose cards go through the rendezvous. */
#include "process_group/group.h"
#include "process_group/health/trace.h"
#include "rendezvous/rendezvous.h"

static c10d_status meet_and_connect(struct rendezvous *rendezvous, c10d_group **out) {
  const struct settings *settings = rendezvous->settings;
  int rank = rendezvous->launch.rank, size = rendezvous->launch.size;
  c10d_group *group;
  struct card *cards = NULL;
  TRY(group_open(settings, rendezvous->options->reproducible || settings->reproducible,
                 size > 1 ? &rendezvous->reach : NULL, &group));
  group->mesh.own.job_rank = rank;
  TRY(group_close_if_failed(group, rendezvous_get_cards(rendezvous, &group->mesh.own, &cards)));
  TRY(group_close_if_failed(group, group_connect(group, NULL, rank, size, cards)));
  *out = group;
  return C10D_OK;
}

static c10d_status create(const c10d_group_options *options, c10d_group **out) {
  struct settings settings;
  const struct cpu_kernels *kernels;
  TRY(settings_read(&settings));
  if (options->padding != 0)
    return FAIL(C10D_E_ARGUMENT, "options.padding is not zero; start from {0}");
  TRY(settings_override(&settings, options->timeout_ms, options->secret, options->reserved,
                        LENGTH(options->reserved)));
  settings.interrupt = options->interrupt;
  settings.interrupt_context = options->interrupt_context;
  TRY(cpu_kernels_choose(settings.isa, &kernels));
  TRY(trace_prepare(&settings));

  struct rendezvous rendezvous;
  c10d_status status = rendezvous_open(&rendezvous, options, &settings);
  if (status == C10D_OK)
    status = meet_and_connect(&rendezvous, out);
  rendezvous_close(&rendezvous);
  return status;
}

c10d_status c10d_group_create(const c10d_group_options *options, c10d_group **out) {
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "%s: `out` is NULL", __func__);
  *out = NULL;
  return error_within(__func__, create(options ? options : &(c10d_group_options){0}, out));
}
