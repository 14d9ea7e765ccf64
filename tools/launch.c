/* The caller forks a keeper, and the keeper forks the ranks. The keeper adopts the ranks' orphans,
 * and outlives a caller that is killed outright, so nothing is left behind either way. */
#include "launch.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "orphans.h"
#include "output.h"
#include "rendezvous/launcher.h"
#include "transport/card.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  REPORT_MS = 1500, /* after a failure, for the other ranks to say what they saw */
  TERMINATE_MS = 3000,
};

#define CALLER_DIED SIGRTMIN
#define COMMAND "c10d run"

struct job {
  const struct launch_plan *plan;
  sigset_t handled, original_mask;
  pid_t caller;
  bool on_terminal; /* then the ranks stay in the caller's process group, to be able to read it */
  int port;
  char name[20]; /* random: of the socket at which the ranks meet, out of other users' reach */
  pid_t *pids;   /* 0 once reaped */
  int *statuses;
  int *restarts; /* by rank */
  int running, status;
  int restarts_left;
  int64_t terminate_at, kill_at, all_wait_since;
};

static int exit_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

static int cannot_start(void) {
  failure(COMMAND, "cannot start the job: %s", strerror(errno));
  return EXIT_CANNOT_RUN;
}

/* A bound socket that does not listen keeps the port from others, yet lets rank 0 listen on it. */
static int reserve_port(int *port) {
  union address address = address_loopback();
  int fd = OPEN_DESCRIPTOR(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)), on = 1;
  if (fd < 0 || bind(fd, &address.any, sizeof address.ipv4) != 0 ||
      setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0)
    return -1;
  *port = ntohs(address_of_socket(fd).ipv4.sin_port);
  return fd;
}

static void set_number(const char *name, int value) {
  char text[16];
  snprintf(text, sizeof text, "%d", value);
  setenv(name, text, 1);
}

/* mpirun also looks in the current folder, so people expect that. */
static void explain_no_start(const char *program, int cause) {
  struct stat file;
  if (cause == ENOENT && !strchr(program, '/') && stat(program, &file) == 0 &&
      S_ISREG(file.st_mode))
    failure(COMMAND, "cannot find %s on the PATH; for the one in this folder, write ./%s", program,
            program);
  else
    failure(COMMAND, "cannot run %s: %s", program, strerror(cause));
}

static void become_rank(const struct job *job, int rank, pid_t keeper) {
  const struct launch_plan *plan = job->plan;
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != keeper)
    _exit(EXIT_CANNOT_RUN);
  launch_forget_launchers();
  set_number("RANK", rank);
  set_number("LOCAL_RANK", rank);
  set_number("WORLD_SIZE", plan->ranks);
  set_number("LOCAL_WORLD_SIZE", plan->ranks);
  set_number("MASTER_PORT", job->port);
  unsetenv("C10D_RESTART");
  if (job->restarts[rank] > 0)
    set_number("C10D_RESTART", job->restarts[rank]);
  setenv("C10D_JOB", job->name, 1);
  setenv("MASTER_ADDR", "127.0.0.1", 1);
  for (const char *const *entry = plan->environment; entry && *entry; entry++)
    putenv((char *)*entry);
  if (rank > 0)
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  sigprocmask(SIG_SETMASK, &job->original_mask, NULL);
  execvp(plan->command[0], plan->command);
  int cause = errno;
  if (rank == 0)
    explain_no_start(plan->command[0], cause);
  _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static void start_rank(struct job *job, int rank) {
  pid_t keeper = getpid(), pid = fork();
  if (pid == 0)
    become_rank(job, rank, keeper);
  if (pid < 0) {
    failure(COMMAND, "cannot start rank %d: %s", rank, strerror(errno));
    job->status = EXIT_CANNOT_RUN;
    job->kill_at = 0;
    return;
  }
  job->pids[rank] = pid;
  job->running++;
}

static void signal_ranks(const struct job *job, int signal) {
  for (int rank = 0; rank < job->plan->ranks; rank++)
    if (job->pids[rank] > 0)
      kill(job->pids[rank], signal);
}

static void schedule(int64_t *when, int64_t delay_ms) {
  if (*when == NEVER)
    *when = deadline_in(delay_ms);
}

static void note_failure(struct job *job, int rank, int wait_status) {
  bool ending = job->kill_at != NEVER; /* by our own signal */
  bool restarts =
      !ending && job->terminate_at == NEVER && job->restarts_left > 0 && job->running > 0;
  const char *next = restarts ? "; restarting it" : "";
  if (!ending && WIFSIGNALED(wait_status))
    failure(COMMAND, "rank %d was killed by signal %d (%s)%s", rank, WTERMSIG(wait_status),
            strsignal(WTERMSIG(wait_status)), next);
  else if (!ending && job->status == 0)
    failure(COMMAND, "rank %d exited with status %d%s", rank, WEXITSTATUS(wait_status), next);
  if (restarts) {
    job->restarts_left--;
    job->restarts[rank]++;
    start_rank(job, rank);
    return;
  }
  if (job->status == 0)
    job->status = exit_status(wait_status);
  if (!job->plan->keep_going && job->plan->restarts == 0)
    schedule(&job->terminate_at, REPORT_MS);
}

static bool reap(struct job *job, pid_t which) {
  int wait_status;
  pid_t pid = waitpid(which, &wait_status, WNOHANG);
  for (int rank = 0; pid > 0 && rank < job->plan->ranks; rank++) {
    if (job->pids[rank] != pid)
      continue;
    job->pids[rank] = 0;
    job->running--;
    job->statuses[rank] = exit_status(wait_status);
    if (wait_status != 0)
      note_failure(job, rank, wait_status);
  }
  return pid > 0;
}

static void handle_signal(struct job *job, const siginfo_t *info) {
  int signal = info->si_signo;
  if (signal == SIGCHLD) {
    reap(job, info->si_pid); /* of several that ended, this one was first */
    while (reap(job, -1))
      continue;
  } else if (signal == CALLER_DIED) {
    job->kill_at = 0;
  } else {
    if (info->si_pid == job->caller) /* any other went to the process group, and so to the ranks */
      signal_ranks(job, signal);
    if (signal != SIGUSR1 && signal != SIGUSR2)
      schedule(&job->kill_at, 10 * TERMINATE_MS);
  }
}

static bool is_waiting(const struct job *job, int rank) {
  union address address = launch_waiting_address(job->name, rank);
  int fd = socket_connect(&address);
  bool listens = fd >= 0 || errno == EAGAIN;
  descriptor_close(&fd);
  return listens;
}

/* Restarted ranks would otherwise wait until their timeout. It must last a moment, as the last rank
 * to admit one may have ended just before that one has heard of it. */
static void end_if_all_wait(struct job *job) {
  int waiting = -1;
  for (int rank = 0; rank < job->plan->ranks; rank++)
    waiting = job->pids[rank] > 0 && job->restarts[rank] > 0 ? rank : waiting;
  for (int rank = 0; rank < job->plan->ranks && waiting >= 0; rank++)
    waiting = job->pids[rank] == 0 || is_waiting(job, rank) ? waiting : -1;
  if (waiting < 0 || job->all_wait_since == NEVER)
    job->all_wait_since = waiting < 0 ? NEVER : clock_now();
  if (job->kill_at != NEVER || clock_now() - SECOND / 2 < job->all_wait_since)
    return;
  failure(COMMAND, "no rank is left to admit rank %d", waiting);
  job->status = job->status ? job->status : job->statuses[waiting];
  job->terminate_at = 0;
}

static void watch_ranks(struct job *job) {
  int64_t deadline = job->plan->timeout_ms ? deadline_in(job->plan->timeout_ms) : NEVER;
  while (job->running > 0) {
    siginfo_t info;
    if (sigtimedwait(&job->handled, &info, &(struct timespec){0, 100 * MILLISECOND}) > 0)
      handle_signal(job, &info);
    end_if_all_wait(job);
    int64_t now = clock_now();
    if (now >= deadline && job->kill_at != 0) {
      failure(COMMAND, "the job ran out of time");
      job->status = EXIT_TIMED_OUT;
      job->kill_at = 0;
    }
    if (now >= job->kill_at) {
      signal_ranks(job, SIGKILL);
    } else if (now >= job->terminate_at && job->kill_at == NEVER) {
      signal_ranks(job, SIGTERM);
      signal_ranks(job, SIGCONT);
      schedule(&job->kill_at, TERMINATE_MS);
    }
  }
}

/* So that the keeper lives to clean up when nobody reads its reports any more. */
static void block_sigpipe(void) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  sigprocmask(SIG_BLOCK, &signals, NULL);
}

static int keep_job(struct job *job) {
  uint64_t name = 0;
  if (prctl(PR_SET_PDEATHSIG, CALLER_DIED) != 0 || getppid() != job->caller ||
      (!job->on_terminal && setpgid(0, 0) != 0) || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
      reserve_port(&job->port) < 0 || random_bytes(&name, sizeof name) != C10D_OK)
    return cannot_start();
  block_sigpipe();
  snprintf(job->name, sizeof job->name, "%" PRIx64, name);
  for (int rank = 0; rank < job->plan->ranks && job->status == 0; rank++)
    start_rank(job, rank);
  watch_ranks(job);
  kill_orphans();
  return job->status;
}

/* A terminal signals its whole foreground group, except that only a session's leader is told of a
 * hang-up. */
static bool reached_ranks(const struct job *job, const siginfo_t *info) {
  return job->on_terminal && info->si_code == SI_KERNEL &&
         !(info->si_signo == SIGHUP && getsid(0) == getpid());
}

static int relay_signals(const struct job *job, pid_t keeper) {
  int wait_status = 0;
  while (waitpid(keeper, &wait_status, WNOHANG) == 0) {
    siginfo_t info;
    if (sigwaitinfo(&job->handled, &info) > 0 && info.si_signo != SIGCHLD &&
        !reached_ranks(job, &info))
      kill(keeper, info.si_signo);
  }
  return exit_status(wait_status);
}

static int fork_keeper(struct job *job) {
  const int handled[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, CALLER_DIED};
  sigemptyset(&job->handled);
  for (size_t i = 0; i < sizeof handled / sizeof *handled; i++) {
    struct sigaction action; /* what nohup or a shell has had ignored stays so */
    if (sigaction(handled[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&job->handled, handled[i]);
  }
  signal(SIGCHLD, SIG_DFL);
  sigaddset(&job->handled, SIGCHLD);
  sigprocmask(SIG_BLOCK, &job->handled, &job->original_mask);
  fflush(NULL);
  pid_t keeper = fork();
  if (keeper == 0)
    _exit(keep_job(job));
  int status = keeper < 0 ? cannot_start() : relay_signals(job, keeper);
  sigprocmask(SIG_SETMASK, &job->original_mask, NULL);
  return status;
}

int launch_job(const struct launch_plan *plan) {
  size_t ranks = (size_t)plan->ranks, bytes = ranks * (2 * sizeof(int) + sizeof(pid_t));
  int *shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED)
    return cannot_start();
  struct job job = {.plan = plan,
                    .caller = getpid(),
                    .on_terminal = tcgetpgrp(STDIN_FILENO) >= 0 || tcgetpgrp(STDERR_FILENO) >= 0,
                    .statuses = shared,
                    .restarts = shared + ranks,
                    .pids = (pid_t *)(shared + 2 * ranks),
                    .restarts_left = plan->restarts,
                    .all_wait_since = NEVER,
                    .terminate_at = NEVER,
                    .kill_at = NEVER};
  int status = fork_keeper(&job);
  if (plan->statuses)
    memcpy(plan->statuses, shared, ranks * sizeof *shared);
  munmap(shared, bytes);
  return status;
}
