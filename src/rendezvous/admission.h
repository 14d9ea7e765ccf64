/* How a newcomer and a running rank talk. The rank sends an invitation, and the newcomer its
 * application. The answer is a refusal at once, or else an offer when the job grows, followed by
 * all cards. One more byte confirms that all the running ranks have connected to the new group.
 * Whenever the connection ends before that, the newcomer applies again. */
#pragma once

#include "rendezvous/application.h"

#define ADMISSION_MAGIC UINT64_C(0x6e696f6a64303163)

/* In a file store: the addresses at which rank 0 takes newcomers. */
#define ADMISSION_KEY "c10d/newcomers"

struct invitation {
  uint64_t magic;
  int32_t wire_version;
  int32_t is_private; /* the ranks listen only on loopback */
  struct challenge challenge;
};

struct offer {
  struct saved_error verdict;
  int32_t rank, size;
};

/* How long a grown group has to connect, and so what a newcomer that stalls costs the job. */
static inline int64_t admission_time_ms(int64_t timeout_ms, int size) {
  int64_t enough_ms = 3000 + 10 * (int64_t)size;
  return timeout_ms / 2 < enough_ms ? timeout_ms / 2 + 1 : enough_ms;
}
