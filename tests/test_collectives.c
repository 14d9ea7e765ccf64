#include "support/jobs.h"

#define COLLECTIVE_CASES                                                                           \
  "collectives_at_many_sizes reductions_give_allreduces_bits byte_strings_and_ops_travel "         \
  "allreduce_many_mixes_dtypes_and_sizes collectives_of_nothing_need_no_memory "                   \
  "group_memory_serves_calls lists_are_scattered_and_gathered"

static const int group_sizes[] = {1, 2, 3, 4, 7};
enum { GROUP_SIZES = sizeof group_sizes / sizeof *group_sizes };

START_TEST(match_the_model) {
  EXPECT_JOB(.ranks = group_sizes[_i / TRANSPORT_COUNT], .cases = COLLECTIVE_CASES,
             .settings = transport_settings[_i % TRANSPORT_COUNT]);
}

START_TEST(match_it_with_each_algorithm) {
  static const char *const algorithms[] = {"C10D_ALGORITHM=shm_whole", "C10D_ALGORITHM=shm_sliced",
                                           "C10D_ALGORITHM=doubling", "C10D_ALGORITHM=sliced"};
  EXPECT_JOB(.ranks = 3, .cases = COLLECTIVE_CASES, .settings = algorithms[_i]);
}

START_TEST(match_it_as_in_a_large_group) {
  EXPECT_JOB(.ranks = _i ? 6 : 5, .cases = _i ? COLLECTIVE_CASES : "--bare " COLLECTIVE_CASES,
             .settings = "C10D_ALGORITHM=halving C10D_TRANSPORT=tcp");
}

START_TEST(need_only_the_primitives) {
  EXPECT_JOB(.ranks = 2 + 3 * _i,
             .cases =
                 "--bare " COLLECTIVE_CASES " allreduce_every_dtype_and_op allreduce_many_sizes "
                 "values_that_others_get_wrong barrier_waits_for_every_rank "
                 "thousands_of_works_end_in_order split_orders_ranks_and_nests random_program=1");
}

START_TEST(refuse_bad_arguments) {
  EXPECT_JOB(.ranks = 3, .cases = "collectives_refuse_bad_arguments sends_refuse_bad_arguments "
                                  "group_memory_sizes_must_agree group_memory_frees_must_agree");
}

START_TEST(need_no_copy_in_the_groups_memory) {
  EXPECT_JOB(.ranks = 2 + _i * _i,
             .cases = "group_memory_needs_no_copy group_memory_that_the_host_lacks_is_refused "
                      "group_memory_that_is_in_use_is_refused");
}

START_TEST(give_no_result_from_a_tensor_that_its_rank_took_back) {
  EXPECT_JOB(.ranks = 2, .cases = "group_memory_reused_after_a_timeout_gives_no_result");
}

START_TEST(fit_the_cells_of_a_large_group) {
  EXPECT_JOB(.ranks = 67, .cases = "scatters_more_small_parts_than_a_cell_holds");
}

START_TEST(take_the_documented_steps) {
  EXPECT_JOB(.ranks = 64, .cases = "allreduce_takes_the_documented_steps");
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, take_the_documented_steps);
  tcase_add_test(tests, fit_the_cells_of_a_large_group);
  tcase_add_test(tests, give_no_result_from_a_tensor_that_its_rank_took_back);
  tcase_add_loop_test(tests, need_no_copy_in_the_groups_memory, 0, 3);
  tcase_add_loop_test(tests, match_the_model, 0, GROUP_SIZES * TRANSPORT_COUNT);
  tcase_add_loop_test(tests, match_it_with_each_algorithm, 0, 4);
  tcase_add_loop_test(tests, match_it_as_in_a_large_group, 0, 2);
  tcase_add_loop_test(tests, need_only_the_primitives, 0, 2);
  tcase_add_test(tests, refuse_bad_arguments);
}
