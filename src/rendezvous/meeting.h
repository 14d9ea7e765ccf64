/* The meeting. Rank 0 listens, and each other rank connects, is welcomed, and applies. It is
 * answered with a seat in a tree, in the order of arrival. The first few seats hang from rank 0. A
 * later guest connects to its parent, reports that, and leaves rank 0, so that no rank holds many
 * connections.
 *
 * When all have come, or the meeting has failed, a second answer goes down the tree, followed by
 * everyone's cards if its verdict is C10D_OK. */
#pragma once

#include "rendezvous/application.h"
#include "transport/mesh.h"

enum {
  LAST_WORD_MS = 500, /* for a failed meeting's reason to reach a rank */
  TREE_ARITY = 16,
};

/* Rank 0 has seat 0. */
static inline int parent_seat(int seat) {
  return (seat - 1) / TREE_ARITY;
}

/* Rank 0's first words, so that it can be named if it dies. */
struct welcome {
  uint64_t magic, unused;
  char name[112];
  struct challenge challenge;
};
_Static_assert(sizeof(struct welcome) == 152, "as in every wire version, so that two can tell");

struct parent {
  int64_t rank;
  struct card tree_card;
};

struct answer {
  struct saved_error verdict;
  int32_t seat;
  struct parent parent;
};

/* What goes up the tree, as an int32_t: one of these, or a rank that was lost. A guest that is out
 * of time is then told who is missing. */
enum { REPORT_OUT_OF_TIME = -1, REPORT_SEATED = -2 };

static inline void report(int fd, int32_t what) {
  socket_write_all(fd, &what, sizeof what, 0);
}

/* To one child. A guest that cannot be told is found missing by the group's own checks. */
static inline void pass_down(const struct rendezvous *meeting, int fd,
                             const struct saved_error *verdict, int64_t deadline) {
  socket_write_all(fd, &(struct answer){.verdict = *verdict}, sizeof(struct answer), deadline);
  if (verdict->status == C10D_OK)
    socket_write_all(fd, meeting->cards, (size_t)meeting->launch.size * sizeof *meeting->cards,
                     deadline);
}

c10d_status meeting_host(struct rendezvous *meeting);

/* ---- meeting_tree.c: a guest's part in the tree. ---- */

struct tree {
  struct rendezvous *meeting;
  bool is_open; /* only a large meeting needs the mesh */
  struct mesh mesh;
  int child_count, expected;
  struct child {
    int rank, fd;
    int32_t report;
    size_t got;
  } children[TREE_ARITY];
};

/* Call tree_close afterwards, even if this fails. */
c10d_status tree_open(struct tree *self, struct rendezvous *meeting);

/* Leaves meeting->fd connected to the parent. */
c10d_status tree_take_seat(struct tree *self, const struct answer *answer);

/* Passes reports up until the parent speaks, or the deadline. */
void tree_await_parent(struct tree *self, int64_t deadline);

/* Passes `status` down, with its message or the cards, and returns it. */
c10d_status tree_close(struct tree *self, c10d_status status);
