/* The program launches its graphs without the library, so the graphs themselves say how far their
 * replays have come. Kernels of one thread count in host memory: one before a capture's first call,
 * one beside each later call, and one after the last. Only the first is in any call's way. */
#pragma once

#include "kernels/gpu_launch.h"

struct replays {
  struct replay_progress *progress; /* registered, not allocated: a reset must not unmap it */
  struct replay_progress *on_gpu;   /* the GPU's address of it; NULL until it is registered */
  CUfunction kernel;

  uint64_t capture;   /* the last one that had a call, or 0 */
  CUgraphNode end;    /* its last kernel, which each call moves to after itself */
  CUgraphNode *edges; /* into that: where they come from, and then where they go */
  size_t edge_count;
};

/* These four need the GPU entered. Close it even if opening fails, but not before its graphs have
 * been destroyed. */
c10d_status replays_open(struct replays *self, const struct gpu_kernels *kernels);
void replays_close(struct replays *self);

/* A captured call goes between these two. `call` has its sequence, peer and timeout. */
c10d_status replays_begin_call(struct replays *self, CUstream stream, uint64_t capture,
                               struct replay_progress call);
c10d_status replays_end_call(struct replays *self, CUstream stream);

/* Frees the host's memory, after replays_close or a reset. */
void replays_release(struct replays *self);

/* From any thread. A replay is under way if more have begun than ended. */
struct replay_progress replays_read(const struct replays *self);
