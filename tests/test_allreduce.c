#include "support/jobs.h"

#include "base/numbers.h"
#include "kernels/fold.h"

#include <stdio.h>
#include <unistd.h>

enum { MOST_RANKS = FULL_OR_SANITIZED(9, 5) };

START_TEST(matches_the_model_at_each_group_size) {
  EXPECT_JOB(.ranks = _i / TRANSPORT_COUNT + 1,
             .cases = "allreduce_every_dtype_and_op allreduce_many_sizes allreduce_tensor_factors",
             .settings = transport_settings[_i % TRANSPORT_COUNT]);
}

static const char *const algorithms[] = {
    "C10D_ALGORITHM=shm_whole", "C10D_ALGORITHM=shm_sliced",
    "C10D_ALGORITHM=doubling",  "C10D_ALGORITHM=doubling C10D_TRANSPORT=tcp",
    "C10D_ALGORITHM=sliced",    "C10D_ALGORITHM=sliced C10D_TRANSPORT=tcp",
    "C10D_ALGORITHM=halving",   "C10D_ALGORITHM=halving C10D_TRANSPORT=tcp",
};

START_TEST(each_algorithm_gives_the_same_bits) {
  EXPECT_JOB(.ranks = 3, .cases = "allreduce_every_dtype_and_op", .settings = algorithms[_i]);
  for (int ranks = 2 + _i % 2; ranks <= MOST_RANKS; ranks += 2)
    EXPECT_JOB(.ranks = ranks, .cases = "allreduce_many_sizes", .settings = algorithms[_i]);
}

START_TEST(each_instruction_set_gives_the_same_bits) {
  const struct cpu_kernels *kernels;
  if (cpu_kernels_choose(_i, &kernels) != C10D_OK) {
    note_skipped(c10d_last_error());
    return;
  }
  char settings[32];
  snprintf(settings, sizeof settings, "C10D_ISA=%s", isa_name(_i));
  EXPECT_JOB(.ranks = 1, .cases = "allreduce_every_dtype_and_op", .settings = settings);
  EXPECT_JOB(.ranks = 2, .cases = "allreduce_every_dtype_and_op allreduce_every_small_float",
             .settings = settings);
  EXPECT_JOB(.ranks = 7, .cases = "allreduce_every_dtype_and_op", .settings = settings);
}

/* Also holds for the instruction sets that this machine cannot run. */
START_TEST(no_kernel_fuses_a_multiply_and_an_add) {
  EXPECT_SHELL(
      0, "multiplies: yes, fused: no",
      "objdump -d --no-show-raw-insn '" BUILD_DIR "/lib/libc10d.so' | awk '"
      "$2 ~ /^v?mul[ps]s$|^fmul$/ { plain = 1 } $2 ~ /^v?fn?m(add|sub)|^fml[as]$/ { fused = 1 }"
      "END { printf \"multiplies: %%s, fused: %%s\", plain ? \"yes\" : \"no\", "
      "fused ? \"yes\" : \"no\" }'");
}

START_TEST(each_kernel_has_vector_loops) {
#if defined(SANITIZED) || defined(__clang__) || !defined(NDEBUG)
  note_skipped("the list of scalar loops is for gcc's release build");
#else
  EXPECT_SHELL(0, "vector loops",
               "python3 '" SOURCE_DIR "/tests/vector_loops.py' objdump '" BUILD_DIR
               "'/src/CMakeFiles/c10d_kernels_*/kernels/cpu_kernels.c.o");
#endif
}

START_TEST(gets_right_what_others_get_wrong) {
  EXPECT_JOB(.ranks = _i / TRANSPORT_COUNT + 1, .cases = "values_that_others_get_wrong",
             .settings = transport_settings[_i % TRANSPORT_COUNT]);
}

START_TEST(ignores_the_float_mode) {
  EXPECT_JOB(.ranks = 3, .cases = "allreduce_ignores_the_float_mode",
             .settings = transport_settings[_i]);
}

START_TEST(refuses_bad_arguments) {
  EXPECT_JOB(.ranks = 2, .cases = "allreduce_refuses_bad_arguments",
             .settings = transport_settings[_i]);
}

START_TEST(serves_a_larger_group) {
  EXPECT_JOB(.ranks = _i ? 35 : 21, .cases = "allreduce_many_sizes",
             .settings = transport_settings[_i]);
}

static bool has_free_memory(long gibibytes) {
  return shell("awk '/MemAvailable/ { exit $2 < %ld }' /proc/meminfo", gibibytes << 20) == 0;
}

START_TEST(large_tensors_need_little_other_memory) {
#ifdef SANITIZED
  note_skipped("a sanitizer's shadow memory hides the library's own");
  return;
#endif
  EXPECT_JOB(.ranks = 5, .cases = "allreduce_large_in_bounded_memory=128",
             .settings = transport_settings[_i]);
  if (has_free_memory(12))
    EXPECT_JOB(.ranks = 2, .cases = "allreduce_large_in_bounded_memory=4100",
               .settings = transport_settings[_i]);
  else
    note_skipped("tensors beyond 2^32 bytes need 12 GiB of free memory");
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, matches_the_model_at_each_group_size, 0, MOST_RANKS * TRANSPORT_COUNT);
  tcase_add_loop_test(tests, each_algorithm_gives_the_same_bits, 0, LENGTH(algorithms));
  tcase_add_loop_test(tests, each_instruction_set_gives_the_same_bits, ISA_BASELINE, ISA_LIMIT);
  tcase_add_test(tests, no_kernel_fuses_a_multiply_and_an_add);
  tcase_add_test(tests, each_kernel_has_vector_loops);
  tcase_add_loop_test(tests, gets_right_what_others_get_wrong, 0, 4 * TRANSPORT_COUNT);
  tcase_add_loop_test(tests, ignores_the_float_mode, 0, TRANSPORT_COUNT);
  tcase_add_loop_test(tests, refuses_bad_arguments, 0, TRANSPORT_COUNT);
  tcase_add_loop_test(tests, serves_a_larger_group, 0, TRANSPORT_COUNT);
  tcase_add_loop_test(tests, large_tensors_need_little_other_memory, 0, TRANSPORT_COUNT);
}
