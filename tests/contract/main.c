/* Runs the cases, each in its own processes and under a deadline. The process that forks them never
 * touches CUDA, which does not survive a fork.
 *
 *   contract [--strictness] [CASE]
 *   contract --count-gpus */
#include "contract.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CASE_DEADLINE_SECONDS 25

int this_rank, rank_count;

static struct shared_page {
  atomic_int arrivals;
  ncclUniqueId id;
  const char *_Atomic why_skipped; /* a literal, which a fork leaves where it is */
} * shared;

void expect_equal(uint64_t actual, uint64_t expected, const char *text, const char *file,
                  int line) {
  if (actual == expected)
    return;
  (void)fprintf(stderr, "%s:%d: rank %d: %s is %#" PRIx64 ", not %#" PRIx64 "\n", file, line,
                this_rank, text, actual, expected);
  _exit(EXIT_FAILURE);
}

void skip_case(const char *reason) {
  shared->why_skipped = reason;
  exit(EXIT_SUCCESS);
}

void sleep_ms(int milliseconds) {
  nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L}, NULL);
}

void meet_ranks(void) {
  int everyone = (shared->arrivals++ / rank_count + 1) * rank_count;
  while (shared->arrivals < everyone)
    sleep_ms(1);
}

ncclUniqueId share_id(void) {
  if (this_rank == 0)
    SUCCEEDS(ncclGetUniqueId(&shared->id));
  meet_ranks();
  ncclUniqueId id = shared->id;
  meet_ranks();
  return id;
}

static pid_t start_rank(const struct contract_case *test, int rank, int log) {
  pid_t child = fork();
  EXPECT(child >= 0);
  if (child > 0)
    return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(CASE_DEADLINE_SECONDS);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  this_rank = rank;
  rank_count = test->ranks;
  test->run();
  exit(EXIT_SUCCESS);
}

/* The wait status of the first rank to fail, which ends the others; or 0. */
static int await_ranks(pid_t *children, int count) {
  int first_failure = 0;
  int status = 0;
  for (pid_t ended = wait(&status); ended > 0; ended = wait(&status)) {
    if (first_failure == 0)
      first_failure = status;
    for (int rank = 0; rank < count; rank++) {
      if (children[rank] == ended)
        children[rank] = 0;
      if (children[rank] && first_failure)
        kill(children[rank], SIGKILL);
    }
  }
  return first_failure;
}

static bool run_case(const struct contract_case *test) {
  static char output[1 << 16];
  pid_t children[MAX_CASE_RANKS] = {0};
  int log = memfd_create("log", 0);
  EXPECT(log >= 0);
  shared->arrivals = 0;
  shared->why_skipped = NULL;
  for (int rank = 0; rank < test->ranks; rank++)
    children[rank] = start_rank(test, rank, log);
  int status = await_ranks(children, test->ranks);
  ssize_t length = pread(log, output, sizeof output - 1, 0);
  output[length > 0 ? length : 0] = '\0';
  close(log);

  bool passed = test->violation ? status != 0 && strstr(output, test->violation) : status == 0;
  if (passed && shared->why_skipped)
    printf("skipped: %s: %s\n", test->name, shared->why_skipped);
  else
    printf("%s %s\n%s", passed ? "ok    " : "FAILED", test->name, passed ? "" : output);
  if (!passed && WIFSIGNALED(status))
    printf("ended by signal %d%s\n", WTERMSIG(status),
           WTERMSIG(status) == SIGALRM ? ", at the deadline" : "");
  (void)fflush(stdout);
  return passed;
}

/* All ranks are on this host, so NCCL has no reason to leave loopback. */
static void confine_nccl(void) {
  setenv("NCCL_SOCKET_IFNAME", "lo", 1);
  setenv("NCCL_SOCKET_FAMILY", "AF_INET", 1);
  setenv("NCCL_RAS_ENABLE", "0", 1);
  unsetenv("NCCL_COMM_ID");
  unsetenv("NCCL_COMM_BLOCKING");
  unsetenv("NCCL_HOSTID");
}

static int print_gpu_count(void) {
  int gpus = 0;
  SUCCEEDS(cuInit(0));
  SUCCEEDS(cuDeviceGetCount(&gpus));
  printf("%d\n", gpus);
  return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
  if (argc > 1 && strcmp(argv[1], "--count-gpus") == 0)
    return print_gpu_count();
  const struct contract_case *const contract[] = {
      driver_cases,    memory_cases,     communicator_cases,
      reduction_cases, collective_cases, graph_cases,
      blocking_cases,  context_cases,    NULL};
  const struct contract_case *const strictness[] = {strictness_cases, NULL};
  bool strict = argc > 1 && strcmp(argv[1], "--strictness") == 0;
  const char *only = argv[strict ? 2 : 1];

  confine_nccl();
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  EXPECT(shared != MAP_FAILED);
  int ran = 0;
  int failed = 0;
  for (const struct contract_case *const *list = strict ? strictness : contract; *list; list++) {
    for (const struct contract_case *test = *list; test->name; test++) {
      if (only && strcmp(only, test->name) != 0)
        continue;
      ran++;
      failed += !run_case(test);
    }
  }
  printf("%d of %d cases failed\n", failed, ran);
  return ran > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
