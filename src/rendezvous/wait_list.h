/* The running rank's side of admission.h. The service thread takes the applications. */
#pragma once

#include "rendezvous/place.h"
#include "transport/mesh.h"

enum { MOST_WAITING = 64 }; /* at one rank; any more keep trying */

struct wait_list;

struct newcomer {
  int fd;
  struct card card;
};

/* Where the ranks of a group that is grown from this mesh must listen. */
c10d_status venue_reach(const struct venue *venue, const struct mesh *mesh,
                        const struct settings *settings, struct reach *out);

/* Makes *list listen at the venue, if it does not yet, and if this rank is the one to: the first on
 * each host, or with a file the first of all. */
c10d_status wait_list_open(struct wait_list **list, const struct venue *venue,
                           const struct mesh *mesh, const struct settings *settings);

/* These allow a list of NULL. */
int wait_list_length(const struct wait_list *list);
void wait_list_close(struct wait_list **list);

/* Takes up to `most` of the oldest, and returns how many. Their descriptors are the caller's. */
int wait_list_take(struct wait_list *list, int most, struct newcomer *out);

/* A newcomer that these do not reach is found missing when the group connects. */
void newcomer_offer(const struct newcomer *newcomer, int rank, int size, const struct card *cards,
                    int64_t deadline);
void newcomer_confirm(const struct newcomer *newcomer);
