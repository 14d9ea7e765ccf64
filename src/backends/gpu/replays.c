#include "backends/gpu/replays.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

/* CUDA registers whole pages, which are this large on some aarch64 hosts. */
#define PINNED_PAGE (64 * KIB)

c10d_status replays_open(struct replays *self, const struct gpu_kernels *kernels) {
  CUdeviceptr address = 0;
  self->kernel = kernels->report_replay;
  if (!(self->progress = aligned_alloc(PINNED_PAGE, PINNED_PAGE)))
    return FAIL_MEMORY("the count of replays");
  *self->progress = (struct replay_progress){0};
  TRY(CUDA(cuMemHostRegister, self->progress, PINNED_PAGE, CU_MEMHOSTREGISTER_DEVICEMAP));
  self->on_gpu = self->progress;
  TRY(CUDA(cuMemHostGetDevicePointer, &address, self->progress, 0));
  self->on_gpu = (struct replay_progress *)(uintptr_t)address;
  return C10D_OK;
}

void replays_close(struct replays *self) {
  if (self->on_gpu)
    driver.cuMemHostUnregister(self->progress);
}

void replays_release(struct replays *self) {
  free(self->progress);
  free(self->edges);
}

struct replay_progress replays_read(const struct replays *self) {
#define READ(member) (seen.member = __atomic_load_n(&self->progress->member, __ATOMIC_ACQUIRE))
  struct replay_progress seen;
  READ(ended), READ(begun), READ(collectives), READ(sequence), READ(peer), READ(timeout_ms);
  return seen;
}

/* The nodes that a capturing stream's next work would follow. */
struct frontier {
  CUgraph graph;
  const CUgraphNode *nodes;
  size_t count;
};

static c10d_status find_frontier(CUstream stream, struct frontier *out) {
  CUstreamCaptureStatus status;
  return CUDA(cuStreamGetCaptureInfo_v2, stream, &status, NULL, &out->graph, &out->nodes,
              &out->count);
}

/* Nothing of the program's follows the node, but a launch ends only after it. */
static c10d_status add_leaf(const struct replays *self, const struct frontier *after,
                            struct replay_progress step, CUgraphNode *out) {
  struct gpu_replay_arguments arguments = {self->on_gpu, step};
  CUDA_KERNEL_NODE_PARAMS launch = {
      self->kernel, 1, 1, 1, 1, 1, 1, .kernelParams = (void *[]){&arguments}};
  return CUDA(cuGraphAddKernelNode, out, after->graph, after->nodes, after->count, &launch);
}

c10d_status replays_begin_call(struct replays *self, CUstream stream, uint64_t capture,
                               struct replay_progress call) {
  call.collectives = call.sequence != 0;
  if (capture == self->capture) {
    struct frontier frontier;
    TRY(find_frontier(stream, &frontier));
    return add_leaf(self, &frontier, call, &(CUgraphNode){NULL});
  }
  /* On the stream itself, so that it has run before any kernel can wait for a peer. */
  self->capture = capture;
  self->end = NULL;
  self->edge_count = 0;
  call.begun = 1;
  return gpu_launch(self->kernel, 1, 1, &(struct gpu_replay_arguments){self->on_gpu, call}, stream);
}

static c10d_status list_edges(struct replays *self, const struct frontier *from) {
  CUgraphNode *edges = realloc(self->edges, 2 * from->count * sizeof(CUgraphNode));
  if (!edges)
    return FAIL_MEMORY("a graph's edges");
  self->edges = edges;
  self->edge_count = from->count;
  for (size_t i = 0; i < from->count; i++) {
    edges[i] = from->nodes[i];
    edges[from->count + i] = self->end;
  }
  return C10D_OK;
}

c10d_status replays_end_call(struct replays *self, CUstream stream) {
  struct frontier frontier;
  TRY(find_frontier(stream, &frontier));
  if (!self->end) {
    TRY(add_leaf(self, &frontier, (struct replay_progress){.ended = 1}, &self->end));
    return list_edges(self, &frontier);
  }
  TRY(CUDA(cuGraphRemoveDependencies, frontier.graph, self->edges, self->edges + self->edge_count,
           self->edge_count));
  TRY(list_edges(self, &frontier));
  return CUDA(cuGraphAddDependencies, frontier.graph, self->edges, self->edges + self->edge_count,
              self->edge_count);
}
