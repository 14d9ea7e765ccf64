#include "support/jobs.h"

#include "kernels/fold.h"

#include <stdio.h>

static const char *const disagreements[] = {"lists_calls_must_agree=kind",
                                            "lists_calls_must_agree=max_norm",
                                            "lists_calls_must_agree=collective"};

START_TEST(match_the_model_on_each_instruction_set) {
  const struct cpu_kernels *kernels;
  if (cpu_kernels_choose(_i, &kernels) != C10D_OK) {
    note_skipped("this CPU lacks one of the instruction sets");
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

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, match_the_model_on_each_instruction_set, ISA_BASELINE, ISA_AVX512 + 1);
  tcase_add_loop_test(tests, work_over_a_group, 0, TRANSPORT_COUNT);
  tcase_add_loop_test(tests, must_agree_over_a_group, 0, 3);
}
