/* The CPU's own cases, unchanged, on simulated GPUs. They compare bits, so they run reproducibly.
 */
#include "support/jobs.h"

#define SETTINGS "C10D_REPRODUCIBLE=1 SIMULATED_LATENESS_US=0"

#define QUICK_CASES                                                                                \
  "allreduce_tensor_factors allreduce_refuses_bad_arguments values_that_others_get_wrong "         \
  "allreduce_many_mixes_dtypes_and_sizes collectives_of_nothing_need_no_memory "                   \
  "byte_strings_and_ops_travel messages_arrive_in_order exchange_does_not_deadlock "               \
  "sends_refuse_bad_arguments lists_are_scattered_and_gathered "

#ifdef SANITIZED
#define QUICK_CASES_AGAIN ""
#else
#define QUICK_CASES_AGAIN QUICK_CASES
#endif

/* The slow cases are spread over the group sizes. */
static const char *const cases_by_size[] = {
    [1] = QUICK_CASES "allreduce_every_dtype_and_op collectives_at_many_sizes",
    [2] = QUICK_CASES_AGAIN "allreduce_every_dtype_and_op allreduce_every_small_float "
                            "thousands_of_works_end_in_order",
    [3] = QUICK_CASES "collectives_at_many_sizes allreduce_many_sizes random_program=1 "
                      "collectives_refuse_bad_arguments",
    [4] = QUICK_CASES_AGAIN "members_alone_make_a_group allreduce_ignores_the_float_mode",
    [5] = QUICK_CASES_AGAIN "reductions_give_allreduces_bits split_orders_ranks_and_nests",
};

START_TEST(pass_under_nccl) {
  EXPECT_JOB(.ranks = _i, .gpus = _i, .cases = cases_by_size[_i], .settings = SETTINGS);
}

START_TEST(pass_with_a_large_groups_algorithms) {
  EXPECT_JOB(.ranks = 3, .gpus = 3, .cases = "collectives_at_many_sizes allreduce_tensor_factors",
             .settings = SETTINGS " C10D_ALGORITHM=halving");
}

/* Staging has the CPU's bits without being asked. */
START_TEST(pass_when_staged) {
  EXPECT_JOB(.ranks = 3, .gpus = 1,
             .cases = QUICK_CASES "collectives_at_many_sizes random_program=2",
             .settings = "C10D_GPU_BACKEND=staged SIMULATED_LATENESS_US=0");
  EXPECT_JOB(.ranks = 2, .gpus = 1, .cases = QUICK_CASES,
             .settings = "C10D_GPU_BACKEND=staged SIMULATED_LATENESS_US=0 C10D_TRANSPORT=tcp");
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, pass_under_nccl, 1, 6);
  tcase_add_test(tests, pass_with_a_large_groups_algorithms);
  tcase_add_test(tests, pass_when_staged);
}
