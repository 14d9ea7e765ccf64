#include "support/jobs.h"

#include "backends/gpu/types.h"
#include "kernels/fold.h"

#include <stdio.h>

static const char *const disagreements[] = {"lists_calls_must_agree=kind",
                                            "lists_calls_must_agree=max_norm",
                                            "lists_calls_must_agree=collective"};

START_TEST(match_the_model_on_each_instruction_set) {
  const struct cpu_kernels *kernels;
  if (cpu_kernels_choose(_i, &kernels) != C10D_OK) {
    note_skipped(c10d_last_error());
    return;
  }
  char settings[32];
  snprintf(settings, sizeof settings, "C10D_ISA=%s", isa_name(_i));
  EXPECT_JOB(.ranks = 1, .settings = settings,
             .cases = "lists_scale_as_the_model_does lists_clip_as_the_model_does "
                      "lists_norms_have_one_order lists_norms_survive_extremes "
                      "lists_stay_if_the_norm_overflows_its_dtype lists_ignore_the_float_mode "
                      "lists_out_of_order_are_checked_each_time");
}

START_TEST(work_over_a_group) {
  EXPECT_JOB(.ranks = 3, .settings = transport_settings[_i],
             .cases = "lists_clip_over_a_group lists_norms_survive_extremes "
                      "lists_refuse_bad_arguments");
}

START_TEST(must_agree_over_a_group) {
  EXPECT_JOB(.ranks = 3, .cases = disagreements[_i],
             .settings = transport_settings[_i % TRANSPORT_COUNT]);
}

/* The suite "gpu" runs the cases of tests/ranks/gpu/portable_cases.txt. */
START_TEST(work_on_gpus) {
  if (!nccl_backend_type()) {
    note_skipped("this build has no CUDA");
    return;
  }
  EXPECT_JOB(.ranks = 2, .gpus = 2, .settings = "SIMULATED_LATENESS_US=50",
             .cases = "gpu_first_list_call_can_be_captured lists_ignore_the_float_mode "
                      "gpu_a_long_list_takes_few_launches_and_no_wait lists_refuse_bad_arguments "
                      "lists_stay_if_the_norm_overflows_its_dtype lists_calls_must_agree=max_norm");
  static const char *const composites[] = {"C10D_REPRODUCIBLE=1 SIMULATED_LATENESS_US=0",
                                           "C10D_GPU_BACKEND=staged SIMULATED_LATENESS_US=0"};
  for (int i = 0; i < 2; i++)
    EXPECT_JOB(.ranks = 3, .gpus = 3, .settings = composites[i],
               .cases = "lists_clip_over_a_group lists_sharded_norms_have_the_cpus_bits");
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, work_on_gpus);
  tcase_add_loop_test(tests, match_the_model_on_each_instruction_set, ISA_BASELINE, ISA_LIMIT);
  tcase_add_loop_test(tests, work_over_a_group, 0, TRANSPORT_COUNT);
  tcase_add_loop_test(tests, must_agree_over_a_group, 0, 3);
}
