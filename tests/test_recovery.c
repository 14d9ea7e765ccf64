/* Related groups, newcomers and restarts. */
#include "support/jobs.h"

static const struct job jobs[] = {
    {.ranks = 2, .cases = "rank_in_another_view_takes_nobody_for_dead"},
    {.ranks = 4, .cases = "a_shrink_ends_waits_in_a_grid", .killed = 1 << 0},
    {.ranks = 4,
     .cases = "a_subgroup_fails_and_shrinks_on_its_own knows_job_ranks_after_two_splits "
              "growing_refuses_mistakes exits_with_only_the_world_destroyed=0"},
    {.ranks = 2, .cases = "a_slow_rank_outlives_one_that_died_in_its_shrink", .killed = 1 << 0},
    {.ranks = 2, .cases = "a_dead_ranks_port_is_taken_by_another_job", .killed = 1 << 0},
    {.ranks = 2, .cases = "a_shrink_ends_the_wait_of_a_destroy"},
    {.ranks = 4, .cases = "a_newcomer_replaces_rank_0", .killed = 1 << 0},
    {.ranks = 4, .cases = "a_grown_group_takes_over_the_subgroups"},
    {.ranks = 5, .cases = "newcomers_are_admitted_once_each"},
    {.ranks = 3, .cases = "shrinks_leak_nothing_after_one_is_left_out"},
};

START_TEST(cases_pass_on_both_transports) {
  struct job job = jobs[_i / TRANSPORT_COUNT];
  job.settings = transport_settings[_i % TRANSPORT_COUNT];
  expect_job(job);
}

START_TEST(warnings_tell_groups_apart) {
  EXPECT_JOB(.ranks = 4, .cases = "a_warning_names_the_group_and_the_job_rank");
}

START_TEST(an_exit_with_a_failure_is_still_a_loss) {
  EXPECT_SHELL(0, "",
               "c10d run -n 4 sh -c 'ranks exits_with_only_the_world_destroyed=3; "
               "[ $? = $((RANK < 2 ? 3 : 0)) ]'");
}

START_TEST(a_newcomer_that_dies_or_stalls_is_left_out) {
  EXPECT_JOB(.ranks = 5, .cases = "a_failing_newcomer_harms_nobody", .killed = 1 << 4,
             .settings = _i ? "STALL_MS=2500" : "STALL_MS=0");
}

START_TEST(a_newcomer_finds_the_job_through_a_file) {
  EXPECT_SHELL(
      0, "",
      "cd $(mktemp -d) && c10d run -n 4 sh -c 'ranks a_newcomer_replaces_rank_0=$PWD/store; "
      "[ $? = $((RANK ? 0 : 137)) ]' && rm -r $PWD");
}

START_TEST(a_newcomer_needs_the_secret) {
  EXPECT_JOB(.ranks = 4, .cases = "a_newcomer_needs_the_secret_and_the_settings");
}

START_TEST(the_launcher_restarts_a_rank) {
  EXPECT_SHELL(0, "rank 1, now rank 1, finished with 4 ranks and a total of 40",
               "c10d run -n 4 --restarts 1 survivors");
  EXPECT_SHELL(3, "no rank is left to admit rank 1",
               "c10d run -n 2 --restarts 1 sh -c '[ $RANK = 0 ] && exec sleep 0.5; "
               "[ -n \"$C10D_RESTART\" ] && exec survivors; exit 3'");
  EXPECT_SHELL(
      3, "no rank is left to admit rank 1",
      "c10d run -n 3 --restarts 1 sh -c '[ $RANK$C10D_RESTART = 1 ] && exit 3; exec survivors'");
  EXPECT_SHELL(3, "restart 2",
               "c10d run -n 2 --restarts 2 sh -c '[ $RANK = 0 ] && exec sleep 1; "
               "echo restart $C10D_RESTART; exit 3'");
  ck_assert_ptr_null(strstr(shell_output, "restart 3"));
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, cases_pass_on_both_transports, 0,
                      sizeof jobs / sizeof *jobs * TRANSPORT_COUNT);
  tcase_add_test(tests, warnings_tell_groups_apart);
  tcase_add_test(tests, an_exit_with_a_failure_is_still_a_loss);
  tcase_add_loop_test(tests, a_newcomer_that_dies_or_stalls_is_left_out, 0, 2);
  tcase_add_test(tests, a_newcomer_finds_the_job_through_a_file);
  tcase_add_test(tests, a_newcomer_needs_the_secret);
  tcase_add_test(tests, the_launcher_restarts_a_rank);
}
