/* A rank that decided on another view of the survivors than its peers did. */
#include "ranks/support/rank.h"

#include "process_group/group.h"
#include "process_group/health/agreement.h"

static void expect_silence(void *context, int peer, enum progress outcome,
                           const struct notice *answer) {
  (void)context, (void)peer, (void)answer;
  EXPECT(outcome == PROGRESS_PENDING);
}

CASE(rank_in_another_view_takes_nobody_for_dead) {
  struct health *health = &self->group->health;
  if (self->rank == 0) {
    tie_card_to_view(&health->mesh->cards[1], 1);
    survey(health->mesh, &(struct notice){.kind = NOTICE_QUESTION}, expect_silence, NULL);
    tie_card_to_view(&health->mesh->cards[1], 1);
    EXPECT_OK(check_not_outvoted(health, 2));
  }
  EXPECT_OK(c10d_barrier(self->group, NULL));
  if (self->rank == 1) {
    service_lock();
    health->vote.view = 1;
    service_unlock();
    announce_decision(health, 1);
  }
  while (self->rank == 0 && check_not_outvoted(health, 2) == C10D_OK)
    sleep_ms(1);
  EXPECT_OK(check_not_outvoted(health, 1));
  EXPECT_OK(c10d_barrier(self->group, NULL));
}
