/* Starts a job's ranks on this host, for `c10d run` and for the tests. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { EXIT_TIMED_OUT = 124, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

struct launch_plan {
  int ranks;
  char *const *command;           /* up to a NULL */
  const char *const *environment; /* more "NAME=value", up to a NULL; may be NULL */
  bool keep_going;                /* a rank's failure does not end the others */
  int restarts;                   /* how many failed ranks to start again, in all */
  int64_t timeout_ms;             /* 0: none */
  int *statuses;                  /* gets each rank's exit status; may be NULL */
};

/* Returns when the ranks and all their descendants have ended. The result is the exit status of the
 * first rank to fail and not be replaced (128 + N for signal N), or 0. */
int launch_job(const struct launch_plan *plan);
