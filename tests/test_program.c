/* The c10d program's command line, `run` and `info`, and the examples. */
#include "support/jobs.h"

#include "base/numbers.h"

#include <c10d/version.h>

#include <stdio.h>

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
  EXPECT_SHELL(127, "write ./README.md", "cd '" SOURCE_DIR "'; c10d run -n 2 README.md");
  EXPECT_SHELL(126, "cannot run /dev/null: Permission denied", "c10d run -n 2 /dev/null");
}

START_TEST(run_says_why_it_cannot_start) {
#ifdef SANITIZED
  note_skipped("a sanitizer needs descriptors of its own");
#else
  /* The closed standard input is the last free descriptor, which serves to load the libraries. */
  EXPECT_SHELL(126, "cannot start the job: Too many open files",
               "prlimit --nofile=3 c10d run -n 1 true <&-");
#endif
}

START_TEST(run_leaves_the_program_its_own_flags) {
  EXPECT_SHELL(0, "--help -n 3 --\n",
               "c10d run --ranks=1 -- printf '%%s %%s %%s %%s\\n' --help -n 3 --");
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

/* The rank fails once `true` has gone, so the launcher's report meets a broken pipe. */
START_TEST(run_cleans_up_when_nobody_reads_its_errors) {
  EXPECT_SHELL(0, "status 3\nnone",
               "export up=$(mktemp); trap 'rm $up' EXIT; exec 3>&1; { c10d run -n 1 sh -c '"
               "sleep 1000 & echo $! >$up; while (echo); do sleep 0.02; done; exit 3' 2>&1;"
               "echo status $? >&3; } | true;" AWAIT_NO_SURVIVOR);
}

static const struct {
  const char *arguments, *message;
} misuses[] = {
    {"", "Usage"},
    {"fly", "unknown command \"fly\""},
    {"help fly", "unknown command \"fly\""},
    {"-V", "unknown option \"-V\""},
    {"run true -n 2", "before the program, as in -n 4"},
    {"run -n 0 true", "--ranks: \"0\" is not a whole number from 1 to"},
    {"run -np 4294967297 true", "-np: \"4294967297\" is not"},
    {"run -n", "-n needs a value"},
    {"run -n 2", "name the program"},
    {"run --keep -n 2 true", "unknown option --keep"},
    {"info all", "unexpected \"all\""},
    {"info --json=yes", "--json takes no value"},
    {"trace", "name the folder"},
    {"trace a b", "unexpected \"b\""},
    {"bench --sizes 8,lots,16", "--sizes: \"lots\" is not a size"},
    {"bench --sizes 8,", "--sizes: \"\" is not a size"},
    {"bench --sizes $(seq -s, 65)", "more than 64 sizes"},
    {"bench -e 300T", "--max-bytes: \"300T\" is too large"},
    {"bench -b 0", "cannot grow from 0"},
    {"bench -f 1", "cannot grow by a factor of 1"},
    {"bench -b 2K -e 1K", "--min-bytes (2048) is above --max-bytes (1024)"},
    {"bench -s 8 -e 1K", "--sizes does not go with --max-bytes"},
    {"bench -i 1 --budget 1", "--iterations does not go with --budget"},
    {"bench -c sort", "\"sort\" is not one of: allreduce, reduce,"},
    {"bench -c reduce_uneven", "reduce has no uneven form"},
    {"bench -c gather_many", "only allreduce takes a list"},
    {"bench --dtype float31", "--dtype: \"float31\" is not one of: bool,"},
    {"bench --op mean", "--op: \"mean\" is not one of: SUM,"},
    {"bench --memory shared", "not one of: own, group"},
    {"bench --memory group --cuda", "does not go with"},
    {"bench --batch --json", "--json does not go with --batch"},
    {"bench -quick", "unknown option -quick"},
    {"bench \"$(printf -- '--\\033[2J')\"", "unknown option --?[2J"},
};

START_TEST(misuse_is_explained) {
  EXPECT_SHELL(2, misuses[_i].message, "c10d %s >/dev/null", misuses[_i].arguments);
}

static const char *const commands[] = {"", "run", "info", "bench", "trace"};

/* Also that it fits a terminal, and that the manual has each flag. */
START_TEST(help_goes_to_the_standard_output) {
  EXPECT_SHELL(0, "Usage: c10d ",
               "set -e; c='%s'; exec 2>/dev/null; text=$(c10d $c --help);"
               "[ \"$text\" = \"$(c10d $c -h)\" ]; [ \"$text\" = \"$(c10d help $c)\" ];"
               "[ $(echo \"$text\" | wc -L) -le 80 ];"
               "for flag in $(echo \"$text\" | grep -o -- '--[a-z-]*'); do "
               "grep -qw -- $flag '" SOURCE_DIR "/docs/program.md'; done; echo \"$text\"",
               commands[_i]);
  ck_assert_int_eq(shell("c10d %s --version 2>/dev/null", commands[_i]), 0);
  char version[64];
  snprintf(version, sizeof version, "c10d %s\n", c10d_version());
  ck_assert_str_eq(shell_output, version);
}

START_TEST(lost_output_is_a_failure) {
  static const char *const writers[] = {"--help", "--version",   "run --help",
                                        "info",   "info --json", "bench -s 8 -i 1 --json"};
  for (size_t i = 0; i < LENGTH(writers); i++) {
    EXPECT_SHELL(1, "standard output: No space left", "c10d %s >/dev/full", writers[i]);
    EXPECT_SHELL(1, "standard output: Bad file descriptor", "c10d %s >&-", writers[i]);
  }
  EXPECT_SHELL(0, "", "c10d run -n 2 true <&- >&-");
  EXPECT_SHELL(1, "train: cannot write to the standard output", "train --help >/dev/full");
}

START_TEST(info_shows_settings_and_the_table) {
  EXPECT_SHELL(0, "C10D_TIMEOUT=90s\nC10D_TRANSPORT=tcp",
               "C10D_TIMEOUT=1.5m C10D_TRANSPORT=TCP c10d info");
#ifdef __aarch64__
  EXPECT_SHELL(0, "baseline, neon (using neon)\nCUDA:", "C10D_ISA=baseline c10d info");
#else
  EXPECT_SHELL(0, "(using baseline)\nCUDA:", "C10D_ISA=baseline c10d info");
#endif
  ck_assert(strstr(shell_output, "\nallreduce            native     composite"));
  ck_assert(strstr(shell_output, "\nallreduce_many       composite  composite"));
  EXPECT_SHELL(1, "C10D_ISA is \"mmx\"", "C10D_ISA=mmx c10d info");
}

START_TEST(info_prints_json) {
  EXPECT_SHELL(
      0, "90s None 'a\"\\\\\\n?' 1000 True native composite",
      "C10D_TIMEOUT=1.5m C10D_TRACE=$(printf 'a\"\\\\\\n\\377') C10D_JOB=$(printf %%01000d 0) "
      "c10d info --json | python3 -c '"
      "import json, sys; info = json.load(sys.stdin); page = open(sys.argv[1]).read()\n"
      "assert all(f\"`{key}`\" in page for key in [*info, *info[\"cpu\"], *info[\"cuda\"]])\n"
      "s, cpu, backends = info[\"settings\"], info[\"cpu\"], info[\"backends\"]\n"
      "print(s[\"C10D_TIMEOUT\"], s[\"C10D_SECRET\"], repr(s[\"C10D_TRACE\"]),"
      "len(s[\"C10D_JOB\"]), cpu[\"isa\"] in cpu[\"available_isas\"],"
      "backends[\"shm\"][\"allreduce\"], backends[\"gloo_tcp\"][\"allreduce\"])' "
      "'" SOURCE_DIR "/docs/program.md'");
}

/* With more than two ranks MPI may sum in another order, and so take another step or two. */
START_TEST(the_stencil_agrees_with_its_mpi_build) {
  if (shell("command -v stencil_mpi") != 0) {
    note_skipped("stencil_mpi is not built: it needs MPI's headers, and no sanitizer");
    return;
  }
  EXPECT_SHELL(0, "same: the solution's norm is 1.087226936",
               MPIRUN_SETUP
               "norm() { mpirun -np %d $1 | cut -d, -f%s; };"
               "own=$(norm stencil); [ \"$own\" = \"$(norm stencil_mpi)\" ] && echo same: $own",
               _i ? 5 : 2, _i ? "1" : "1,2");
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
  tcase_add_test(tests, run_cleans_up_when_nobody_reads_its_errors);
  tcase_add_test(tests, run_says_why_it_cannot_start);
  tcase_add_test(tests, run_leaves_the_program_its_own_flags);
  tcase_add_loop_test(tests, misuse_is_explained, 0, LENGTH(misuses));
  tcase_add_loop_test(tests, help_goes_to_the_standard_output, 0, LENGTH(commands));
  tcase_add_test(tests, lost_output_is_a_failure);
  tcase_add_test(tests, info_prints_json);
  tcase_add_test(tests, info_shows_settings_and_the_table);
  tcase_add_loop_test(tests, the_stencil_agrees_with_its_mpi_build, 0, 2);
  tcase_add_test(tests, examples_print_what_they_should);
  tcase_add_test(tests, the_readme_shows_the_first_example);
}
