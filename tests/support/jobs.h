/* The Check side of the multi-process tests: starts jobs with the launcher of `c10d run`. */
#pragma once

#include "support/sanitized.h"

#include <check.h>
#include <stdbool.h>
#include <string.h>

struct job {
  int ranks;
  const char *cases;    /* arguments of the `ranks` program, apart by spaces */
  const char *settings; /* "NAME=value" pairs, apart by spaces; may be NULL */
  int gpus;             /* simulated ones, for the cases' tensors; 0 for CPU tensors */
  unsigned killed;      /* a bit for each rank that should end by SIGKILL; the rest must succeed */
};

/* Runs the job under a deadline, and fails the test unless it ends as described. */
void expect_job(struct job job);

#define EXPECT_JOB(...) expect_job((struct job){__VA_ARGS__})

/* Under ASan, UCX's hooks clash, and the check for leaks crashes on a loaded library's TLS. */
#define ON_UCX "C10D_TRANSPORT=ucx UCX_MEM_EVENTS=n LSAN_OPTIONS=intercept_tls_get_addr=0 "
#define ON_UCX_TCP ON_UCX "UCX_TLS=tcp UCX_NET_DEVICES=lo"
#define ON_UCX_SHM ON_UCX "UCX_TLS=sm"
#define ENCRYPTED "C10D_SECRET=sesame C10D_ENCRYPT=1"

/* The settings for each way that CPU tensors travel: shared memory, and TCP. With TEST_LINKS=ucx
 * they are UCX's, and with TEST_LINKS=encrypted what can be is encrypted. */
enum { TRANSPORT_COUNT = 2 };
extern const char *transport_settings[TRANSPORT_COUNT];

/* Runs a shell command under a deadline, with the build's programs on the PATH and a port in
 * $FREE_PORT. Returns its exit status; its output, both streams together, is in shell_output until
 * the next call. */
__attribute__((format(printf, 1, 2))) int shell(const char *format, ...);
extern char shell_output[1 << 16];

#define EXPECT_SHELL(status, text, ...)                                                            \
  do {                                                                                             \
    int status_ = shell(__VA_ARGS__);                                                              \
    ck_assert_msg(status_ == (status) && strstr(shell_output, text),                               \
                  "expected status %d and \"%s\", got %d and:\n%.3000s", status, text, status_,    \
                  shell_output);                                                                   \
  } while (0)

/* Put this before a command that uses mpirun. */
#define MPIRUN_SETUP ". '" SOURCE_DIR "/scripts/mpirun.sh';"

/* Says that a test, or part of one, cannot run here, and why. */
void note_skipped(const char *reason);

/* Each test program defines this, and adds its tests. */
void add_tests(TCase *tests);
