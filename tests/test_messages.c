/* Matching, the calls beyond send and receive, and messages under load. */
#include "support/jobs.h"

#include <stdio.h>

static const struct job jobs[] = {
    {.ranks = 2,
     .cases = "message_calls_refuse_bad_arguments long_message_names_both_sizes=11 "
              "long_message_names_both_sizes=500000 any_work_of_any_group_is_awaited "
              "cancelled_receive_takes_no_message test_leaves_a_call_that_has_to_wait "
              "probe_outlasts_the_rank_that_it_looks_for receive_gets_its_timeout_later"},
    {.ranks = 3,
     .cases = "senders_are_served_in_turn=1 senders_are_served_in_turn=25000 "
              "named_receives_take_no_turn"},
    {.ranks = 2,
     .cases = "blocking_message_passes_queued_collectives "
              "blocking_message_follows_a_collective_that_it_overlaps "
              "deadline_fires_under_load=thread deadline_fires_under_load=work "
              "polling_notices_a_departed_rank"},
};

START_TEST(cases_pass_on_both_transports) {
  struct job job = jobs[_i / TRANSPORT_COUNT];
  job.settings = transport_settings[_i % TRANSPORT_COUNT];
  expect_job(job);
}

START_TEST(queued_collectives_do_not_use_up_a_timeout) {
  EXPECT_JOB(.ranks = 2, .cases = "timeout_counts_from_the_end_of_queued_collectives");
}

START_TEST(many_messages_may_wait_up_to_a_limit) {
  EXPECT_JOB(.ranks = 2,
             .cases = FULL_OR_SANITIZED(
                 "message_passes_many_that_wait=200000 message_passes_many_that_wait=270000",
                 "message_passes_many_that_wait=70000"));
}

START_TEST(only_a_stall_gets_a_warning) {
  EXPECT_SHELL(
      0, "warnings: 0 1.",
      "count() { c10d run -n 2 ranks $1 2>&1 | grep -c .; };"
      "count receives_are_posted_ahead | { stalled=$(count receives_are_posted_ahead=2800);"
      "echo warnings: $(cat) $stalled.; }");
}

START_TEST(random_messages_match_the_model) {
  char cases[32];
  snprintf(cases, sizeof cases, "random_messages=%d", _i);
  EXPECT_JOB(.ranks = 1 + (_i + 1) / TRANSPORT_COUNT, .cases = cases,
             .settings = transport_settings[_i % TRANSPORT_COUNT]);
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, cases_pass_on_both_transports, 0,
                      sizeof jobs / sizeof *jobs * TRANSPORT_COUNT);
  tcase_add_test(tests, queued_collectives_do_not_use_up_a_timeout);
  tcase_add_test(tests, many_messages_may_wait_up_to_a_limit);
  tcase_add_test(tests, only_a_stall_gets_a_warning);
  tcase_add_loop_test(tests, random_messages_match_the_model, 0, 6);
}
