#include "support/jobs.h"

#include "launch.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { JOB_SECONDS = 120, TEST_SECONDS = 600, MOST_WORDS = 128, MOST_RANKS = 128 };

const char *transport_settings[TRANSPORT_COUNT] = {"C10D_TRANSPORT=auto", "C10D_TRANSPORT=tcp"};

char shell_output[1 << 16];

/* Splits `text` in place, and ends the list with a NULL. */
static void split_words(char *text, char **words) {
  size_t count = 0;
  for (char *rest, *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
    ck_assert(count + 1 < MOST_WORDS);
    words[count++] = word;
  }
  words[count] = NULL;
}

void expect_job(struct job job) {
  char command_text[64 * MOST_WORDS], settings_text[1024], *command[MOST_WORDS + 3],
      *settings[MOST_WORDS];
  char gpus[16], **word = command;
  int statuses[MOST_RANKS];
  ck_assert(job.ranks <= MOST_RANKS);
  if (job.gpus) {
    snprintf(gpus, sizeof gpus, "%d", job.gpus);
    *word++ = SOURCE_DIR "/scripts/simulate-gpus";
    *word++ = gpus;
  }
  *word++ = BUILD_DIR "/bin/ranks";
  int length =
      snprintf(command_text, sizeof command_text, "%s %s", job.gpus ? "--cuda" : "", job.cases);
  ck_assert_int_lt(length, (int)sizeof command_text);
  snprintf(settings_text, sizeof settings_text, "%s", job.settings ? job.settings : "");
  split_words(command_text, word);
  split_words(settings_text, settings);
  int status = launch_job(&(struct launch_plan){job.ranks, command, (const char *const *)settings,
                                                job.killed != 0, 0, JOB_SECONDS * 1000, statuses});
  bool as_expected = status == (job.killed ? 128 + SIGKILL : 0);
  for (int rank = 0; rank < job.ranks; rank++)
    as_expected &= statuses[rank] == (rank < 32 && job.killed >> rank & 1 ? 128 + SIGKILL : 0);
  ck_assert_msg(as_expected,
                "%d ranks of \"%.2000s\" with \"%s\" did not end as expected (status %d)",
                job.ranks, job.cases, job.settings ? job.settings : "", status);
}

int shell(const char *format, ...) {
  char script[4096];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(script, sizeof script, format, arguments);
  va_end(arguments);
  FILE *output = tmpfile();
  ck_assert_ptr_nonnull(output);
  fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    dup2(fileno(output), STDOUT_FILENO);
    dup2(fileno(output), STDERR_FILENO);
    /* As a job of one rank, for the deadline and the clean-up, but with no trace of the launcher.
     */
    char *command[] = {"sh",
                       "-c",
                       "unset RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE MASTER_ADDR C10D_JOB;"
                       "FREE_PORT=$MASTER_PORT; unset MASTER_PORT; PATH=$1:$PATH; eval \"$2\"",
                       "sh",
                       BUILD_DIR "/bin",
                       script,
                       NULL};
    _exit(launch_job(
        &(struct launch_plan){.ranks = 1, .command = command, .timeout_ms = JOB_SECONDS * 1000}));
  }
  int status = -1;
  ck_assert(child > 0 && waitpid(child, &status, 0) == child);
  rewind(output);
  shell_output[fread(shell_output, 1, sizeof shell_output - 1, output)] = '\0';
  fclose(output);
  return WEXITSTATUS(status);
}

void note_skipped(const char *reason) {
  printf("skipped: %s\n", reason);
  fflush(stdout);
}

static void choose_links(const char *links) {
  if (!links)
    return;
  bool is_ucx = strcmp(links, "ucx") == 0;
  transport_settings[0] = is_ucx ? ON_UCX_SHM : ENCRYPTED;
  transport_settings[1] = is_ucx ? ON_UCX_TCP : ENCRYPTED " C10D_TRANSPORT=tcp";
}

int main(int argc, char **argv) {
  (void)argc;
  const char *name = strrchr(argv[0], '/');
  setenv("SIMULATOR_BUILD_DIR", BUILD_DIR "/tests/simulator", 1);
  choose_links(getenv("TEST_LINKS"));
  Suite *suite = suite_create(name ? name + 1 : argv[0]);
  TCase *tests = tcase_create("all");
  tcase_set_timeout(tests, TEST_SECONDS);
  add_tests(tests);
  suite_add_tcase(suite, tests);
  SRunner *runner = srunner_create(suite);
  srunner_run_all(runner, CK_ENV);
  bool passed = srunner_ntests_failed(runner) == 0 && srunner_ntests_run(runner) > 0;
  srunner_free(runner);
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
