/* Faults must end in an error that names the rank at fault, and never in a hang or in wrong data.
 */
#include "support/jobs.h"

static const struct job jobs[] = {
    {.ranks = 4,
     .cases = "every_mismatch_is_named a_late_rank_hides_no_mismatch "
              "refusing_and_leaving_is_a_mismatch"},
    {.ranks = 8, .cases = "killed_in_two_groups", .killed = 1 << 0},
    {.ranks = 3, .cases = "a_rank_out_of_descriptors_is_left_out"},
    {.ranks = 7, .cases = "the_minority_is_named_whoever_it_is shrinks_after_a_mismatch"},
    {.ranks = 6, .cases = "killed_in_a_transfer=0", .killed = 1 << 0},
    {.ranks = 6, .cases = "killed_in_a_transfer=3", .killed = 1 << 3},
    {.ranks = 5, .cases = "killed_in_a_split=0", .killed = 1 << 0},
    {.ranks = 4, .cases = "killed_in_set_up=0", .killed = 1 << 0},
    {.ranks = 4, .cases = "killed_in_set_up=1", .killed = 1 << 1},
    {.ranks = 3, .cases = "killed_before_a_subgroups_first_call=1", .killed = 1 << 1},
    {.ranks = 5,
     .cases =
         "leaving_in_order_fails_nobody leaves_early=0 leaves_early=3 exits_without_destroying=0"},
    {.ranks = 4, .cases = "skips_a_call=2 is_stopped=0 is_only_slow=1"},
    {.ranks = 3, .cases = "abort_ends_every_wait is_interrupted destroy_gives_up_on_a_stuck_call"},
    {.ranks = 5, .cases = "shrinks_through_deaths", .killed = 1 << 0 | 1 << 3},
    {.ranks = 3, .cases = "shrinks_to_one", .killed = 1 << 0 | 1 << 2},
    {.ranks = 4, .cases = "shrinks_again_if_a_member_dies_on_the_way", .killed = 1 << 1},
    {.ranks = 8, .cases = "many_absent_ranks_are_summed_up"},
    {.ranks = 3, .cases = "a_stopped_rank_is_left_out"},
    {.ranks = 4, .cases = "half_is_no_majority"},
};

START_TEST(cases_pass_on_both_transports) {
  struct job job = jobs[_i / TRANSPORT_COUNT];
  job.settings = transport_settings[_i % TRANSPORT_COUNT];
  expect_job(job);
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, cases_pass_on_both_transports, 0,
                      sizeof jobs / sizeof *jobs * TRANSPORT_COUNT);
}
