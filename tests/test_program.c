/* The c10d program, and the examples. */
#include "support/jobs.h"

START_TEST(run_gives_each_rank_its_place) {
  EXPECT_SHELL(0, "0/3 0 127.0.0.1 in\n1/3 1 127.0.0.1\n2/3 2 127.0.0.1\n",
               "echo in | c10d run -np 3 sh -c 'echo $RANK/$WORLD_SIZE $LOCAL_RANK $MASTER_ADDR "
               "$(cat)' | sort");
}

START_TEST(run_passes_on_the_first_failure) {
  EXPECT_SHELL(7, "rank 1 exited with status 7",
               "c10d run -n 3 sh -c 'case $RANK in 1) exit 7;; 2) sleep 0.5; exit 9;; esac; "
               "exec sleep 1000'");
  EXPECT_SHELL(128 + 9, "rank 0 was killed by signal 9", "c10d run -n 1 sh -c 'kill -9 $$'");
  EXPECT_SHELL(127, "cannot run /no/such/program", "c10d run -n 2 /no/such/program");
}

START_TEST(run_ends_a_rank_that_ignores_sigterm) {
  EXPECT_SHELL(3, "status 3",
               "c10d run -n 2 sh -c 'trap \"\" TERM; [ $RANK = 0 ] && exit 3; exec sleep 1000'");
}

/* Starts two ranks in the background, each of which adds a line to $up, and waits for both. */
#define START(script)                                                                              \
  "export up=$(mktemp); trap 'rm $up' EXIT; c10d run -n 2 sh -c '" script "' & job=$!;"            \
  "until [ $(wc -l <$up) = 2 ]; do sleep 0.02; done;"

START_TEST(run_passes_on_signals) {
  EXPECT_SHELL(
      5, "got it\ngot it",
      START(
          "trap \"echo got it; sleep 0.3; exit 5\" %s; sleep 1000 & echo >>$up; wait") "kill -%s "
                                                                                       "$job; wait "
                                                                                       "$job",
      _i ? "TERM" : "USR1", _i ? "TERM" : "USR1");
}

START_TEST(a_signal_to_the_process_group_arrives_once) {
  EXPECT_SHELL(
      0, "got 1 1",
      "export up=$(mktemp); trap 'rm $up' EXIT; setsid c10d run -n 2 python3 -c '"
      "import os, signal as s; s.pthread_sigmask(s.SIG_BLOCK, [s.SIGUSR1]);"
      "print(file=open(os.environ[\"up\"], \"a\"), flush=True); s.sigwait([s.SIGUSR1]);"
      "os.write(1, b\" 2\" if s.sigtimedwait([s.SIGUSR1], 0.5) else b\" 1\")' & job=$!;"
      "until [ $(wc -l <$up) = 2 ]; do sleep 0.02; done; printf got; kill -USR1 -$job; wait $job");
}

START_TEST(run_passes_on_a_hang_up) {
  EXPECT_SHELL(0, "status 129",
               "python3 -c 'import os, pty\npid, terminal = pty.fork()\n"
               "if pid == 0: os.execvp(\"c10d\", [\"c10d\", \"run\", \"-n1\", \"sh\", \"-c\", "
               "\"echo; exec sleep 1000\"])\n"
               "os.read(terminal, 1); os.close(terminal)\n"
               "print(\"status\", os.waitpid(pid, 0)[1] >> 8)'");
}

#define AWAIT_NO_SURVIVOR                                                                          \
  "for pid in $(cat $up); do while kill -0 $pid 2>/dev/null; do sleep 0.02; done; done; echo none"

START_TEST(run_leaves_no_process_behind) {
  EXPECT_SHELL(0, "none",
               START("setsid sleep 1000 & echo $! >>$up") "wait $job;" AWAIT_NO_SURVIVOR);
  EXPECT_SHELL(
      0, "none",
      START("setsid sleep 1000 & echo $$ $! >>$up; wait") "kill -9 $job;" AWAIT_NO_SURVIVOR);
}

static const struct {
  const char *arguments, *message;
} misuses[] = {
    {"", "Usage"},
    {"fly", "unknown command \"fly\""},
    {"run true", "-n 4"},
    {"run -n 0 true", "from 1 to"},
    {"run -n", "needs a value"},
    {"run -n 2", "name the program"},
    {"bench --sizes 8,lots", "--sizes"},
    {"bench --dtype float31", "--dtype"},
    {"bench --memory shared", "--memory"},
    {"bench --memory group --cuda", "does not go with"},
    {"bench --fast", "unknown option --fast"},
    {"bench -b 2K -e 1K", "above"},
};

START_TEST(misuse_is_explained) {
  EXPECT_SHELL(2, misuses[_i].message, "c10d %s", misuses[_i].arguments);
}

START_TEST(bench_prints_checked_results) {
  EXPECT_SHELL(0, "busbw", "c10d run -n 3 c10d bench -b 8 -e 1MiB -f 32 -i 3");
  ck_assert_msg(strstr(shell_output, " 262144        65536      float32         SUM"), "%s",
                shell_output);
  EXPECT_SHELL(0, "\"wrong\": 0}",
               "for op in sum avg product min max premul_sum; do for d in bfloat16 int8; do "
               "c10d run -n 3 c10d bench -s 5k -i 1 -o $op -d $d --json || exit; done; done");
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

START_TEST(bench_runs_a_batch_within_a_budget) {
  EXPECT_SHELL(0, "\"calls\": 2000,", "c10d run -n 2 c10d bench -s 8 --budget 100000 --json");
  EXPECT_SHELL(0, "\"calls\": 3,", "c10d run -n 2 c10d bench -s 32M --budget 1 --json");
  EXPECT_SHELL(0, "int8         MAX",
               "printf '%%s\\n' '-s 8' '-s 8 -d int8 -o max' | c10d bench --batch");
  EXPECT_SHELL(2, "does not go with --batch", "echo --cuda | c10d bench --batch");
  EXPECT_SHELL(2, "too many options", "seq -s ' ' 100 | c10d bench --batch");
  EXPECT_SHELL(2, "too long", "seq -s ' ' 2000 | c10d bench --batch");
}

START_TEST(the_comparison_measures_and_redraws) {
#ifdef SANITIZED
  note_skipped("the comparison links MPI programs without the sanitizer's runtime");
#else
  EXPECT_SHELL(0, "Open MPI",
               "cd '" BUILD_DIR "' && compare='python3 -B " SOURCE_DIR "/bench/compare.py' && "
               "$compare --build . --peers 'Open MPI' --rounds 1 --budget 1 --sizes 8,1K "
               "--collectives gather --save trial.json >trial.md && "
               "$compare --load trial.json --chart trial.svg | diff - trial.md && "
               "grep -q '<polyline' trial.svg && test $(grep -c '^## ' trial.md) = 9 && "
               "grep '^| 1 KiB' trial.md");
#endif
}

START_TEST(info_shows_settings_and_the_table) {
  EXPECT_SHELL(0, "C10D_TIMEOUT=90s\nC10D_TRANSPORT=tcp",
               "C10D_TIMEOUT=1.5m C10D_TRANSPORT=TCP c10d info");
#ifdef __aarch64__
  EXPECT_SHELL(0, "baseline, neon (using neon)\nCUDA:", "C10D_ISA=baseline c10d info");
#else
  EXPECT_SHELL(0, "(using baseline)\nCUDA:", "C10D_ISA=baseline c10d info");
#endif
  ck_assert(strstr(shell_output, "\nallreduce        native     composite"));
  ck_assert(strstr(shell_output, "\nallreduce_many   composite  composite"));
  EXPECT_SHELL(1, "C10D_ISA is \"mmx\"", "C10D_ISA=mmx c10d info");
}

START_TEST(examples_print_what_they_should) {
  EXPECT_SHELL(0, "rank 3: 4 ranks, whose numbers add up to 6", "c10d run -n 4 first_allreduce");
  EXPECT_SHELL(0, "the mean of 100 samples is (2, 100)", "c10d run -n 4 weighted_mean");
  EXPECT_SHELL(0, "rank 2: premul_sum(0.25) gives 2.5", "c10d run -n 4 serialized_op");
  EXPECT_SHELL(128 + 9, "rank 3, now rank 2, finished with 3 ranks",
               "c10d run -n 4 --keep-going survivors");
  EXPECT_SHELL(0, "rank 1: max gives 4", "c10d run -n 4 serialized_op ReduceOp.MAX");
}

START_TEST(the_readme_shows_the_first_example) {
  EXPECT_SHELL(0, "",
               "cd '" SOURCE_DIR "' && awk '/^```$/ { on = 0 } on; /^```c$/ && !seen++ { on = 1 }' "
               "README.md | diff - examples/first_allreduce.c");
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, run_gives_each_rank_its_place);
  tcase_add_test(tests, run_passes_on_the_first_failure);
  tcase_add_test(tests, run_ends_a_rank_that_ignores_sigterm);
  tcase_add_loop_test(tests, run_passes_on_signals, 0, 2);
  tcase_add_test(tests, a_signal_to_the_process_group_arrives_once);
  tcase_add_test(tests, run_passes_on_a_hang_up);
  tcase_add_test(tests, run_leaves_no_process_behind);
  tcase_add_loop_test(tests, misuse_is_explained, 0, sizeof misuses / sizeof *misuses);
  tcase_add_test(tests, bench_prints_checked_results);
  tcase_add_test(tests, bench_covers_every_collective);
  tcase_add_test(tests, bench_takes_group_memory_and_work);
  tcase_add_test(tests, bench_runs_a_batch_within_a_budget);
  tcase_add_test(tests, the_comparison_measures_and_redraws);
  tcase_add_test(tests, info_shows_settings_and_the_table);
  tcase_add_test(tests, examples_print_what_they_should);
  tcase_add_test(tests, the_readme_shows_the_first_example);
}
