/* The first meeting of a job's ranks. Rank 0 listens; each other rank connects and sends its card;
 * when all have come, rank 0 answers each with everyone's cards, or with the reason why not. */
#pragma once

#include "rendezvous/launcher.h"
#include "transport/card.h"

struct meeting {
  struct launch launch;
  int64_t timeout_ms, deadline, warn_at;
  int fd;                  /* rank 0's listener, or the connection to it */
  union address interface; /* this host's address, as the other ranks can reach it */
};

/* Listens, or waits for rank 0 to listen. Call meeting_close afterwards, even if this fails. */
c10d_status meeting_open(struct meeting *meeting, const struct launch *launch, int64_t timeout_ms);

/* `all` has a zeroed card for each rank. */
c10d_status meeting_exchange(struct meeting *meeting, const struct card *own, struct card *all);
void meeting_close(struct meeting *meeting);

/* ---- Between meeting.c and meeting_host.c. ---- */

enum { LAST_WORD_MS = 500 }; /* for a failed meeting's reason to reach a rank */

#define MEETING_MAGIC UINT64_C(0x7465656d64303163)

/* The first three members keep their places in every wire version. */
struct introduction {
  uint64_t magic;
  int32_t wire_version, rank, size, unused;
  struct card card;
};

/* Rank 0's first words, so that it can be named if it dies. Its verdict follows later: a struct
 * saved_error, and the cards if that is C10D_OK. */
struct welcome {
  uint64_t magic;
  struct rank_name name;
};

/* A guest that runs out of time sends one more byte, and is then told who is missing. */
c10d_status meeting_host(struct meeting *meeting, const struct card *own, struct card *all);

/* Any user can reach an abstract socket, so each end checks the other's. True on TCP. */
bool meeting_peer_is_trusted(const struct meeting *meeting, int fd);
