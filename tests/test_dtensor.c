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

static const struct job mesh_jobs[] = {
    {.ranks = 6,
     .cases = "mesh_goes_between_every_pair_of_placements=2x3 mesh_redistributes_random_lists=3x2"},
    {.ranks = 8,
     .cases = "mesh_redistributes_random_lists=2x2x2 mesh_redistributes_random_lists=2x1x2x2 "
              "mesh_has_groups_and_submeshes"},
    {.ranks = 3, .cases = "mesh_redistributes_random_lists=3 mesh_redistributes_random_lists=1x3"},
    {.ranks = 4,
     .cases = "mesh_redistributes_random_lists=2x2 mesh_makes_few_collectives "
              "mesh_redistributes_in_place mesh_redistributes_a_large_list mesh_adds_terms "
              "mesh_norms_count_each_element_once mesh_keeps_each_kind_of_factor "
              "mesh_refusals_name_the_dimension mesh_calls_keep_their_order",
     .settings = "C10D_TRANSPORT=tcp"},
    {.ranks = 4, .cases = "mesh_is_made_again_after_a_death=work", .killed = 1 << 3},
    {.ranks = 4, .cases = "mesh_is_made_again_after_a_death=blocking", .killed = 1 << 3},
};

START_TEST(work_on_meshes) {
  expect_job(mesh_jobs[_i]);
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
  EXPECT_JOB(.ranks = 4, .gpus = 4, .settings = "SIMULATED_LATENESS_US=0",
             .cases = "mesh_redistributes_random_lists=2x2 mesh_redistributes_in_place "
                      "mesh_adds_terms mesh_norms_count_each_element_once "
                      "mesh_keeps_each_kind_of_factor");
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, keep_their_value_on_gpus);
  tcase_add_loop_test(tests, keep_their_value, 1, 5);
  tcase_add_loop_test(tests, work_on_meshes, 0, sizeof mesh_jobs / sizeof *mesh_jobs);
  tcase_add_test(tests, refuse_what_is_wrong);
}
