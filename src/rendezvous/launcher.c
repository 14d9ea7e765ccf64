#include "rendezvous/launcher.h"

#include "base/numbers.h"
#include "base/text.h"
#include "transport/mesh.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct launcher {
  const char *name;
  const char *marker; /* shows that it started this process; NULL if either of the others does */
  const char *rank, *size;
};

/* An inner launcher inherits the outer one's variables, so the usual inner ones come first. A
 * Slurm batch script has SLURM_PROCID too, but only a step of srun has the marker. */
static const struct launcher launchers[] = {
    {"hand", NULL, "RANK", "WORLD_SIZE"},
    {"mpirun", NULL, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"mpiexec", NULL, "PMI_RANK", "PMI_SIZE"},
    {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};
static const struct launcher *const by_hand = &launchers[0], *const open_mpi = &launchers[1],
                                    *const srun = &launchers[3];

static bool is_present(const struct launcher *launcher) {
  return launcher->marker ? getenv(launcher->marker) != NULL
                          : getenv(launcher->rank) || getenv(launcher->size);
}

static c10d_status parse_number(const char *name, struct span text, int least, int most, int *out) {
  uint64_t value;
  if (!span_to_unsigned(text, (uint64_t)most, &value) || value < (uint64_t)least)
    return FAIL(C10D_E_RENDEZVOUS, "%s is \"%.*s\", but must be a whole number from %d to %d", name,
                SPAN_ARGUMENTS(text), least, most);
  *out = (int)value;
  return C10D_OK;
}

static c10d_status read_number(const char *name, const char *needed_by, int least, int most,
                               int *out) {
  const char *text = getenv(name);
  if (!text)
    return FAIL(C10D_E_RENDEZVOUS, "%s is set, but %s is not; set both or neither", needed_by,
                name);
  return parse_number(name, span_of(text), least, most, out);
}

static c10d_status read_place(const struct launcher *launcher, struct launch *out) {
  TRY(read_number(launcher->size, launcher->rank, 1, MAX_GROUP_SIZE, &out->size));
  return read_number(launcher->rank, launcher->size, 0, out->size - 1, &out->rank);
}

/* A RANK left over in the shell must not turn another launcher's ranks into separate jobs. A script
 * may rightly start several ranks in each task of srun, and torchrun may run inside anything. */
static c10d_status check_agrees_with(const struct launcher *launcher, const struct launch *launch) {
  struct launch other;
  if (!is_present(launcher) || getenv("TORCHELASTIC_RUN_ID") ||
      (launcher == srun && launch->size > 1))
    return C10D_OK;
  TRY(read_place(launcher, &other));
  if (other.size > 1 && (other.rank != launch->rank || other.size != launch->size))
    return FAIL(C10D_E_RENDEZVOUS,
                "RANK and WORLD_SIZE say rank %d of %d, but %s says rank %d of %d; unset them",
                launch->rank, launch->size, launcher->name, other.rank, other.size);
  return C10D_OK;
}

void launch_forget_launchers(void) {
  for (const struct launcher *launcher = launchers; launcher < launchers + LENGTH(launchers);
       launcher++) {
    unsetenv(launcher->size);
    if (!launcher->marker)
      unsetenv(launcher->rank);
  }
}

static c10d_status check_alone(const c10d_group_options *options) {
  static const char *const signs[] = {"MASTER_ADDR", "MASTER_PORT", "LOCAL_WORLD_SIZE", "PMIX_RANK",
                                      "PMI_ID"};
  const char *sign = options->url ? "options.url" : NULL;
  for (size_t i = 0; i < LENGTH(signs) && !sign; i++)
    sign = getenv(signs[i]) ? signs[i] : NULL;
  if (sign)
    return FAIL(C10D_E_RENDEZVOUS,
                "%s is set, but nothing gives this process's rank: set RANK and WORLD_SIZE, or "
                "start it with mpirun or `c10d run`",
                sign);
  return C10D_OK;
}

/* Sets *launcher to the one that says who this is, or to NULL. */
static c10d_status find_place(const c10d_group_options *options, const struct launcher **launcher,
                              struct launch *out) {
  *launcher = NULL;
  if (options->size != 0 || options->rank != 0) {
    if (options->rank < 0 || options->rank >= options->size || options->size > MAX_GROUP_SIZE)
      return FAIL(C10D_E_ARGUMENT, "the options say rank %d of %d, but need 0 <= rank < size <= %d",
                  options->rank, options->size, MAX_GROUP_SIZE);
    out->rank = options->rank;
    out->size = options->size;
    return C10D_OK;
  }
  for (size_t i = 0; i < LENGTH(launchers) && !*launcher; i++)
    *launcher = is_present(&launchers[i]) ? &launchers[i] : NULL;
  if (!*launcher)
    return check_alone(options);
  TRY(read_place(*launcher, out));
  for (size_t i = 1; i < LENGTH(launchers) && *launcher == by_hand; i++)
    TRY(check_agrees_with(&launchers[i], out));
  return C10D_OK;
}

static c10d_status set_host(const char *name, struct span host, struct launch *out) {
  if (span_take_prefix(&host, "[") && !span_take_suffix(&host, "]"))
    return FAIL(C10D_E_RENDEZVOUS, "%s has a \"[\" with no \"]\"", name);
  if (host.length == 0 || host.length >= sizeof out->host)
    return FAIL(C10D_E_RENDEZVOUS, "%s is %s", name, host.length ? "too long" : "empty");
  memcpy(out->host, host.start, host.length);
  return C10D_OK;
}

static c10d_status parse_url(const char *url, struct launch *out) {
  struct span rest = span_of(url);
  span_take_suffix(&rest, "/");
  const char *colon =
      span_take_prefix(&rest, "tcp://") ? memrchr(rest.start, ':', rest.length) : NULL;
  if (!colon)
    return FAIL(C10D_E_ARGUMENT, "options.url is \"%.200s\", but must be \"tcp://host:port\"", url);
  struct span host = {rest.start, (size_t)(colon - rest.start)};
  struct span port = {colon + 1, rest.length - host.length - 1};
  bool usable = set_host("the host of options.url", host, out) == C10D_OK &&
                parse_number("the port of options.url", port, 1, 65535, &out->port) == C10D_OK;
  return usable ? C10D_OK : C10D_E_ARGUMENT;
}

static bool mpirun_has_all_ranks_here(const struct launch *launch) {
  const char *local_size = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  uint64_t value;
  return local_size && getenv("PMIX_NAMESPACE") &&
         span_to_unsigned(span_of(local_size), MAX_GROUP_SIZE, &value) &&
         value == (uint64_t)launch->size;
}

/* Open MPI 4's namespace has only 16 bits that differ between jobs, so more goes into the name. */
static uint64_t mpirun_job(void) {
  static const char *const names[] = {"PMIX_NAMESPACE", "PMIX_SERVER_URI2", "PMIX_SERVER_URI4",
                                      "PMIX_SERVER_TMPDIR",
                                      "OMPI_MCA_orte_precondition_transports"};
  uint64_t job = geteuid();
  for (size_t i = 0; i < LENGTH(names); i++) {
    const char *value = getenv(names[i]);
    job = hash_add_text(job, value ? value : "");
  }
  return job;
}

c10d_status launch_discover(const c10d_group_options *options, struct launch *out) {
  const struct launcher *launcher;
  *out = (struct launch){.size = 1};
  TRY(find_place(options, &launcher, out));
  if (options->url)
    return parse_url(options->url, out);
  if (out->size == 1)
    return C10D_OK;
  const char *master = getenv("MASTER_ADDR");
  if ((launcher == open_mpi || !master) && mpirun_has_all_ranks_here(out)) {
    out->job = mpirun_job();
    return C10D_OK;
  }
  if (!master)
    return FAIL(C10D_E_RENDEZVOUS,
                "this is rank %d of %d (by %s), but nothing says where the ranks meet: set "
                "MASTER_ADDR and MASTER_PORT to an address and a free port of rank 0's host",
                out->rank, out->size, launcher ? launcher->size : "the options");
  TRY(set_host("MASTER_ADDR", span_of(master), out));
  return read_number("MASTER_PORT", "MASTER_ADDR", 1, 65535, &out->port);
}
