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

enum { RECORD_WORDS = sizeof(struct record) / sizeof(uint64_t), SLOT_WORDS = 8 };
_Static_assert(RECORD_WORDS <= SLOT_WORDS, "a slot is a record, rounded up to a power of two");

struct recorder {
  _Atomic uint64_t latest;
  _Atomic uint64_t slots[RECORDER_LENGTH][SLOT_WORDS];
};

#define RECORD_WORD(member) (offsetof(struct record, member) / sizeof(uint64_t))

static inline void recorder_store(_Atomic uint64_t *word, uint64_t value) {
  atomic_store_explicit(word, value, memory_order_release);
}

static inline _Atomic uint64_t *recorder_slot(struct recorder *recorder, uint64_t sequence) {
  return recorder->slots[sequence % RECORDER_LENGTH];
}

/* A slot's first word is its sequence number. It is zero while the others change. Returns the slot.
 */
static inline _Atomic uint64_t *recorder_start(struct recorder *recorder,
                                               const struct signature *signature, uint64_t ticks) {
  uint64_t words[] = {signature->sequence, signature_word(signature, 1),
                      signature_word(signature, 2), signature_word(signature, 3)};
  _Atomic uint64_t *slot = recorder_slot(recorder, words[0]);
  recorder_store(&slot[0], 0);
  recorder_store(&slot[1], words[1]);
  recorder_store(&slot[2], words[2]);
  recorder_store(&slot[3], words[3]);
  recorder_store(&slot[RECORD_WORD(outcome)], (uint64_t)STILL_RUNNING);
  recorder_store(&slot[RECORD_WORD(started)], ticks);
  recorder_store(&slot[0], words[0]);
  recorder_store(&recorder->latest, words[0]);
  return slot;
}

/* For a call that no other has followed. */
static inline void recorder_end_slot(_Atomic uint64_t *slot, c10d_status status, uint64_t ticks) {
  recorder_store(&slot[RECORD_WORD(ended)], ticks);
  recorder_store(&slot[RECORD_WORD(outcome)], status);
}

static inline void recorder_end(struct recorder *recorder, uint64_t sequence, c10d_status status) {
  _Atomic uint64_t *slot = recorder_slot(recorder, sequence);
  bool is_in_ring = atomic_load_explicit(&slot[0], memory_order_relaxed) == sequence;
  if (is_in_ring)
    recorder_end_slot(slot, status, clock_ticks());
}

/* Zeroed if that call has not started, or has left the ring. */
struct record recorder_find(const struct recorder *recorder, uint64_t sequence);
struct record recorder_latest(const struct recorder *recorder);
