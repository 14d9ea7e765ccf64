/* Cards through a store, which may hold the keys of earlier groups and of killed runs.
 *
 * Rank 0 writes a random epoch. The others put their cards under whichever epoch they find, and
 * rank 0 answers under its own with a verdict and all cards. A rank that has found an old epoch
 * waits in vain there, until it sees the epoch change. */
#include "base/clock.h"
#include "rendezvous/rendezvous.h"
#include "rendezvous/store/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { SLICE_MS = 50 };

static const char *const epoch_key = "epoch";

struct key {
  char text[48];
};

/* Entry r is rank r's card; the negative ones are these. */
enum { VERDICT = -1, SECOND_CLAIM = -2 };

static struct key key_of(uint64_t epoch, int entry) {
  struct key key;
  snprintf(key.text, sizeof key.text, "%016" PRIx64 "/%d", epoch, entry);
  return key;
}

/* Gives an empty value if the key is not there within `wait_ms`, which may be 0. */
static c10d_status peek(c10d_store *store, const char *key, int64_t wait_ms, struct buffer *value) {
  bool present;
  *value = (struct buffer){0};
  TRY(c10d_store_check(store, &key, 1, &present));
  if (!present && wait_ms > 0) /* trouble other than a timeout shows next time */
    present = c10d_store_wait(store, &key, 1, wait_ms) == C10D_OK;
  return present ? store_get(store, key, value) : C10D_OK;
}

/* Copies what fits, and leaves the rest of `out` as it is. */
static c10d_status peek_into(c10d_store *store, const char *key, int64_t wait_ms, void *out,
                             size_t size, bool *present) {
  struct buffer value;
  c10d_status status = peek(store, key, wait_ms, &value);
  *present = status == C10D_OK && value.size > 0;
  if (*present)
    memcpy(out, value.bytes, min_size(size, value.size));
  buffer_free(&value);
  return status;
}

static c10d_status admit_entry(struct rendezvous *self, uint64_t epoch, int entry,
                               int64_t wait_ms) {
  struct introduction introduction = {0};
  bool present;
  TRY(peek_into(self->store, key_of(epoch, entry).text, wait_ms, &introduction, sizeof introduction,
                &present));
  return present ? rendezvous_admit(self, &introduction) : C10D_OK;
}

/* Before it names who is missing, it looks for everyone. */
static c10d_status check_time(struct rendezvous *self, uint64_t epoch) {
  int64_t now = clock_now();
  if (now < self->deadline && now < self->warn_at)
    return C10D_OK;
  for (int rank = 0; rank < self->launch.size; rank++)
    if (self->cards[rank].pid == 0)
      TRY(admit_entry(self, epoch, rank, 0));
  return rendezvous_check_time(self, "the store");
}

/* A second rank 0 replaces the epoch, and its card then clashes with this one's. */
static c10d_status check_still_leading(struct rendezvous *self, uint64_t epoch) {
  uint64_t current = epoch;
  bool present;
  TRY(peek_into(self->store, epoch_key, 0, &current, sizeof current, &present));
  return current == epoch ? C10D_OK : admit_entry(self, current, 0, 0);
}

static c10d_status gather_cards(struct rendezvous *self, uint64_t epoch) {
  TRY(c10d_store_set(self->store, key_of(epoch, 0).text, &self->own, sizeof self->own));
  TRY(c10d_store_set(self->store, epoch_key, &epoch, sizeof epoch));
  for (int rank = 1; rank < self->launch.size; rank++) {
    TRY(admit_entry(self, epoch, rank, SLICE_MS));
    while (self->cards[rank].pid == 0) {
      TRY(admit_entry(self, epoch, SECOND_CLAIM, 0));
      TRY(check_still_leading(self, epoch));
      TRY(check_time(self, epoch));
      TRY(admit_entry(self, epoch, rank, SLICE_MS));
    }
  }
  return admit_entry(self, epoch, SECOND_CLAIM, 0);
}

static c10d_status lead(struct rendezvous *self) {
  uint64_t epoch;
  struct saved_error verdict = {0};
  struct buffer answer = {0};
  TRY(random_bytes(&epoch, sizeof epoch));
  error_save(&verdict, gather_cards(self, epoch));
  buffer_append(&answer, &verdict, sizeof verdict);
  if (verdict.status == C10D_OK)
    buffer_append(&answer, self->cards, (size_t)self->launch.size * sizeof *self->cards);
  c10d_status status = answer.failed ? FAIL_MEMORY("the ranks' cards")
                                     : c10d_store_set(self->store, key_of(epoch, VERDICT).text,
                                                      answer.bytes, answer.size);
  buffer_free(&answer);
  return verdict.status != C10D_OK ? error_restore(&verdict) : status;
}

/* An epoch that has its verdict already is an old one. Where this rank's place is taken, or is none
 * that rank 0 would look at, the card goes where rank 0 will see it all the same. */
static c10d_status enter_epoch(struct rendezvous *self, uint64_t epoch, bool *is_over) {
  struct introduction first = {0};
  bool present, claimed;
  TRY(c10d_store_check(self->store, &(const char *){key_of(epoch, VERDICT).text}, 1, is_over));
  if (*is_over)
    return C10D_OK;
  TRY(peek_into(self->store, key_of(epoch, 0).text, 0, &first, sizeof first, &present));
  TRY(c10d_store_compare_set(self->store, key_of(epoch, self->launch.rank).text, NULL, 0,
                             &self->own, sizeof self->own, &claimed));
  if (claimed && first.size == self->launch.size)
    return C10D_OK;
  return c10d_store_set(self->store, key_of(epoch, SECOND_CLAIM).text, &self->own,
                        sizeof self->own);
}

static c10d_status read_answer(struct rendezvous *self, const struct buffer *answer) {
  struct saved_error verdict = {0};
  size_t bytes = (size_t)self->launch.size * sizeof *self->cards;
  memcpy(&verdict, answer->bytes, min_size(answer->size, sizeof verdict));
  TRY(verdict_restore(&verdict));
  if (answer->size != sizeof verdict + bytes)
    return FAIL(C10D_E_RENDEZVOUS, "rank 0 made a group of another size than rank %d's %d",
                self->launch.rank, self->launch.size);
  memcpy(self->cards, answer->bytes + sizeof verdict, bytes);
  return C10D_OK;
}

/* This rank may have come just too late for a start that failed. */
static c10d_status report_no_leader(struct rendezvous *self, uint64_t epoch) {
  struct saved_error last = {0};
  bool present;
  TRY(peek_into(self->store, key_of(epoch, VERDICT).text, 0, &last, sizeof last, &present));
  if (verdict_restore(&last) != C10D_OK)
    return FAIL(C10D_E_TIMEOUT,
                "set-up timed out: rank 0 is not at the store, where the last start failed: %s",
                c10d_last_error());
  return FAIL(C10D_E_TIMEOUT, "set-up timed out: rank 0 never came to the store");
}

static c10d_status follow(struct rendezvous *self) {
  uint64_t entered = 0, epoch = 0;
  bool is_over = true, present;
  for (int64_t pause = MILLISECOND;; pause = longer_pause(pause)) {
    struct buffer answer = {0};
    TRY(peek_into(self->store, epoch_key, SLICE_MS, &epoch, sizeof epoch, &present));
    if (epoch != entered)
      TRY(enter_epoch(self, entered = epoch, &is_over));
    c10d_status status =
        is_over ? C10D_OK : peek(self->store, key_of(epoch, VERDICT).text, SLICE_MS, &answer);
    bool answered = status == C10D_OK && answer.size > 0;
    if (answered)
      status = read_answer(self, &answer);
    buffer_free(&answer);
    if (answered || status != C10D_OK)
      return status;
    if (clock_now() >= self->deadline)
      return is_over ? report_no_leader(self, epoch) : check_time(self, epoch);
    if (is_over)
      clock_nap(pause);
  }
}

c10d_status get_cards_through_store(struct rendezvous *self) {
  return self->launch.rank == 0 ? lead(self) : follow(self);
}
