#include "process_group/seating.h"

#include "transport/mesh.h"

#include <string.h>

static int32_t *number_of(struct card *card, bool is_local) {
  return is_local ? &card->job_local_rank : &card->job_rank;
}

/* By one of the first `count` cards. */
static bool is_taken(struct card *cards, int count, int own, bool is_local) {
  for (int other = 0; other < count; other++)
    if (other != own && (!is_local || cards[other].host == cards[own].host) &&
        *number_of(&cards[other], is_local) == *number_of(&cards[own], is_local))
      return true;
  return false;
}

static void number_newcomers(struct card *cards, int running, int size, bool is_local) {
  for (int own = running; own < size; own++) {
    int32_t *number = number_of(&cards[own], is_local);
    if (*number >= 0 && *number < MAX_GROUP_SIZE && !is_taken(cards, own, own, is_local))
      continue;
    for (*number = 0; is_taken(cards, size, own, is_local);)
      ++*number;
  }
}

void seat_newcomers(struct card *cards, int running, int size, bool restore_ranks) {
  number_newcomers(cards, running, size, false);
  number_newcomers(cards, running, size, true);
  for (int own = running; own < size; own++) {
    struct card card = cards[own];
    int rank = restore_ranks ? 0 : own;
    while (rank < own && cards[rank].job_rank < card.job_rank)
      rank++;
    memmove(&cards[rank + 1], &cards[rank], (size_t)(own - rank) * sizeof card);
    cards[rank] = card;
    cards[rank].parent_rank = -1;
  }
}
