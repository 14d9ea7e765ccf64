#include "base/lookout.h"

#include "base/clock.h"

/* A nap's end costs a caller on the same core some microseconds: under a hundredth of the nap. */
#define NAP MILLISECOND
enum { NAPS = 50 };

void lookout_init(struct lookout *lookout) {
  lookout->naps_left = 0;
  lookout->asleep = false;
  condition_init(&lookout->woken);
}

void lookout_wait(struct lookout *lookout, pthread_mutex_t *lock) {
  if (lookout->naps_left > 0) {
    lookout->naps_left--;
    condition_wait(&lookout->woken, lock, clock_now() + NAP);
  } else {
    lookout->asleep = true;
    pthread_cond_wait(&lookout->woken, lock);
    lookout->asleep = false;
  }
}

void lookout_wake(struct lookout *lookout) {
  pthread_cond_signal(&lookout->woken);
}

void lookout_keep_dozing(struct lookout *lookout) {
  lookout->naps_left = NAPS;
  if (lookout->asleep)
    lookout_wake(lookout);
}
