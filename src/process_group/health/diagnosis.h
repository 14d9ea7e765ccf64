/* Asks all ranks what they are doing, to name the ones at fault. Each takes a fraction of a second,
 * unless ranks are slow to answer. */
#pragma once

#include "process_group/health/health.h"

/* Replaces this thread's last error with one that names the minority, if the ranks' answers show a
 * difference. `suspect` is a rank known to differ from this one, in call `sequence` or before. */
void diagnose_mismatch(struct health *health, uint64_t sequence, int suspect);

struct delay_report {
  char text[800];
};

/* Says who has not reached call `sequence`, and where each of them was last. With a sequence of 0,
 * it is about `awaited` and any rank that is silent or gone. */
struct delay_report diagnose_delay(struct health *health, uint64_t sequence, int awaited);

/* Says whose GPU is furthest behind in replaying graphs, and who is silent or gone. */
struct delay_report diagnose_replay(struct health *health, int awaited);
