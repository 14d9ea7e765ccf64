/* How ranks find each other. */
#include "support/expect.h"
#include "support/jobs.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define BY_HAND "export MASTER_ADDR=127.0.0.1 MASTER_PORT=$FREE_PORT;"

static bool has_mpirun(void) {
  if (shell("command -v mpirun") == 0)
    return true;
  note_skipped("there is no mpirun");
  return false;
}

START_TEST(alone_with_no_launcher) {
  EXPECT_SHELL(0, "1 ranks on", "ranks report_the_group=1");
  EXPECT_SHELL(0, "1 ranks on", "SLURM_PROCID=0 SLURM_NTASKS=4 ranks report_the_group=1");
}

START_TEST(under_mpirun) {
  if (!has_mpirun())
    return;
  EXPECT_SHELL(0, "4 ranks on shm",
               MPIRUN_SETUP "mpirun -np 4 ranks report_the_group=1 create_more_groups");
  EXPECT_SHELL(0, "3 ranks on gloo_tcp",
               MPIRUN_SETUP "C10D_TRANSPORT=' TCP' mpirun -np 3 ranks report_the_group=1");
  EXPECT_SHELL(0, "3 ranks on shm",
               MPIRUN_SETUP "mpirun -np 2 c10d run -n 3 ranks report_the_group=1");
  EXPECT_SHELL(1, "but mpirun says",
               MPIRUN_SETUP "c10d run -n 1 mpirun -np 2 ranks report_the_group=1");
  EXPECT_SHELL(1, "but mpirun says",
               MPIRUN_SETUP "RANK=0 WORLD_SIZE=1 mpirun -np 2 ranks report_the_group=1");
}

/* Each job's rank 0 is up while the other's rank 1 starts. */
START_TEST(two_mpirun_jobs_do_not_meet) {
  if (has_mpirun())
    EXPECT_SHELL(0, "2 ranks on shm\n2 ranks on shm",
                 MPIRUN_SETUP BY_HAND
                 "job() { mpirun -np 2 sh -c \"sleep \\$((OMPI_COMM_WORLD_RANK * $1)); "
                 "exec ranks report_the_group=$1\"; }; job 2 & sleep 0.5; job 1 && wait $!");
}

START_TEST(beside_mpi_init) {
  if (shell("command -v with_mpi") != 0) {
    note_skipped("with_mpi is not built: it needs MPI's headers, and no TSan");
    return;
  }
  EXPECT_SHELL(0, "agree", MPIRUN_SETUP "mpirun -np 3 with_mpi mpi-first");
  EXPECT_SHELL(0, "agree", MPIRUN_SETUP "mpirun -np 3 with_mpi c10d-first");
  EXPECT_SHELL(0, "agree",
               MPIRUN_SETUP "C10D_INTERFACE=lo mpirun -np 3 with_mpi from-communicator");
  EXPECT_SHELL(0, "C10D_E_ARGUMENT", MPIRUN_SETUP "mpirun -np 3 with_mpi from-intercommunicator");
}

START_TEST(by_hand_in_any_order) {
  static const char *const orders[] = {"0 1 2", "2 1 0", "1 0 2"};
  EXPECT_SHELL(0, "3 ranks on shm",
               BY_HAND
               "for r in %s; do RANK=$r WORLD_SIZE=3 ranks report_the_group=3 & all=\"$all $!\";"
               "sleep 0.1; done; for p in $all; do wait $p || exit 1; done",
               orders[_i]);
}

START_TEST(from_options_and_repeatedly) {
  EXPECT_JOB(.ranks = 3, .cases = "create_more_groups create_from_options",
             .settings = transport_settings[_i]);
}

START_TEST(without_shared_memory) {
  EXPECT_SHELL(0, "rank 0 has no shared memory",
               "c10d run -n 3 ranks create_without_shared_memory_on_one_rank");
}

START_TEST(barrier_waits) {
  for (int ranks = 1; ranks <= 5; ranks += 2)
    EXPECT_JOB(.ranks = ranks, .cases = "barrier_waits_for_every_rank",
               .settings = transport_settings[_i]);
}

static const struct {
  const char *variables, *message;
} unusable[] = {
    {"RANK=1", "WORLD_SIZE is not"},
    {"WORLD_SIZE=2", "RANK is not"},
    {"RANK= WORLD_SIZE=2", "RANK is \"\""},
    {"RANK=2 WORLD_SIZE=2", "from 0 to 1"},
    {"RANK=0 WORLD_SIZE=2x", "WORLD_SIZE is \"2x\""},
    {"RANK=0 WORLD_SIZE=0", "WORLD_SIZE is \"0\""},
    {"RANK=0 WORLD_SIZE=2", "set MASTER_ADDR and MASTER_PORT"},
    {"RANK=0 WORLD_SIZE=2 MASTER_ADDR=127.0.0.1", "MASTER_PORT is not"},
    {"RANK=0 WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 MASTER_PORT=65536", "from 1 to 65535"},
    {"RANK=0 WORLD_SIZE=2 MASTER_ADDR= MASTER_PORT=1", "MASTER_ADDR is empty"},
    {"RANK=0 WORLD_SIZE=2 MASTER_ADDR='[::1' MASTER_PORT=1", "with no \"]\""},
    {"MASTER_ADDR=127.0.0.1 MASTER_PORT=1", "set RANK and WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_SIZE=2", "MASTER_ADDR"},
    {"PMI_RANK=1 PMI_SIZE=2", "PMI_SIZE"},
    {"LOCAL_RANK=1 LOCAL_WORLD_SIZE=4", "LOCAL_WORLD_SIZE is set"},
    {"RANK=0 WORLD_SIZE=1 LOCAL_WORLD_SIZE=1 PMI_RANK=2 PMI_SIZE=4", "mpiexec says rank 2 of 4"},
    {"RANK=0 WORLD_SIZE=1 SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=4", "srun says rank 2 of 4"},
    {"PMIX_RANK=1", "PMIX_RANK"},
    {"SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2", "SLURM_STEP_NUM_TASKS"},
};

START_TEST(unusable_variables_are_errors) {
  EXPECT_SHELL(1, unusable[_i].message, "%s ranks report_the_group", unusable[_i].variables);
  ck_assert_msg(strstr(shell_output, "got C10D_E_RENDEZVOUS"), "%s", shell_output);
}

START_TEST(bad_options_are_errors) {
  c10d_group *group;
#define CREATE(...) c10d_group_create(&(c10d_group_options){__VA_ARGS__}, &group)
  ASSERT_ERROR(CREATE(.rank = 2, .size = 2), C10D_E_ARGUMENT, "rank 2 of 2");
  ASSERT_ERROR(CREATE(.size = -1), C10D_E_ARGUMENT, "of -1");
  ASSERT_ERROR(CREATE(.size = 2, .url = "http://x:1"), C10D_E_ARGUMENT, "tcp://host:port");
  ASSERT_ERROR(CREATE(.size = 2, .url = "tcp://x:y"), C10D_E_ARGUMENT, "port");
  ASSERT_ERROR(CREATE(.timeout_ms = -1), C10D_E_ARGUMENT, "negative");
  ASSERT_ERROR(CREATE(.reserved = {[17] = 1}), C10D_E_ARGUMENT, "reserved");
  ASSERT_ERROR(CREATE(.padding = 1), C10D_E_ARGUMENT, "padding is not zero");
  ASSERT_ERROR(c10d_group_create(NULL, NULL), C10D_E_ARGUMENT, "NULL");
}

/* `context` says whether it repeats this rank's own words, or leaves the other's as zero. */
static c10d_status allgather_wrongly(void *all, const void *own, size_t size, void *context) {
  memcpy(all, own, size);
  if (*(int *)context)
    memcpy((char *)all + size, own, size);
  return C10D_OK;
}

START_TEST(a_callback_is_not_trusted) {
  c10d_group *group;
  int repeats = _i;
  ASSERT_ERROR(CREATE(.size = 2, .allgather = allgather_wrongly, .allgather_context = &repeats,
                      .interface = "lo"),
               C10D_E_RENDEZVOUS, repeats ? "rank 1's card is missing" : "is not from c10d");
}

/* scripts/test-launchers has the real launchers. */
static const struct {
  const char *answer; /* NULL for hanging up */
  c10d_status status;
  const char *message;
} pmi_troubles[] = {{"cmd=response_to_init rc=-1\n", C10D_E_RENDEZVOUS, "PMI refused cmd=init"},
                    {"", C10D_E_TIMEOUT, "timed out in PMI's cmd=init"},
                    {NULL, C10D_E_RENDEZVOUS, "no launcher answers there"}};

START_TEST(trouble_with_pmi_is_named) {
  const char *answer = pmi_troubles[_i].answer;
  c10d_group *group;
  char number[16];
  int ends[2];
  ck_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  ck_assert(answer ? write(ends[1], answer, strlen(answer)) >= 0 : close(ends[1]) == 0);
  snprintf(number, sizeof number, "%d", ends[0]);
  setenv("PMI_FD", number, 1);
  setenv("PMI_RANK", "1", 1);
  setenv("PMI_SIZE", "2", 1);
  ASSERT_ERROR(CREATE(.timeout_ms = 200, .interface = "lo"), pmi_troubles[_i].status,
               pmi_troubles[_i].message);
}

START_TEST(a_step_on_one_node_needs_no_address) {
  EXPECT_SHELL(
      0, "2 ranks on shm",
      "export SLURM_STEP_NUM_NODES=1 SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=$$;"
      "SLURM_PROCID=1 ranks report_the_group & SLURM_PROCID=0 ranks report_the_group && wait $!");
}

#define RANK_OF(rank, size) "RANK=" #rank " WORLD_SIZE=" #size " ranks report_the_group"

START_TEST(a_failed_start_names_its_cause) {
  EXPECT_SHELL(1, "rank 1 and rank 3 never came",
               BY_HAND RANK_OF(0, 4) " 2>/dev/null & C10D_TIMEOUT=2s " RANK_OF(2, 4));
  EXPECT_SHELL(1, "rank 0 did not come within 200 ms", BY_HAND "C10D_TIMEOUT=0.2 " RANK_OF(1, 2));
  EXPECT_SHELL(1, "expects a group of 3", BY_HAND RANK_OF(1, 3) " & " RANK_OF(0, 2));
  EXPECT_SHELL(1, "a rank came twice",
               BY_HAND RANK_OF(1, 3) " & " RANK_OF(1, 3) " & " RANK_OF(0, 3));
  EXPECT_SHELL(0, "the port is taken",
               BY_HAND "export C10D_TIMEOUT=2s;" RANK_OF(0, 2) " & " RANK_OF(0, 2) "; wait");
  EXPECT_SHELL(1, "C10D_TRANSPORT differs",
               BY_HAND "C10D_TRANSPORT=tcp " RANK_OF(1, 2) " & " RANK_OF(0, 2));
}

START_TEST(hundreds_of_ranks_share_memory) {
  EXPECT_SHELL(0, "descriptors", "ulimit -n 128; c10d run -n %d ranks report_the_costs",
               FULL_OR_SANITIZED(512, 64));
}

START_TEST(hundreds_of_ranks_need_few_descriptors) {
  EXPECT_SHELL(0, "ranks are on the first host",
               "ulimit -n 128; C10D_TRANSPORT=tcp c10d run -n %d env -u C10D_JOB ranks "
               "sum_across_hosts=%d",
               FULL_OR_SANITIZED(512, 70), FULL_OR_SANITIZED(4, 0));
}

/* Rank 1 comes early, and so has children in the tree. Rank 40 never comes. */
#define LARGE_START(timeout)                                                                       \
  BY_HAND "export WORLD_SIZE=41; for r in $(seq 0 38); do RANK=$r ranks report_the_group 2>&1 & "  \
          "eval pid$r=$!; [ $r -gt 1 ] || sleep 0.3; done; RANK=39 " timeout                       \
          " ranks report_the_group 2>&1 &"

START_TEST(every_rank_of_a_large_start_hears_why_it_failed) {
  if (_i == 2)
    EXPECT_SHELL(0, "told: 40",
                 "echo told: $({ " LARGE_START(
                     "C10D_TIMEOUT=3s") " wait; } | grep -c 'rank 40 never came')");
  else
    EXPECT_SHELL(0, "told: 39",
                 "echo told: $({ " LARGE_START(
                     "") " sleep 3; kill -9 $pid%d; wait; } | grep -c 'rank %d (pid.*lost during')",
                 _i ? 38 : 1, _i ? 38 : 1);
}

START_TEST(a_long_start_warns) {
  EXPECT_SHELL(1, "warning: rank 0 is still waiting at", BY_HAND "C10D_TIMEOUT=2s " RANK_OF(0, 2));
  EXPECT_SHELL(1, "warning: still waiting for rank 0", BY_HAND "C10D_TIMEOUT=2s " RANK_OF(1, 2));
}

START_TEST(strangers_on_the_port_are_ignored) {
  EXPECT_SHELL(
      0, "2 ranks on shm",
      BY_HAND RANK_OF(
          0, 2) " & zero=$!; bash -c '"
                "until exec 3<>/dev/tcp/127.0.0.1/$MASTER_PORT; do sleep 0.05; done 2>/dev/null;"
                "exec 4<>/dev/tcp/127.0.0.1/$MASTER_PORT; yes GET | head -c 999 >&4;" RANK_OF(
                    1, 2) "' && wait $zero");
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, alone_with_no_launcher);
  tcase_add_test(tests, under_mpirun);
  tcase_add_test(tests, two_mpirun_jobs_do_not_meet);
  tcase_add_test(tests, beside_mpi_init);
  tcase_add_loop_test(tests, by_hand_in_any_order, 0, 3);
  tcase_add_loop_test(tests, from_options_and_repeatedly, 0, TRANSPORT_COUNT);
  tcase_add_test(tests, without_shared_memory);
  tcase_add_loop_test(tests, barrier_waits, 0, TRANSPORT_COUNT);
  tcase_add_loop_test(tests, unusable_variables_are_errors, 0, sizeof unusable / sizeof *unusable);
  tcase_add_test(tests, bad_options_are_errors);
  tcase_add_loop_test(tests, a_callback_is_not_trusted, 0, 2);
  tcase_add_loop_test(tests, trouble_with_pmi_is_named, 0,
                      sizeof pmi_troubles / sizeof *pmi_troubles);
  tcase_add_test(tests, a_step_on_one_node_needs_no_address);
  tcase_add_test(tests, a_failed_start_names_its_cause);
  tcase_add_test(tests, hundreds_of_ranks_share_memory);
  tcase_add_test(tests, hundreds_of_ranks_need_few_descriptors);
  tcase_add_loop_test(tests, every_rank_of_a_large_start_hears_why_it_failed, 0, 3);
  tcase_add_test(tests, a_long_start_warns);
  tcase_add_test(tests, strangers_on_the_port_are_ignored);
}
