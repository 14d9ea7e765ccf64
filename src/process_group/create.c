/* c10d_group_create and c10d_group_join: this process's first group of a job. */
#include "process_group/health/trace.h"
#include "process_group/join.h"
#include "rendezvous/rendezvous.h"

static c10d_status meet_and_connect(struct rendezvous *rendezvous, c10d_group **out) {
  int rank = rendezvous->launch.rank, size = rendezvous->launch.size;
  c10d_group *group;
  struct card *cards = NULL;
  TRY(group_open(rendezvous->settings, NULL, size > 1 ? &rendezvous->reach : NULL, &group));
  group->job->venue = launch_venue(&rendezvous->launch);
  group->mesh.own.job_rank = rank;
  TRY(group_close_if_failed(group, rendezvous_get_cards(rendezvous, &group->mesh.own, &cards)));
  for (int peer = 0; peer < rank; peer++) /* only the cards of later groups need to tell it */
    group->mesh.own.job_local_rank += cards[peer].host == cards[rank].host;
  TRY(group_close_if_failed(group, group_connect(group, NULL, rank, size, cards, 0)));
  *out = group;
  return C10D_OK;
}

static c10d_status read_settings(const c10d_group_options *options, struct settings *settings) {
  const struct cpu_kernels *kernels;
  TRY(settings_read(settings));
  if (options->padding != 0)
    return FAIL(C10D_E_ARGUMENT, "options.padding is not zero; start from {0}");
  TRY(settings_override(settings, options->timeout_ms, options->secret, options->reserved,
                        LENGTH(options->reserved)));
  if (options->interface)
    TRY(settings_set_interface(settings, "options.interface", options->interface));
  settings->reproducible |= options->reproducible != 0;
  settings->interrupt = options->interrupt;
  settings->interrupt_context = options->interrupt_context;
  TRY(cpu_kernels_choose(settings->isa, &kernels));
  return trace_prepare(settings);
}

static c10d_status create_job(const c10d_group_options *options, const struct settings *settings,
                              c10d_group **out) {
  struct rendezvous rendezvous;
  c10d_status status = rendezvous_open(&rendezvous, options, settings);
  if (status == C10D_OK)
    status = meet_and_connect(&rendezvous, out);
  rendezvous_close(&rendezvous);
  return status;
}

static c10d_status start(const c10d_group_options *options, bool joins, c10d_group **out) {
  static const c10d_group_options defaults;
  static atomic_bool has_joined; /* a restarted rank's later groups are made as usual */
  struct settings settings;
  options = options ? options : &defaults;
  if (!out)
    return FAIL(C10D_E_ARGUMENT, "`out` is NULL");
  *out = NULL;
  TRY(read_settings(options, &settings));
  joins |= settings.restart > 0 && !has_joined && launch_is_meant(options);
  int sign = launch_show_waiting(&settings);
  c10d_status status = (joins ? join_job : create_job)(options, &settings, out);
  descriptor_close(&sign);
  if (joins && status == C10D_OK)
    has_joined = true;
  return status;
}

c10d_status c10d_group_create(const c10d_group_options *options, c10d_group **out) {
  return error_within(__func__, start(options, false, out));
}

c10d_status c10d_group_join(const c10d_group_options *options, c10d_group **out) {
  return error_within(__func__, start(options, true, out));
}
