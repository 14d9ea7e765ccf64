/* What ranks tell each other about a group's health, apart from its data. A notice goes to the
 * other rank's service thread, so it is heard whatever that rank's program is doing. */
#pragma once

#include "process_group/health/recorder.h"
#include "transport/mesh.h"

enum notice_kind {
  NOTICE_QUESTION, /* which call are you in, and what was your call `sequence`? */
  NOTICE_ANSWER,
  NOTICE_FAILURE,  /* the group's first error */
  NOTICE_DECISION, /* the survivors have agreed on `vote.view` */
  NOTICE_GOODBYE,  /* this rank's end is no death; with its `latest` call */
  NOTICE_EXCUSE,   /* on a lifeline: if it ends, the cause is the `lost` process */
};

/* Where a rank stands in a shrink. See agreement.h. */
enum stage { STAGE_ABSENT, STAGE_JOINED, STAGE_PROPOSING, STAGE_DECIDED, STAGE_WITHDRAWN };

/* How far a rank has come in connecting the group. */
enum set_up { SET_UP_RUNNING, SET_UP_FAILED, SET_UP_DONE };

struct vote {
  uint32_t stage;
  uint16_t includes_you;
  uint16_t is_impatient; /* in a question: the asker may soon go on without those who are silent */
  uint64_t view;
  struct card card; /* for the new group */
};

/* Some of a running call's per-rank counts or list shapes, which a signature only has a hash of. */
struct layout_page {
  uint64_t start;  /* set by a question */
  uint64_t length; /* 0 past the end, or if unknown */
  uint64_t entries[64];
};

struct process {
  uint64_t host;
  int64_t pid;
};

struct notice {
  uint64_t sequence;
  struct record asked, latest, latest_message;
  uint64_t replayed_collectives;
  struct process lost; /* of a failure that is a death; otherwise zero */
  struct vote vote;
  uint64_t view_size; /* of a decision */
  struct layout_page layout;
  uint32_t kind, set_up;
  struct saved_error error; /* of a failure, or from a rank that has failed */
};

/* Reads more of a notice, and makes a whole one safe to use. */
enum progress notice_read_more(int fd, struct notice *notice, size_t *got);

/* Without waiting: these sockets carry so little that a notice always fits. */
bool notice_send(int fd, const struct notice *notice);

/* One notice on its way to one rank, on a connection of its own. */
struct probe {
  struct dial dial;
  bool sent;
  size_t got;
  struct notice answer;
};

static inline void probe_start(struct probe *probe, int peer) {
  probe->dial = dial_to(peer, PURPOSE_NOTICE, -1);
  probe->sent = false;
  probe->got = 0;
}

/* Does what it can without waiting. PROGRESS_DONE: it is sent and, if it is a question, answered.
 * PROGRESS_CLOSED: the rank is gone. */
enum progress probe_step(const struct mesh *mesh, struct probe *probe, const struct notice *notice);
static inline struct pollfd probe_poll_entry(const struct probe *probe) {
  return (struct pollfd){probe->dial.fd, (short)(probe->sent ? POLLIN : dial_events(&probe->dial)),
                         0};
}

void probe_close(struct probe *probe);

/* PROGRESS_PENDING means that the rank was silent. Only PROGRESS_DONE comes with an answer. */
typedef void survey_callback(void *context, int peer, enum progress outcome,
                             const struct notice *answer);

/* Sends a notice to every other rank, and waits a fraction of a second for them. `callback` may be
 * NULL. */
void survey(const struct mesh *mesh, const struct notice *notice, survey_callback *callback,
            void *context);
