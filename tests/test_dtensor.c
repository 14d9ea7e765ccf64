#include "support/jobs.h"

#include "backends/gpu/types.h"

#define RESULT_CASES                                                                               \
  "dtensor_goes_between_any_two_placements dtensor_makes_the_one_right_collective "                \
  "dtensor_redistributes_in_place dtensor_redistributes_a_list "                                   \
  "dtensor_keeps_every_bit_through_a_partial "                                                     \
  "dtensor_takes_a_tensor_factor dtensor_add_counts_each_term_once dtensor_copy_scale_and_norm"

START_TEST(keep_their_value) {
  EXPECT_JOB(.ranks = _i, .cases = RESULT_CASES, .settings = transport_settings[_i == 3]);
}

START_TEST(refuse_what_is_wrong) {
  EXPECT_JOB(.ranks = 4,
             .cases = "dtensor_validation_tells_its_errors_apart dtensor_refuses_with_the_reason "
                      "dtensor_ranks_that_shard_differently_mismatch dtensor_questions_are_local");
}

/* The suite "gpu" runs the other cases, from tests/ranks/gpu/portable_cases.txt. */
START_TEST(keep_their_value_on_gpus) {
  if (!nccl_backend_type()) {
    note_skipped("this build has no CUDA");
    return;
  }
  EXPECT_JOB(.ranks = 3, .gpus = 3, .settings = "SIMULATED_LATENESS_US=0",
             .cases =
                 "dtensor_goes_between_any_two_placements dtensor_makes_the_one_right_collective");
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, keep_their_value_on_gpus);
  tcase_add_loop_test(tests, keep_their_value, 1, 5);
  tcase_add_test(tests, refuse_what_is_wrong);
}
