/* The flight recorder: a ring of a group's latest calls. The thread that runs a call writes, with
 * no lock, and any thread may read. */
#pragma once

#include "base/clock.h"
#include "transport/signature.h"

#include <stdatomic.h>

enum { RECORDER_LENGTH = 256 };

enum { STILL_RUNNING = -1 };

struct record {
  struct signature signature; /* a sequence of 0 means no record */
  int64_t outcome;            /* a c10d_status, or STILL_RUNNING */
  uint64_t started, ended;    /* ticks */
};

enum { RECORD_WORDS = sizeof(struct record) / sizeof(uint64_t) };

struct recorder {
  _Atomic uint64_t latest;
  _Atomic uint64_t slots[RECORDER_LENGTH][RECORD_WORDS];
};

#define RECORD_WORD(member) (offsetof(struct record, member) / sizeof(uint64_t))

static inline void recorder_store(_Atomic uint64_t *word, uint64_t value) {
  atomic_store_explicit(word, value, memory_order_release);
}

/* A slot's first word is its sequence number. It is zero while the others change. */
static inline void recorder_start(struct recorder *recorder, const struct signature *signature) {
  _Atomic uint64_t *slot = recorder->slots[signature->sequence % RECORDER_LENGTH];
  uint64_t words[RECORD_WORD(outcome)];
  memcpy(words, signature, sizeof *signature);
  recorder_store(&slot[0], 0);
  for (size_t i = 1; i < RECORD_WORD(outcome); i++)
    recorder_store(&slot[i], words[i]);
  recorder_store(&slot[RECORD_WORD(outcome)], (uint64_t)STILL_RUNNING);
  recorder_store(&slot[RECORD_WORD(started)], clock_ticks());
  recorder_store(&slot[0], signature->sequence);
  recorder_store(&recorder->latest, signature->sequence);
}

static inline void recorder_end(struct recorder *recorder, uint64_t sequence, c10d_status status) {
  _Atomic uint64_t *slot = recorder->slots[sequence % RECORDER_LENGTH];
  if (atomic_load_explicit(&slot[0], memory_order_relaxed) != sequence)
    return; /* many later messages have begun since */
  recorder_store(&slot[RECORD_WORD(ended)], clock_ticks());
  recorder_store(&slot[RECORD_WORD(outcome)], status);
}

/* Zeroed if that call has not started, or has left the ring. */
struct record recorder_find(const struct recorder *recorder, uint64_t sequence);
struct record recorder_latest(const struct recorder *recorder);
