#include "process_group/health/recorder.h"

struct record recorder_find(const struct recorder *recorder, uint64_t sequence) {
  const _Atomic uint64_t *slot = recorder->slots[sequence % RECORDER_LENGTH];
  uint64_t words[RECORD_WORDS];
  struct record record = {0};
  for (size_t i = 0; i < RECORD_WORDS; i++)
    words[i] = slot[i];
  if (sequence != 0 && words[0] == sequence && slot[0] == sequence)
    memcpy(&record, words, sizeof record);
  return record;
}

struct record recorder_latest(const struct recorder *recorder) {
  return recorder_find(recorder, recorder->latest);
}
