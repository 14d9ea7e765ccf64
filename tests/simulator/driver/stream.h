/* The inside of streams, for the files that order work: streams, events, captures and graphs. */
#pragma once

#include "driver.h"

#include <pthread.h>

struct CUstream_st {
  struct CUstream_st *next;
  uint64_t id;
  int device;
  CUcontext context;
  bool blocking; /* ordered against the legacy default stream */
  bool legacy, destroyed;
  struct task *first, *last;
  uint64_t enqueued, finished;

  struct capture *capture; /* that takes the stream's work in its place, if any */
  int branch;              /* the stream's number in that capture */
  CUgraphNode frontier;    /* as cuStreamGetCaptureInfo last gave it */
};

/* What an event records: a mark, or else a node of a capture. */
struct position {
  struct simulator_mark mark;
  uint64_t capture_id;
  int node;
};

/* Guards all streams, events and captures. Everything below needs it held. */
extern pthread_mutex_t stream_lock;

/* ---- stream.c ---- */

CUstream stream_add(int device, bool blocking);

/* Really enqueues `work`, to run after the stream's earlier tasks and after `after`. */
struct simulator_mark stream_append(CUstream stream, struct simulator_mark after,
                                    struct simulator_work work);

/* These three follow the stream into a capture. */
CUresult stream_submit(CUstream stream, struct simulator_work work);
CUresult stream_position(CUstream stream, struct position *out);
CUresult stream_wait(CUstream stream, struct position position);

/* ---- capture.c. A call that a capture forbids also invalidates it. ---- */

/* Refuses a stream whose capture is invalid, and the legacy stream beside a blocking one's. */
CUresult capture_check_stream(CUstream stream);

/* For a wait of the host on `stream`, or with NULL on all of `device`. */
CUresult capture_check_wait(CUstream stream, int device);

/* For the host's use of a position. */
CUresult capture_check_position(struct position position);

struct position capture_add(CUstream stream, struct simulator_work work);
CUresult capture_wait(CUstream stream, struct position position);
