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
                                    *const pmi = &launchers[2], *const srun = &launchers[3];

static bool has_number(const char *name, int64_t expected) {
  uint64_t value;
  return span_to_unsigned(span_of_setting(getenv(name)), UINT32_MAX, &value) &&
         value == (uint64_t)expected;
}

/* The shell of `salloc` or `srun --pty bash` has a task's variables, but what is typed there runs
 * only once. Slurm makes that task a session's leader, and only a shell with job control puts its
 * commands in process groups of their own. */
static bool is_typed_in_slurms_shell(void) {
  const int64_t interactive_step = 0xfffffffa;
  return has_number("SLURM_STEP_ID", interactive_step) ||
         (getenv("SLURM_PTY_PORT") && has_number("SLURM_TASK_PID", getsid(0)) &&
          getpgrp() != getsid(0));
}

static bool is_present(const struct launcher *launcher) {
  bool may_be_slurms = launcher == srun || (launcher == pmi && !getenv("MPI_LOCALNRANKS"));
  if (may_be_slurms && is_typed_in_slurms_shell())
    return false;
  return launcher->marker ? getenv(launcher->marker) != NULL
                          : getenv(launcher->rank) || getenv(launcher->size);
}

/* Scripts often export WORLD_SIZE alone, and leave the rank to the launcher. */
static bool is_completed_by(const struct launcher *launcher) {
  bool has_rank = getenv(by_hand->rank), has_size = getenv(by_hand->size);
  uint64_t value;
  return has_rank != has_size &&
         span_to_unsigned(span_of_setting(getenv(has_rank ? by_hand->rank : by_hand->size)),
                          MAX_GROUP_SIZE, &value) &&
         has_number(has_rank ? launcher->rank : launcher->size, (int64_t)value);
}

static const struct launcher *find_launcher(void) {
  for (size_t i = 1; i < LENGTH(launchers); i++)
    if (is_present(&launchers[i]) && (!is_present(by_hand) || is_completed_by(&launchers[i])))
      return &launchers[i];
  return is_present(by_hand) ? by_hand : NULL;
}

static c10d_status read_number(const char *name, const char *needed_by, int least, int most,
                               int *out) {
  const char *text = getenv(name);
  if (!text)
    return FAIL(C10D_E_RENDEZVOUS, "%s is set, but %s is not; set both or neither", needed_by,
                name);
  return parse_number(name, span_of_setting(text), least, most, out);
}

static c10d_status read_place(const struct launcher *launcher, struct launch *out) {
  TRY(read_number(launcher->size, launcher->rank, 1, MAX_GROUP_SIZE, &out->size));
  if (out->size == 1 && !getenv(launcher->rank)) {
    out->rank = 0;
    return C10D_OK;
  }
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

/* Kubernetes gives every pod MASTER_PORT=tcp://ADDRESS:PORT where a service is named master. */
static const char *find_sign_of_a_job(void) {
  struct span port = span_of_setting(getenv("MASTER_PORT"));
  if (getenv("MASTER_ADDR"))
    return "MASTER_ADDR";
  if (getenv("MASTER_PORT") && !span_take_prefix(&port, "tcp://"))
    return "MASTER_PORT";
  if (getenv("LOCAL_WORLD_SIZE"))
    return "LOCAL_WORLD_SIZE";
  if (getenv("PMIX_RANK") && !is_typed_in_slurms_shell())
    return "PMIX_RANK";
  return getenv("PMI_ID") ? "PMI_ID" : NULL;
}

static c10d_status check_alone(const c10d_group_options *options) {
  const char *sign =
      options->url || options->store || options->allgather ? "a way to meet" : find_sign_of_a_job();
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
  if (!(*launcher = find_launcher()))
    return check_alone(options);
  TRY(read_place(*launcher, out));
  for (size_t i = 1; i < LENGTH(launchers) && *launcher == by_hand; i++)
    TRY(check_agrees_with(&launchers[i], out));
  return C10D_OK;
}

/* ---- The way. ---- */

static uint64_t hash_variables(const char *const *names) {
  uint64_t hash = geteuid();
  for (; *names; names++) {
    const char *value = getenv(*names);
    hash = hash_add_text(hash, value ? value : "");
  }
  return hash;
}

#define HASH_VARIABLES(...) hash_variables((const char *const[]){__VA_ARGS__, NULL})

static bool find_pmi_socket(int *fd) {
  const char *text = getenv("PMI_FD");
  return text && parse_number("PMI_FD", span_of_setting(text), 0, INT32_MAX, fd) == C10D_OK;
}

/* MPICH names its job nowhere, but the process at the other end of the PMI socket serves only this
 * one. */
static bool find_mpich_job(uint64_t *job) {
  struct ucred proxy;
  socklen_t length = sizeof proxy;
  int fd;
  if (!find_pmi_socket(&fd) || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &proxy, &length) != 0 ||
      proxy.pid <= 0)
    return false;
  *job = hash_add(geteuid(), (uint64_t)proxy.pid);
  return true;
}

/* Whether a launcher has put all ranks on this host, and a name for its job if so. */
static bool find_local_job(const struct settings *settings, const struct launcher *launcher,
                           int size, uint64_t *job) {
  if (settings->job[0] && has_number("LOCAL_WORLD_SIZE", size)) {
    *job = HASH_VARIABLES("C10D_JOB", "MASTER_PORT");
  } else if (has_number("OMPI_COMM_WORLD_LOCAL_SIZE", size) && getenv("PMIX_NAMESPACE")) {
    /* Open MPI 4's namespace has only 16 bits that differ between jobs. */
    *job = HASH_VARIABLES("PMIX_NAMESPACE", "PMIX_SERVER_URI2", "PMIX_SERVER_URI4",
                          "PMIX_SERVER_TMPDIR", "OMPI_MCA_orte_precondition_transports");
  } else if (launcher != open_mpi && has_number("MPI_LOCALNRANKS", size)) {
    return find_mpich_job(job);
  } else if (has_number("SLURM_STEP_NUM_NODES", 1) && has_number(srun->size, size)) {
    *job = HASH_VARIABLES("SLURM_JOB_ID", "SLURM_STEP_ID");
  } else {
    return false;
  }
  return true;
}

/* The first host of a list such as "a-[07-09,12]-ib,b1", at a port drawn from the step's number. */
static c10d_status meet_at_first_node(const char *nodes, struct place *out) {
  char host[sizeof out->host + 1] = "";
  for (const char *at = nodes; *at && *at != ',';) {
    bool is_range = *at == '[';
    size_t length = strcspn(at += is_range, is_range ? "-,]" : "[,");
    text_append(host, sizeof host, "%.*s", (int)length, at);
    at += is_range ? strcspn(at, "]") : length;
    at += *at == ']';
  }
  out->port = 20000 + (int)(HASH_VARIABLES("SLURM_JOB_ID", "SLURM_STEP_ID") % 10000);
  return place_set_host("SLURM_STEP_NODELIST", span_of(host), out);
}

static c10d_status meet_at_master(const char *master, struct launch *out) {
  const char *agent = getenv("TORCHELASTIC_USE_AGENT_STORE");
  if (agent && span_is(span_of_setting(agent), "true")) { /* torchrun holds the port itself */
    out->way = WAY_STORE;
    out->on_one_host = has_number("LOCAL_WORLD_SIZE", out->size);
  }
  return place_from_master(master, getenv("MASTER_PORT"), &out->place);
}

static c10d_status ask_launcher(const struct settings *settings, const struct launcher *launcher,
                                struct launch *out) {
  const char *master = getenv("MASTER_ADDR"), *nodes = getenv("SLURM_STEP_NODELIST");
  bool follows_master = master && (!launcher || launcher == by_hand) && !settings->job[0];
  out->on_one_host =
      !follows_master && find_local_job(settings, launcher, out->size, &out->place.job);
  if (out->on_one_host)
    return C10D_OK;
  if (master)
    return meet_at_master(master, out);
  if (has_number("PMIX_RANK", out->rank))
    out->way = WAY_PMIX;
  else if (has_number("PMI_RANK", out->rank) && find_pmi_socket(&out->pmi_fd))
    out->way = WAY_PMI;
  else if (nodes && has_number(srun->size, out->size))
    return meet_at_first_node(nodes, &out->place);
  else
    return FAIL(C10D_E_RENDEZVOUS,
                "this is rank %d of %d (by %s), but nothing says where the ranks meet: set "
                "MASTER_ADDR and MASTER_PORT to an address and a free port of rank 0's host",
                out->rank, out->size, launcher ? launcher->size : "the options");
  return C10D_OK;
}

c10d_status launch_discover(const c10d_group_options *options, const struct settings *settings,
                            struct launch *out) {
  const struct launcher *launcher;
  *out = (struct launch){.size = 1, .way = WAY_MEETING};
  if (!!options->url + !!options->store + !!options->allgather > 1)
    return FAIL(C10D_E_ARGUMENT, "the options may have only one of `url`, `store` and `allgather`");
  TRY(find_place(options, &launcher, out));
  if (options->url)
    TRY(place_from_url(options->url, 1, &out->place, &out->path));
  bool has_own_way = options->url || options->store || options->allgather;
  if (has_own_way && launcher) /* the group is the launcher's whole job */
    out->on_one_host = find_local_job(settings, launcher, out->size, &(uint64_t){0});
  if (out->size == 1)
    out->way = WAY_ALONE;
  else if (options->allgather)
    out->way = WAY_CALLBACK;
  else if (options->store || out->path)
    out->way = WAY_STORE;
  else if (!options->url)
    return ask_launcher(settings, launcher, out);
  return C10D_OK;
}

/* ---- Newcomers. ---- */

struct venue launch_venue(const struct launch *launch) {
  bool has_place = launch->way == WAY_MEETING || (launch->way == WAY_ALONE && launch->place.port);
  struct venue venue = {has_place || launch->path, launch->place, ""};
  venue.place.job = hash_add(venue.place.job, 1); /* apart from the meetings of further groups */
  text_append(venue.path, sizeof venue.path, "%s", launch->path ? launch->path : "");
  return venue;
}

union address launch_waiting_address(const char *job, int rank) {
  return address_local(hash_add_text((uint64_t)rank, job));
}

int launch_show_waiting(const struct settings *settings) {
  const char *text = getenv(by_hand->rank);
  uint64_t rank;
  if (!settings->job[0] || !text || !span_to_unsigned(span_of_setting(text), MAX_GROUP_SIZE, &rank))
    return -1;
  union address address = launch_waiting_address(settings->job, (int)rank);
  return socket_listen(&address);
}

bool launch_is_meant(const c10d_group_options *options) {
  return !options->store && !options->allgather &&
         (options->size == 0 ||
          (has_number(by_hand->size, options->size) && has_number(by_hand->rank, options->rank)));
}

c10d_status launch_discover_job(const c10d_group_options *options, const struct settings *settings,
                                struct venue *venue, int *rank, int *local_rank) {
  const struct launcher *launcher = NULL;
  struct launch launch = {.rank = -1, .way = WAY_MEETING};
  if (options->store || options->allgather)
    return FAIL(C10D_E_ARGUMENT, "a newcomer needs a `url`, and cannot use `store` or `allgather`");
  if (options->size != 0 || options->rank != 0)
    TRY(find_place(options, &launcher, &launch));
  *rank = launch.rank;
  if (find_launcher()) /* which knows where its job is */
    TRY(find_place(&(c10d_group_options){0}, &launcher, &launch));
  *rank = *rank >= 0 ? *rank : launch.rank;
  *local_rank = -1;
  if (getenv("LOCAL_RANK"))
    TRY(read_number("LOCAL_RANK", "", 0, MAX_GROUP_SIZE - 1, local_rank));
  if (options->url)
    return venue_from_url(options->url, venue);
  if (launch.size > 1 || getenv("MASTER_ADDR")) {
    TRY(ask_launcher(settings, launcher, &launch));
    if ((*venue = launch_venue(&launch)).is_known)
      return C10D_OK;
  }
  return FAIL(C10D_E_RENDEZVOUS, "nothing says where the job is: pass a `url`, or set MASTER_ADDR "
                                 "and MASTER_PORT as they were for its first ranks");
}
