/* `c10d bench`, and the comparison that is built on it. */
#include "support/jobs.h"

#include "base/numbers.h"
#include "bench/bench.h"
#include "json.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

START_TEST(bench_prints_checked_results) {
  EXPECT_SHELL(0, "busbw", "c10d run -n 3 c10d bench -b 8 -e 1MiB -f 32 -i 3");
  ck_assert_msg(strstr(shell_output, " 262144        65536      float32         SUM"), "%s",
                shell_output);
  EXPECT_SHELL(0, "\"wrong\":0}",
               "for op in sum avg product min max premul_sum; do for d in bfloat16 int8; do "
               "c10d run -n 3 c10d bench -s 5k -i 1 -o $op -d $d --json || exit; done; done");
  EXPECT_SHELL(0, "complex128",
               "for d in bool float8_e4m3 float8_e5m2 float16 float64 complex64 complex128; do "
               "echo -s 5k -i 1 -d $d; done | c10d bench --batch");
  EXPECT_SHELL(1, "RANK", "RANK=x WORLD_SIZE=2 c10d bench");
  EXPECT_SHELL(1, "BXOR cannot reduce float32", "c10d bench -o bxor");
}

START_TEST(bench_covers_every_collective) {
  EXPECT_SHELL(
      0, "alltoall, 3 ranks",
      "for c in reduce reduce_scatter broadcast allgather gather scatter alltoall barrier "
      "allreduce_many "
      "reduce_scatter_uneven allgather_uneven gather_uneven scatter_uneven alltoall_uneven; do "
      "c10d run -n 3 c10d bench -s 8,300k -i 1 -c $c || exit; done");
}

START_TEST(bench_takes_group_memory_and_work) {
  EXPECT_SHELL(0, "barrier, 3 ranks",
               "for c in allreduce allgather barrier; do for how in '--memory group' --work; do "
               "c10d run -n 3 c10d bench -s 8,300k -i 1 -c $c $how || exit; done; done");
}

START_TEST(bench_runs_on_simulated_gpus) {
  if (shell("c10d info | grep -q ' staged$'") != 0) {
    note_skipped("this build has no CUDA");
    return;
  }
  EXPECT_SHELL(0, "\"backend\":\"nccl\",\"device\":\"cuda\"",
               "for how in '-o avg' '-c allgather --work' '-c allreduce_many'; do '" SOURCE_DIR
               "/scripts/simulate-gpus' 3 c10d run -n 3 c10d bench --cuda -s 8,5k -i 1 --json $how "
               "|| exit; done");
}

START_TEST(bench_runs_a_batch_within_a_budget) {
  EXPECT_SHELL(0, "\"calls\":2000,", "c10d run -n 2 c10d bench -s 8 --budget 100000 --json");
  EXPECT_SHELL(0, "\"calls\":3,", "c10d run -n 2 c10d bench -s 32M --budget 1 --json");
  EXPECT_SHELL(0, "int8         MAX",
               "printf '%%s\\n' '-s 8' '' '-s 8 -d int8 -o max' | c10d bench --batch");
  ck_assert_msg(!strstr(shell_output, "67108864"), "the blank line was run:\n%s", shell_output);
  EXPECT_SHELL(1, "cannot read the standard input", "c10d bench --batch <&-");
  EXPECT_SHELL(2, "--cuda cannot be in a line", "echo --cuda | c10d bench --batch");
  EXPECT_SHELL(2, "too many options", "seq -s ' ' 100 | c10d bench --batch");
  EXPECT_SHELL(2, "too long", "seq -s ' ' 2000 | c10d bench --batch");
}

START_TEST(the_comparison_measures_and_redraws) {
#ifdef INSTRUMENTED
  note_skipped("the comparison links MPI programs without this build's runtime");
#else
  EXPECT_SHELL(0, "Open MPI",
               "cd '" BUILD_DIR "' && compare='python3 -B " SOURCE_DIR "/bench/compare.py' && "
               "$compare --build . --peers 'Open MPI' --rounds 1 --budget 1 --sizes 8,1K "
               "--collectives gather --save trial.json >trial.md && "
               "$compare --load trial.json --chart trial.svg | diff - trial.md && "
               "grep -q '<polyline' trial.svg && test $(grep -c '^## ' trial.md) = 15 && "
               "grep '^| 1 KiB' trial.md");
#endif
}

START_TEST(bench_times_messages) {
  EXPECT_SHELL(0, "busbw",
               "for pattern in swap ping_pong; do for way in '' --listen --work; do "
               "c10d run -n 3 c10d bench -c $pattern $way -s 8,100K -i 3 || exit; done; done");
}

START_TEST(sizes_are_read_as_people_type_them) {
  static const struct {
    const char *text;
    size_t bytes;
  } sizes[] = {{"0", 0},
               {"12B", 12},
               {"1KiB", 1024},
               {" 2 kb ", 2048},
               {"64M", 64 * MIB},
               {"64Mi", 64 * MIB},
               {"1.5G", 1536 * MIB},
               {".25k", 256},
               {"0.1K", 102},
               {"256T", 256 * MIB * MIB},
               {"0.99999999999999999999999999M", MIB - 1}};
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    size_t bytes;
    ck_assert_msg(parse_size(sizes[i].text, &bytes), "%s", c10d_last_error());
    ck_assert_uint_eq(bytes, sizes[i].bytes);
  }
}

START_TEST(other_sizes_are_refused_with_the_cause) {
  static const char *const refusals[][2] = {
      {"", "not a size"},         {"K", "not a size"},
      {".K", "not a size"},       {"-1", "not a size"},
      {"1e3", "not a size"},      {"0x10", "not a size"},
      {"1iB", "not a size"},      {"1KK", "not a size"},
      {"1.2.3M", "not a size"},   {"1 2", "not a size"},
      {"1.5", "needs a unit"},    {"256.1T", "too large"},
      {"16777216T", "too large"}, {"18446744073709551616", "too large"}};
  for (size_t i = 0; i < LENGTH(refusals); i++) {
    size_t bytes;
    ck_assert_msg(!parse_size(refusals[i][0], &bytes), "\"%s\" was taken", refusals[i][0]);
    ck_assert_msg(strstr(c10d_last_error(), refusals[i][1]), "%s", c10d_last_error());
  }
}

START_TEST(json_has_the_documented_keys) {
  EXPECT_SHELL(
      0,
      "allgather 3 shm cpu own False float32 None 12 3 2 0\n"
      "allgather 3 shm cpu own False float32 None 1536 384 2 0\n",
      "c10d run -n 3 c10d bench -c allgather -s 1,1.5K -i2 --json | python3 -c '"
      "import json, sys\npage = open(\"" SOURCE_DIR "/docs/program.md\").read()\n"
      "for row in map(json.loads, sys.stdin):\n"
      "  assert all(f\"`{key}`\" in page for key in row), row\n"
      "  assert abs(row.pop(\"busbw\") / row[\"algbw\"] - 2 / 3) < 1e-9\n"
      "  assert round(row.pop(\"algbw\") * row.pop(\"microseconds\") * 1000) == row[\"bytes\"]\n"
      "  assert row.pop(\"peak_bytes\") > 0\n"
      "  print(*row.values())'");
  EXPECT_SHELL(0, "\"dtype\":null,\"op\":null,\"bytes\":0,", "c10d bench -c barrier -i 1 --json");
}

START_TEST(json_is_valid_whatever_the_values) {
  char text[200] = "";
  struct json json = {.file = fmemopen(text, sizeof text, "w")};
  json_begin_object(&json, NULL);
  json_begin_array(&json, "\"");
  json_number(&json, NULL, NAN);
  json_number(&json, NULL, -INFINITY);
  json_number(&json, NULL, 1e300);
  json_end_array(&json);
  /* After the two good characters: an overlong one, a surrogate, and one that is cut off. */
  json_string(&json, "text", "\\\n\x7f\xc3\xa9\xf0\x9f\x98\x80 \xc0\x80 \xed\xa0\x80 \xe2\x82");
  json_end_object(&json);
  fclose(json.file);
  ck_assert_str_eq(text, "{\"\\\"\":[null,null,1e+300],"
                         "\"text\":\"\\\\\\u000a\\u007f\xc3\xa9\xf0\x9f\x98\x80 ?? ??? ??\"}\n");
}

static bool succeed(void) {
  return true;
}

static bool keep_values(double *values, int count) {
  (void)values, (void)count;
  return true;
}

static bool do_nothing(const struct trial *trial) {
  (void)trial;
  return true;
}

static bool spoil_an_element(const struct trial *trial) {
  ((float *)trial->out.data)[trial->out.count - 1] = -1;
  return true;
}

START_TEST(a_wrong_result_is_a_failure) {
  struct contender spoiler = {.name = "spoiler",
                              .size = 1,
                              .barrier = succeed,
                              .maximum = keep_values,
                              .prepare = do_nothing,
                              .call = spoil_an_element};
  struct bench_options options;
  ck_assert_int_eq(bench_parse("bench", 4, (char *[]){"", "-s4K", "-i1", "--json", NULL}, &options),
                   USAGE_GO_ON);
  FILE *output = tmpfile();
  dup2(fileno(output), STDOUT_FILENO);
  dup2(fileno(output), STDERR_FILENO);
  ck_assert_int_eq(bench_run(&spoiler, &options), EXIT_FAILURE);
  char text[1000] = "";
  ck_assert_int_gt(pread(fileno(output), text, sizeof text - 1, 0), 0);
  fclose(output);
  /* The first call and the last are checked. */
  ck_assert_msg(strstr(text, "\"wrong\":2}\nbench: some results were wrong"), "%s", text);
}

/* The second size would fail in another way. */
START_TEST(all_ranks_stop_when_the_output_is_lost) {
  EXPECT_SHELL(1,
               "c10d bench: cannot write to the standard output: No space left on device\nc10d run",
               "c10d run -n 2 c10d bench -q -s 8,1T -i 100 >/dev/full");
  ck_assert_msg(!strstr(shell_output, "memory") && !strstr(shell_output, "has left"), "%s",
                shell_output);
}

START_TEST(a_size_beyond_memory_is_a_failure) {
#ifdef SANITIZED
  note_skipped("a sanitizer ends the program at so large an allocation");
#else
  EXPECT_SHELL(1, "out of memory for 281474976710656 bytes", "c10d bench -s 256T");
#endif
}

START_TEST(a_long_run_shows_progress) {
  if (sysconf(_SC_PAGESIZE) > 4096)
    note_skipped("with larger pages no pipe is small enough to hold a run up");
  else
    EXPECT_SHELL(0, "all as expected", "python3 -B '" SOURCE_DIR "/tests/progress.py'");
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, bench_prints_checked_results);
  tcase_add_test(tests, bench_covers_every_collective);
  tcase_add_test(tests, bench_times_messages);
  tcase_add_test(tests, bench_takes_group_memory_and_work);
  tcase_add_test(tests, bench_runs_on_simulated_gpus);
  tcase_add_test(tests, bench_runs_a_batch_within_a_budget);
  tcase_add_test(tests, the_comparison_measures_and_redraws);
  tcase_add_test(tests, sizes_are_read_as_people_type_them);
  tcase_add_test(tests, other_sizes_are_refused_with_the_cause);
  tcase_add_test(tests, json_has_the_documented_keys);
  tcase_add_test(tests, json_is_valid_whatever_the_values);
  tcase_add_test(tests, a_wrong_result_is_a_failure);
  tcase_add_test(tests, all_ranks_stop_when_the_output_is_lost);
  tcase_add_test(tests, a_size_beyond_memory_is_a_failure);
  tcase_add_test(tests, a_long_run_shows_progress);
}
