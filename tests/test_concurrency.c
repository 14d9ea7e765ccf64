/* Sends and receives, works, subgroups, and life inside another program. */
#include "support/jobs.h"

#include <stdio.h>

static const struct job jobs[] = {
    {.ranks = 1, .cases = "cpu_send_to_self exchange_does_not_deadlock cpu_receives_pick_by_tag"},
    {.ranks = 2, .cases = "messages_arrive_in_order cpu_unasked_messages_take_bounded_memory"},
    {.ranks = 4,
     .cases =
         "messages_arrive_in_order exchange_does_not_deadlock cpu_send_to_self "
         "cpu_receive_from_any_rank cpu_receives_pick_by_tag cpu_pending_receive_holds_up_nothing"},
    {.ranks = 2,
     .cases = "wrong_receive_is_a_mismatch=99 wrong_receive_is_a_mismatch=100 "
              "wrong_receive_is_a_mismatch=500000 cpu_message_outlives_its_sender"},
    {.ranks = 1, .cases = "thousands_of_works_end_in_order split_orders_ranks_and_nests"},
    {.ranks = 2,
     .cases = "cpu_work_runs_while_the_caller_computes cpu_send_waits_only_for_earlier_work "
              "cpu_unread_messages_do_not_hold_up_destroy"},
    {.ranks = 2,
     .cases = "cpu_work_runs_when_an_expected_wait_does_not_come "
              "cpu_pending_receive_goes_on_after_blocking_messages "
              "cpu_work_may_be_awaited_while_its_group_is_destroyed"},
    {.ranks = 3,
     .cases = "cpu_destroy_cancels_an_unmatched_receive cpu_receive_from_any_starves_nobody"},
    {.ranks = 3,
     .cases = "thousands_of_works_end_in_order cpu_work_can_be_tested_and_outlives_its_group "
              "cpu_works_report_a_failure"},
    {.ranks = 8, .cases = "split_orders_ranks_and_nests"},
    {.ranks = 4,
     .cases =
         "members_alone_make_a_group cpu_overlapping_groups_run_at_once cpu_groups_leak_nothing"},
    {.ranks = 3, .cases = "guest_is_unharmed_by_fork_and_exec guest_is_unharmed_by_signals"},
    {.ranks = 3, .cases = "guest_child_does_not_hide_a_death", .killed = 1 << 1},
#ifndef SANITIZED /* a sanitizer's allocator may be locked in the child */
    {.ranks = 2, .cases = "guest_may_fork_while_groups_are_made"},
#endif
    {.ranks = 2, .cases = "guest_waits_without_the_cpu"},
};

START_TEST(cases_pass_on_both_transports) {
  struct job job = jobs[_i / TRANSPORT_COUNT];
  job.settings = transport_settings[_i % TRANSPORT_COUNT];
  expect_job(job);
}

START_TEST(random_programs_match_the_model) {
  char cases[32];
  snprintf(cases, sizeof cases, "random_program=%d", _i);
  EXPECT_JOB(.ranks = 2 + _i / TRANSPORT_COUNT * 3 % 7, .cases = cases,
             .settings = transport_settings[_i % TRANSPORT_COUNT]);
}

START_TEST(blocking_calls_allocate_nothing) {
  EXPECT_SHELL(0, "no allocations",
               "%s c10d run -n %d counted_allocations repeated_calls_allocate_nothing",
               transport_settings[_i % TRANSPORT_COUNT], 2 + _i / TRANSPORT_COUNT);
}

/* In namespaces of its own, where nobody else can have left anything. */
START_TEST(a_killed_job_leaves_no_file) {
  if (shell("unshare --mount --ipc true") != 0) {
    note_skipped("the test for leftover files needs the right to make namespaces");
    return;
  }
  EXPECT_SHELL(0, "left: nothing",
               "unshare --mount --ipc sh -c 'mount -t tmpfs none /dev/shm; cd /dev/shm;"
               "TMPDIR=/dev/shm c10d run -n 3 ranks guest_child_does_not_hide_a_death;"
               "left=$(ls -A; ipcs | grep ^0x); echo left: ${left:-nothing}'");
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, cases_pass_on_both_transports, 0,
                      sizeof jobs / sizeof *jobs * TRANSPORT_COUNT);
  tcase_add_loop_test(tests, random_programs_match_the_model, 0, 3 * TRANSPORT_COUNT);
  tcase_add_loop_test(tests, blocking_calls_allocate_nothing, 0, 2 * TRANSPORT_COUNT);
  tcase_add_test(tests, a_killed_job_leaves_no_file);
}
