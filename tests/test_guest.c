/* The library in someone else's process: its streams, forks, limits, settings and ends. */
#include "base/cgroup.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "support/expect.h"
#include "support/jobs.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define IN_A_FOLDER "cd $(mktemp -d); trap 'rm -r $PWD' EXIT;"

START_TEST(closed_streams_stay_closed) {
  EXPECT_JOB(.ranks = 2, .cases = "guest_takes_no_standard_stream",
             .settings = transport_settings[_i]);
}

static atomic_bool is_over;

static void ignore_warning(const char *message, void *context) {
  (void)message, (void)context;
}

static void take_each_lock(void) {
  c10d_tensor tensor;
  if (c10d_tensor_alloc(1, C10D_INT8, C10D_CPU, &tensor) == C10D_OK)
    c10d_tensor_free(tensor);
  log_warning("ignored");
}

static void *keep_locks_busy(void *unused) {
  while (!is_over)
    take_each_lock();
  return unused;
}

START_TEST(a_forked_child_finds_no_lock_held) {
#ifdef SANITIZED
  note_skipped("a sanitizer's own locks stay held in a forked child");
  return;
#endif
  pthread_t thread;
  c10d_log_set_callback(ignore_warning, NULL);
  ck_assert(pthread_create(&thread, NULL, keep_locks_busy, NULL) == 0);
  for (int round = 0, status; round < 200; round++) {
    pid_t child = fork();
    if (child == 0) {
      signal(SIGALRM, SIG_DFL);
      alarm(20);
      take_each_lock();
      _exit(0);
    }
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
  }
  is_over = true;
  pthread_join(thread, NULL);
}

START_TEST(no_write_raises_a_signal) {
  int ends[2];
  ck_assert(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
  signal(SIGPIPE, SIG_DFL);
  log_warning("to a closed pipe");
  EXPECT_SHELL(
      0, "File too large\nstatus 0",
      IN_A_FOLDER
      "(ulimit -f 0; C10D_TRACE=t ranks report_the_group >/dev/null; echo status $?) 2>&1 | cat");
  EXPECT_SHELL(0, "File too large)\nstatus 1",
               IN_A_FOLDER "(ulimit -f 0; RANK=0 WORLD_SIZE=2 ranks create_through_a_file=$PWD/s;"
                           "echo status $?) 2>&1 | cat");
}

START_TEST(what_was_sent_before_an_exit_arrives) {
  EXPECT_JOB(.ranks = 2, .cases = "guest_exits_after_a_send", .settings = transport_settings[_i]);
}

START_TEST(an_exit_with_a_failure_is_a_death) {
  EXPECT_SHELL(3, "rank 0 saw it", "c10d run -n 2 --keep-going ranks guest_exits_with_a_failure");
}

#define SLURM_STEP "export SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=2 WORLD_SIZE=2;"
#define TWO_RANKS(rank) rank "=1 ranks report_the_group & " rank "=0 ranks report_the_group"

static const char *const starts[] = {
    SLURM_STEP "export MASTER_ADDR=127.0.0.1 MASTER_PORT=$FREE_PORT;" TWO_RANKS("SLURM_PROCID"),
    "export WORLD_SIZE='\"2\"' MASTER_ADDR=\\'localhost\\' "
    "MASTER_PORT=\\\"$FREE_PORT\\\";" TWO_RANKS("RANK"),
    "export WORLD_SIZE=2 MASTER_ADDR=127.0.0.1:$FREE_PORT;" TWO_RANKS("RANK"),
    "export WORLD_SIZE=2 MASTER_ADDR=tcp://localhost "
    "MASTER_PORT=tcp://10.0.0.1:$FREE_PORT;" TWO_RANKS("RANK"),
};

START_TEST(variables_are_read_as_scripts_set_them) {
  EXPECT_SHELL(0, "2 ranks on shm", "export C10D_TIMEOUT=20s; %s && wait $!", starts[_i]);
}

START_TEST(a_process_that_is_plainly_alone_does_not_wait) {
  EXPECT_SHELL(0, "1 ranks on", "WORLD_SIZE=1 ranks report_the_group=1");
  EXPECT_SHELL(0, "1 ranks on", "MASTER_PORT=tcp://10.0.0.1:80 ranks report_the_group=1");
  EXPECT_SHELL(
      0, "1 ranks on",
      "SLURM_STEP_ID=4294967290 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 ranks report_the_group=1");
  /* `timeout` makes a process group, as a shell with job control does. */
  EXPECT_SHELL(0, "1 ranks on",
               "setsid -w sh -c 'SLURM_PTY_PORT=1 SLURM_TASK_PID=$$ SLURM_PROCID=0 "
               "SLURM_STEP_NUM_TASKS=4 PMI_RANK=0 "
               "PMI_SIZE=4 timeout 20 ranks report_the_group=1; exit'");
}

static const struct {
  const char *variables, *message;
} refused[] = {
    {"C10D_TRACE='~/x'", "whose ~ no shell has expanded"},
    {"C10D_TRACE='$HOME/x'", "whose $ no shell has expanded"},
    {"C10D_SECRET='$(KEY)'", "nothing has expanded"},
    {"C10D_SECRET='\"\"'", "C10D_SECRET is set, but blank"},
    {"RANK=0 WORLD_SIZE=2 MASTER_ADDR='n[1-4]' MASTER_PORT=1", "not one host's name"},
    {"RANK=0 WORLD_SIZE=2 MASTER_ADDR=http://a MASTER_PORT=1", "not one host's name"},
    {"RANK=0 WORLD_SIZE=2 MASTER_ADDR=localhost:2 MASTER_PORT=1", "has the port 2, but"},
    {"WORLD_SIZE=8 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2", "RANK is not"},
};

START_TEST(what_is_ambiguous_is_refused) {
  EXPECT_SHELL(1, refused[_i].message, IN_A_FOLDER "%s ranks report_the_group",
               refused[_i].variables);
}

START_TEST(a_switch_takes_words) {
  struct settings settings;
  setenv("C10D_REPRODUCIBLE", "True", 1);
  setenv("C10D_ENCRYPT", "'off'", 1);
  ASSERT_OK(settings_read(&settings));
  ck_assert(settings.reproducible == 1 && settings.encrypt == 0);
}

START_TEST(traces_are_read_as_editors_save_them) {
  EXPECT_SHELL(0, "the same",
               IN_A_FOLDER
               "cp '" SOURCE_DIR "'/tests/samples/traces_v1/*.trace .;"
               "c10d trace . >clean; for f in *.trace; do cp $f \"a (1) $f\";"
               "head -n 5 $f >cut-$f; sed -i 's/$/ \\r\\n/; 1s/^/\\xef\\xbb\\xbf/' $f; done;"
               "c10d trace . 2>&1 | diff clean - && rm a*.trace && c10d trace . 2>&1 | diff clean "
               "- && echo the same");
}

/* Version 2 with a tighter parent, and version 1 as a container sees it. */
static const char *const cgroups[] = {
    "echo 0::/a/b >proc/self/cgroup; cd sys/fs/cgroup; mkdir -p a/b; echo max 100 >a/b/cpu.max;"
    "echo 250 100 >a/cpu.max; echo 9000 >a/b/memory.max; echo 1000 >a/memory.max;"
    "echo 700 >a/memory.current; printf 'anon 1\\ninactive_file 100\\nactive_file 200\\n' "
    ">a/memory.stat",
    "printf '3:cpuset:/x\\n2:cpu,cpuacct:/d/1\\n1:memory:/d/1\\n0::/\\n' >proc/self/cgroup; cd "
    "sys/fs/cgroup;"
    "mkdir cpu memory; echo 200 >cpu/cpu.cfs_quota_us; echo 100 >cpu/cpu.cfs_period_us; cd memory;"
    "echo 1000 >memory.limit_in_bytes; echo 700 >memory.usage_in_bytes;"
    "printf 'rss 1\\ntotal_inactive_file 300\\ntotal_active_file 0\\n' >memory.stat"};

START_TEST(a_cgroups_limits_are_found) {
  char root[] = "/tmp/c10d-cgroup-XXXXXX";
  ck_assert(mkdtemp(root) && cgroup_whole_cpus(root).amount == UINT64_MAX);
  EXPECT_SHELL(0, "", "cd %s; mkdir -p proc/self sys/fs/cgroup; %s", root, cgroups[_i]);
  struct cgroup_limit cpus = cgroup_whole_cpus(root), memory = cgroup_free_memory(root);
  shell("rm -r %s", root);
  ck_assert(cpus.amount == 2 && cpus.id != 0);
  ck_assert_uint_eq(memory.amount, 600);
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, closed_streams_stay_closed, 0, TRANSPORT_COUNT);
  tcase_add_test(tests, a_forked_child_finds_no_lock_held);
  tcase_add_test(tests, no_write_raises_a_signal);
  tcase_add_loop_test(tests, what_was_sent_before_an_exit_arrives, 0, TRANSPORT_COUNT);
  tcase_add_test(tests, an_exit_with_a_failure_is_a_death);
  tcase_add_loop_test(tests, variables_are_read_as_scripts_set_them, 0, LENGTH(starts));
  tcase_add_test(tests, a_process_that_is_plainly_alone_does_not_wait);
  tcase_add_loop_test(tests, what_is_ambiguous_is_refused, 0, LENGTH(refused));
  tcase_add_test(tests, a_switch_takes_words);
  tcase_add_test(tests, traces_are_read_as_editors_save_them);
  tcase_add_loop_test(tests, a_cgroups_limits_are_found, 0, LENGTH(cgroups));
}
