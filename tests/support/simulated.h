/* For the suites that run jobs on the simulator. */
#pragma once

#include "support/jobs.h"

#define SIMULATE "'" SOURCE_DIR "/scripts/simulate-gpus'"
#define PROMPT "SIMULATED_LATENESS_US=50"

/* Without --cuda, so that a case can set the simulator up before its first use. */
static inline void expect_case_on_gpus(int ranks, const char *cases) {
  EXPECT_SHELL(0, "", SIMULATE " %d c10d run -n %d ranks %s", ranks, ranks, cases);
}
