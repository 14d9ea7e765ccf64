/* Trace files, and `c10d trace`. */
#include "support/expect.h"
#include "support/jobs.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define IN_TEMPORARY_FOLDER "top=$(mktemp -d); trap 'rm -r $top' EXIT; cd $top;"
#define TRACED IN_TEMPORARY_FOLDER "export C10D_TRACE='new/my traces';"
#define EXPLAIN "; c10d trace \"$C10D_TRACE\""
#define SAMPLES IN_TEMPORARY_FOLDER "cp '" SOURCE_DIR "'/tests/samples/traces_v1/* .;"

static void expect_line(const char *text) {
  ck_assert_msg(strstr(shell_output, text), "expected \"%s\" in:\n%.3000s", text, shell_output);
}

START_TEST(shows_where_ranks_diverged) {
  EXPECT_SHELL(0, "diverged at call 1 (allreduce), in the op:",
               TRACED "c10d run -n 7 ranks the_minority_is_named_whoever_it_is" EXPLAIN);
  expect_line(
      "    MIN on rank 0 and rank 5\n    SUM on rank 1, rank 2, rank 3, rank 4 and rank 6\n");
}

START_TEST(shows_the_arguments_of_a_clip) {
  EXPECT_SHELL(0, "(sharded_clip), in the max_norm:\n    0 on rank 0\n    0.25 on rank 1\n",
               TRACED "c10d run -n 2 ranks lists_calls_must_agree=max_norm" EXPLAIN
                      "; cat new/*/timeline.json");
  expect_line("\"max_norm\":\"0.25\"");
  EXPECT_SHELL(0, "in the kind of norm:\n    C10D_NORM_2 on rank 0\n    C10D_NORM_MAX on rank 1\n",
               TRACED "c10d run -n 2 ranks lists_calls_must_agree=kind" EXPLAIN);
}

START_TEST(shows_who_never_came) {
  EXPECT_SHELL(0, "rank 2 never reached call 3 (barrier); its last was call 2",
               TRACED "c10d run -n 3 ranks skips_a_call=2" EXPLAIN);
}

START_TEST(shows_who_was_slowest) {
  EXPECT_SHELL(0, "The slowest was rank 1 (pid",
               TRACED "c10d run -n 3 ranks is_only_slow=1" EXPLAIN);
  expect_line("No rank recorded a failure");
}

START_TEST(shows_only_the_messages_of_the_program) {
  EXPECT_SHELL(
      0, "0 messages",
      TRACED
      "c10d run -n 4 ranks members_alone_make_a_group;"
      "echo $(cat new/*/*.trace | grep -c ' [0-9]* uint8 - [0-9] cpu [0-9]\\{5\\}') messages");
}

/* These ranks exit without destroying the group, after more calls than the ring holds. */
START_TEST(is_written_on_failure) {
  EXPECT_SHELL(0, "No trace from rank 1.",
               TRACED "c10d run -n 3 --keep-going ranks killed_in_a_transfer=1" EXPLAIN);
  expect_line("It failed with C10D_E_PEER rank 1 (pid");
  EXPECT_SHELL(0, "256",
               TRACED "c10d run -n 2 ranks thousands_of_works_end_in_order; cat "
                      "new/*/*rank-0.trace | grep -c ^call");
}

START_TEST(stored_version_1_traces_open) {
  EXPECT_SHELL(0, "200 on rank 2",
               SAMPLES "c10d trace . && python3 -c 'import json;"
                       "events = json.load(open(\"timeline.json\"))[\"traceEvents\"];"
                       "print(*(sum(e[\"ph\"] == p for e in events) for p in \"Xbe\"), \"events;\","
                       "max(e.get(\"dur\", 0) for e in events))'");
  expect_line("diverged at call 3 (allreduce), in the count");
  expect_line("rank 0 did not finish a recv of 4 int32, with any rank and tag 9");
  expect_line(
      "The slowest was rank 1 (pid 4712 on node-a): last to arrive in 2 of 3 calls, by 40.000 ms");
  expect_line("9 3 3 events; 30100\n");
}

START_TEST(copes_with_a_file_cut_off_anywhere) {
  EXPECT_SHELL(
      0, "The trace of rank 0 is cut off",
      SAMPLES
      "file=$(ls *rank-0.trace); mv $file whole; for n in $(seq 0 7 $(($(wc -c <whole) - 1))); do "
      "head -c $n whole >$file; c10d trace . >out 2>&1 || exit; done; cat out");
}

START_TEST(odd_text_stays_text) {
  EXPECT_SHELL(
      0, "on a\"b\\c?[2J\xc3\xa9?)",
      SAMPLES
      "sed -i 's/node-a/a\"b\\\\c\\x1b[2J\\xc3\\xa9\\xff/' *.trace; c10d trace -o t.json . >out &&"
      "python3 -c 'import json, sys; sys.stdout.buffer.write(\" \".join(e[\"args\"].get(\"name\", "
      "\"\") "
      "for e in json.load(open(\"t.json\", \"rb\"))[\"traceEvents\"]).encode())'");
}

START_TEST(says_what_is_wrong_with_a_folder) {
  EXPECT_SHELL(1, "cannot read /no/such", "c10d trace /no/such");
  EXPECT_SHELL(1, "later release", IN_TEMPORARY_FOLDER "echo c10d-trace 2 >a.trace; c10d trace .");
  EXPECT_SHELL(1, "C10D_TRACE is \"/dev/null/x\"", "C10D_TRACE=/dev/null/x first_allreduce");
  EXPECT_SHELL(1, "as a folder: Not a directory",
               IN_TEMPORARY_FOLDER "touch x; chmod +x x; C10D_TRACE=x first_allreduce");
  EXPECT_SHELL(1, "has no usable trace", IN_TEMPORARY_FOLDER "c10d trace .");
  EXPECT_SHELL(0, "skipped ./a.trace: it is not a file", SAMPLES "mkfifo a.trace; c10d trace .");
  EXPECT_SHELL(0, "skipped ./a?.trace: No such file",
               SAMPLES "ln -s nowhere \"$(printf 'a\\033.trace')\"; c10d trace .");
  EXPECT_SHELL(1, "cannot write no/t: No such file", SAMPLES "c10d trace . -o no/t");
  EXPECT_SHELL(1, "cannot write /dev/full: No space", SAMPLES "c10d trace --output=/dev/full -- .");
  EXPECT_SHELL(1, "cannot write to the standard output", SAMPLES "c10d trace -q . >/dev/full");
}

/* Defines `save RANK SIZE`, which makes a trace of the lines in its input. */
#define WITH_SAVE                                                                                  \
  IN_TEMPORARY_FOLDER                                                                              \
  "save() { { printf 'c10d-trace 1\\ngroup g\\nrank %%s %%s\\n' $*;"                               \
  "echo process 1 h; cat; echo end; } >$1.trace; };"                                               \
  "calls() { printf 'call %%s allreduce %%s int8 SUM - cpu - 1 2 C10D_OK\\n' $*; };"

/* Rank 1 has no call 2, and rank 3 differs earlier than rank 2 does. */
START_TEST(finds_the_first_dispute_past_a_gap) {
  EXPECT_SHELL(0,
               "call 2 (allreduce), in the count:\n    8 on rank 0 and rank 2\n    9 on rank 3\n",
               WITH_SAVE "calls 2 8 3 8 | save 0 4; calls 3 8 | save 1 4; calls 2 8 3 7 | save 2 4;"
                         "calls 2 9 3 8 | save 3 4; c10d trace .");
}

START_TEST(shows_a_rank_that_made_no_collective_call) {
  EXPECT_SHELL(0, "rank 1 never reached call 256 (allreduce); it made no collective call",
               WITH_SAVE
               "calls $(seq -f '%%g 8' 256) | save 0 2;"
               "echo message 1 exchange 3 - - - cpu - 1 0 running | save 1 2; c10d trace .");
  expect_line("rank 1 did not finish an exchange of 3 tensors");
}

/* It waits to open the timeline until that has a reader. */
START_TEST(a_long_run_shows_progress) {
  EXPECT_SHELL(0, "c10d trace: writing the timeline: 0%\n",
               SAMPLES
               "mkfifo late; c10d trace -o late . | { read first; sleep 2.1; cat late - >all; }");
}

static void keep_warning(const char *message, void *kept) {
  snprintf(kept, sizeof shell_output, "%s", message);
}

START_TEST(a_trace_that_cannot_be_written_is_a_warning) {
  char folder[] = "/tmp/c10d-trace-XXXXXX";
  c10d_group *group;
  ck_assert(mkdtemp(folder) && setenv("C10D_TRACE", folder, 1) == 0);
  ASSERT_OK(c10d_group_create(NULL, &group));
  ck_assert(rmdir(folder) == 0);
  c10d_log_set_callback(keep_warning, shell_output);
  ASSERT_OK(c10d_group_destroy(group));
  expect_line("cannot write the trace");
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, a_trace_that_cannot_be_written_is_a_warning);
  tcase_add_test(tests, shows_where_ranks_diverged);
  tcase_add_test(tests, shows_the_arguments_of_a_clip);
  tcase_add_test(tests, shows_who_never_came);
  tcase_add_test(tests, shows_who_was_slowest);
  tcase_add_test(tests, shows_only_the_messages_of_the_program);
  tcase_add_test(tests, is_written_on_failure);
  tcase_add_test(tests, stored_version_1_traces_open);
  tcase_add_test(tests, copes_with_a_file_cut_off_anywhere);
  tcase_add_test(tests, odd_text_stays_text);
  tcase_add_test(tests, says_what_is_wrong_with_a_folder);
  tcase_add_test(tests, finds_the_first_dispute_past_a_gap);
  tcase_add_test(tests, shows_a_rank_that_made_no_collective_call);
  tcase_add_test(tests, a_long_run_shows_progress);
}
