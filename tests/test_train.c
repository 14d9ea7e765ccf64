/* examples/train, as its user runs it. */
#include "base/numbers.h"
#include "support/jobs.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Writes $text: 500 lines such as "the owl sees the hen.", with 16 different ones in a fixed
 * shuffle. */
#define WITH_TEXT                                                                                  \
  "text=$(mktemp); trap 'rm $text' EXIT; awk 'BEGIN { split(\"owl fox cat hen\", noun); x = 1;"    \
  "for (i = 0; i < 500; i++) { x = x * 75 %% 65537;"                                               \
  "print \"the\", noun[x %% 4 + 1], \"sees the\", noun[int(x / 4) %% 4 + 1] \".\" } }' >$text;"
#define SMALL "--width 14 --steps 20 --batch 4 --rate 0.01 --sample 0"
#define SHARD_IF(condition) ((condition) ? "--shard" : "")

enum { MOST_REPORTS = 21 };

struct run {
  size_t reports, weight_count, state_count;
  double losses[MOST_REPORTS], norms[MOST_REPORTS];
  char hash[17];
};

static const char *after(const char *text, const char *label) {
  const char *found = strstr(text, label);
  ck_assert_msg(found, "no \"%s\" in:\n%.3000s", label, shell_output);
  return found + strlen(label);
}

static struct run train(const char *settings, int ranks, const char *options, const char *more) {
  EXPECT_SHELL(0, "on every rank", WITH_TEXT "%s c10d run -n %d train %s %s $text", settings, ranks,
               options, more);
  struct run run = {.weight_count = strtoul(after(shell_output, "model: "), NULL, 10),
                    .state_count = strtoul(after(shell_output, "state for "), NULL, 10)};
  for (const char *at = shell_output; (at = strstr(at, "\nstep ")); at++, run.reports++) {
    ck_assert(run.reports < MOST_REPORTS);
    run.losses[run.reports] = strtod(after(at, "loss "), NULL);
    run.norms[run.reports] = strtod(after(at, "norm "), NULL);
  }
  ck_assert_uint_ge(run.reports, 20);
  snprintf(run.hash, sizeof run.hash, "%s", after(shell_output, "\nweights "));
  return run;
}

/* The text has 15 different characters, and ln 16 nats of news in a line of 22: 0.126 in each. */
START_TEST(the_loss_falls_and_the_sample_is_like_the_text) {
  struct run run = train("", 2, "--width 16 --steps 300 --batch 15 --rate 0.01", SHARD_IF(_i));
  ck_assert_double_eq_tol(run.losses[0], log(15), 0.2);
  ck_assert_double_eq_tol(run.losses[run.reports - 1], 0.126, 0.08);
  ck_assert_msg(strstr(after(shell_output, "on every rank"), " sees the "), "%s", shell_output);
}

/* Three ranks get 2, 1 and 1 samples. Of six, two get none, and the last has some empty shards. */
START_TEST(uneven_batches_track_one_process) {
  int ranks = _i / 2 ? 6 : 3;
  bool sharded = _i % 2;
  struct run one = train("", 1, SMALL, ""), many = train("", ranks, SMALL, SHARD_IF(sharded));
  ck_assert_uint_eq(many.reports, one.reports);
  for (size_t i = 0; i < one.reports; i++) {
    ck_assert_double_eq_tol(many.losses[i], one.losses[i], 1e-3);
    ck_assert_double_eq_tol(many.norms[i], one.norms[i], 1e-3);
  }
  if (sharded)
    ck_assert_double_eq_tol((double)many.state_count / (double)many.weight_count, 1.0 / ranks,
                            0.03);
  else
    ck_assert_uint_eq(many.state_count, many.weight_count);
}

START_TEST(data_and_tensor_parallelism_track_one_process) {
  struct run one = train("", 1, SMALL, "");
  struct run many = train("", _i ? 6 : 4, SMALL " --tensor 2 --bucket 1 --sample 9", SHARD_IF(_i));
  for (size_t i = 0; i < one.reports; i++) {
    ck_assert_double_eq_tol(many.losses[i], one.losses[i], 1e-3);
    ck_assert_double_eq_tol(many.norms[i], one.norms[i], 1e-3);
  }
  ck_assert_uint_lt(many.state_count, many.weight_count);
}

START_TEST(pieces_give_one_hash_on_any_ranks_and_through_a_death) {
  static const char options[] = SMALL " --batch 23 --pieces 5";
  struct run one = train("", 1, options, ""), plain = train("", 1, SMALL, "--batch 23");
  ck_assert_double_eq_tol(one.losses[19], plain.losses[19], 1e-3);
  for (int ranks = 2; ranks <= 6; ranks++)
    ck_assert_str_eq(train(transport_settings[ranks % 2], ranks, options, "").hash, one.hash);
  EXPECT_SHELL(137, one.hash, WITH_TEXT "c10d run -n 4 --keep-going train %s --kill-at 9 $text",
               options);
  ck_assert(strstr(shell_output, "going on after step 8 with 3 ranks"));
}

START_TEST(transports_and_buckets_give_the_same_bits) {
  static const int bucket_kib[] = {0, 1, 1000}; /* seven buckets, three, and one */
  struct run first = {0};
  for (size_t i = 0; i < TRANSPORT_COUNT * LENGTH(bucket_kib); i++) {
    size_t transport = i % TRANSPORT_COUNT;
    char more[64];
    snprintf(more, sizeof more, "--bucket %d %s", bucket_kib[i / TRANSPORT_COUNT], SHARD_IF(_i));
    struct run run = train(transport_settings[transport], 3, SMALL, more);
    ck_assert(strstr(shell_output, strstr(transport_settings[transport], "ucx") ? "over ucx"
                                   : transport                                  ? "over gloo_tcp"
                                                                                : "over shm"));
    if (i == 0)
      first = run;
    ck_assert_str_eq(run.hash, first.hash);
  }
  struct run unclipped = train("", 3, SMALL " --clip inf", SHARD_IF(_i));
  ck_assert_str_ne(unclipped.hash, first.hash);
}

START_TEST(help_and_the_shortest_text) {
  EXPECT_SHELL(0, "Usage: ", "train --help");
  EXPECT_SHELL(0, "\naaaaa\n",
               "printf aaaaaaaaa | c10d run -n 2 train --steps 2 --sample 5 --shard -- /dev/stdin");
}

START_TEST(bad_input_is_explained_once) {
  static const struct {
    int status;
    const char *arguments, *message;
  } cases[] = {
      {2, "", "name a text file"},
      {2, "a b", "not both a and b"},
      {2, "--sped 3 $text", "--sped is no option"},
      {2, "$text --steps", "--steps needs a value"},
      {2, "--batch 0 $text", "--batch is \"0\", but must be a whole number from 1"},
      {2, "--steps 1e3 $text", "--steps is \"1e3\""},
      {2, "--rate nan $text", "--rate is \"nan\", but must be a number above 0"},
      {2, "--pieces 4 --shard $text", "drop --shard and --tensor"},
      {2, "--tensor 3 $text", "--width must be a multiple of --tensor"},
      {1, "--tensor 4 $text", "ranks must be a multiple of --tensor"},
      {1, "/no/such/file", "cannot open /no/such/file: No such file"},
      {1, "/", "cannot read /: Is a directory"},
      {1, "/dev/null", "has 0 bytes, but the model needs at least 9"},
      {1, "/dev/zero", "has a NUL byte"},
      {1, "--rate 1e38 $text", "the gradient is not finite in step 2"},
      {1, "--rate 1e38 --steps 1 $text", "the last step left weights that are not finite"},
  };
  for (size_t i = 0; i < LENGTH(cases); i++) {
    EXPECT_SHELL(cases[i].status, cases[i].message, WITH_TEXT "c10d run -n 2 train %s",
                 cases[i].arguments);
    ck_assert_msg(!strstr(after(shell_output, "train: "), "train: "), "%s", shell_output);
  }
  EXPECT_SHELL(1, "the ranks' weights differ",
               WITH_TEXT "c10d run -n 2 sh -c 'exec train " SMALL " --seed $RANK $0' $text");
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, the_loss_falls_and_the_sample_is_like_the_text, 0, 2);
  tcase_add_loop_test(tests, uneven_batches_track_one_process, 0, 4);
  tcase_add_loop_test(tests, transports_and_buckets_give_the_same_bits, 0, 2);
  tcase_add_loop_test(tests, data_and_tensor_parallelism_track_one_process, 0, 2);
  tcase_add_test(tests, pieces_give_one_hash_on_any_ranks_and_through_a_death);
  tcase_add_test(tests, help_and_the_shortest_text);
  tcase_add_test(tests, bad_input_is_explained_once);
}
