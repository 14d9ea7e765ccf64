/* Stream capture: while it lasts, a stream's work goes into a graph, and many calls are refused. */
#include "graph.h"

#include <stdlib.h>

struct capture {
  struct capture *next;
  uint64_t id;
  CUstreamCaptureMode mode;
  pthread_t thread;
  bool invalidated;
  CUgraph graph;
  CUstream streams[MAX_BRANCHES]; /* the first began it */
};

static struct capture *captures;
static uint64_t last_id;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

/* ---- With stream_lock held ---- */

static CUresult invalidate(struct capture *spoiled, CUresult result) {
  if (spoiled)
    spoiled->invalidated = true;
  return result;
}

static struct capture *capture_with_id(uint64_t id) {
  struct capture *found = captures;
  while (found && found->id != id)
    found = found->next;
  return found;
}

/* The capture that using the legacy stream would implicitly depend on, if `stream` is that. */
static struct capture *blocking_capture(CUstream stream) {
  for (struct capture *each = captures; each && stream->legacy; each = each->next)
    for (int branch = 0; branch < each->graph->branch_count; branch++)
      if (each->streams[branch]->blocking && each->streams[branch]->device == stream->device)
        return each;
  return NULL;
}

CUresult capture_check_stream(CUstream stream) {
  if (blocking_capture(stream))
    return invalidate(blocking_capture(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  bool invalidated = stream->capture && stream->capture->invalidated;
  return invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult capture_check_wait(CUstream stream, int device) {
  for (struct capture *each = captures; each; each = each->next)
    if (stream ? stream->capture == each : each->graph->device == device)
      return invalidate(each, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return stream ? capture_check_stream(stream) : CUDA_SUCCESS;
}

CUresult capture_check_position(struct position position) {
  if (!position.capture_id)
    return CUDA_SUCCESS;
  return invalidate(capture_with_id(position.capture_id), CUDA_ERROR_CAPTURED_EVENT);
}

struct position capture_add(CUstream stream, struct simulator_work work) {
  int node = graph_add_node(stream->capture->graph, (struct node){stream->branch, NO_NODE, work});
  return (struct position){.capture_id = stream->capture->id, .node = node};
}

static void join(struct capture *joined, CUstream stream) {
  if (joined->graph->branch_count == MAX_BRANCHES)
    simulator_violation("a capture has more than %d streams", MAX_BRANCHES);
  stream->capture = joined;
  stream->branch = joined->graph->branch_count++;
  joined->streams[stream->branch] = stream;
}

CUresult capture_wait(CUstream stream, struct position position) {
  if (!position.capture_id)
    return position.mark.stream ? invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION)
                                : CUDA_SUCCESS;
  struct capture *source = capture_with_id(position.capture_id);
  if (!source)
    return invalidate(stream->capture, CUDA_ERROR_INVALID_VALUE);
  if (stream->legacy)
    return invalidate(source, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (stream->capture && stream->capture != source)
    return invalidate(source, invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE));
  if (!stream->capture)
    join(source, stream);
  graph_add_node(source->graph, (struct node){stream->branch, position.node, NO_WORK});
  return CUDA_SUCCESS;
}

static bool forbids_this_thread(const struct capture *ongoing) {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
    return false;
  if (pthread_equal(ongoing->thread, pthread_self()))
    return ongoing->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
  return ongoing->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
         thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

/* Whether the first branch ends after all the work of the others. */
static bool is_joined(CUgraph graph) {
  int awaited[MAX_BRANCHES] = {graph->node_count}; /* each branch's nodes below this number */
  for (int i = graph->node_count - 1; i >= 0; i--) {
    const struct node *step = &graph->nodes[i];
    if (step->branch == LEAF_BRANCH)
      continue;
    if (i >= awaited[step->branch]) {
      if (step->work.run)
        return false;
    } else if (step->after != NO_NODE && step->after >= awaited[graph->nodes[step->after].branch]) {
      awaited[graph->nodes[step->after].branch] = step->after + 1;
    }
  }
  return true;
}

static CUresult begin(CUstream stream, CUstreamCaptureMode mode) {
  if (stream->legacy)
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (stream->capture)
    return CUDA_ERROR_ILLEGAL_STATE;
  struct capture *begun = simulator_allocate(sizeof *begun);
  *begun = (struct capture){.next = captures,
                            .id = ++last_id,
                            .mode = mode,
                            .thread = pthread_self(),
                            .graph = graph_create(stream->device)};
  captures = begun;
  join(begun, stream);
  return CUDA_SUCCESS;
}

/* Gives the graph if the capture has ended, even in failure. */
static CUresult end(CUstream stream, CUgraph *graph) {
  struct capture *ended = stream->capture;
  if (!ended)
    return CUDA_ERROR_ILLEGAL_STATE;
  if (stream->branch != 0)
    return invalidate(ended, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  if (ended->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
      !pthread_equal(ended->thread, pthread_self()))
    return invalidate(ended, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  struct capture **link = &captures;
  while (*link != ended)
    link = &(*link)->next;
  *link = ended->next;
  *graph = ended->graph;
  for (int branch = 0; branch < ended->graph->branch_count; branch++)
    ended->streams[branch]->capture = NULL;
  bool invalidated = ended->invalidated;
  free(ended);
  if (invalidated)
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  return is_joined(*graph) ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
}

/* ---- For the rest of the simulator ---- */

CUresult check_unsafe_call(void) {
  CUresult result = CUDA_SUCCESS;
  pthread_mutex_lock(&stream_lock);
  for (struct capture *each = captures; each; each = each->next)
    if (forbids_this_thread(each))
      result = invalidate(each, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  pthread_mutex_unlock(&stream_lock);
  return result;
}

uint64_t simulator_capture_id(CUstream stream) {
  pthread_mutex_lock(&stream_lock);
  uint64_t id = stream->capture ? stream->capture->id : 0;
  pthread_mutex_unlock(&stream_lock);
  return id;
}

/* ---- Entry points ---- */

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  pthread_mutex_lock(&stream_lock);
  CUresult result = begin(stream, mode);
  pthread_mutex_unlock(&stream_lock);
  return result;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *out) {
  CUstream stream = NULL;
  CUgraph graph = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  pthread_mutex_lock(&stream_lock);
  CUresult result = end(stream, &graph);
  pthread_mutex_unlock(&stream_lock);
  *out = result == CUDA_SUCCESS ? graph : NULL;
  if (*out)
    simulator_count(SIMULATOR_GRAPH, +1);
  else if (graph)
    graph_release(graph);
  return result;
}

static CUresult describe_capture(const char *function, CUstream handle,
                                 CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(function, handle, &stream));
  pthread_mutex_lock(&stream_lock);
  const struct capture *ongoing = stream->capture;
  CUresult result = blocking_capture(stream) ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS;
  *status = !ongoing               ? CU_STREAM_CAPTURE_STATUS_NONE
            : ongoing->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                   : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  if (ongoing && id)
    *id = ongoing->id;
  if (ongoing && graph)
    *graph = ongoing->graph;
  pthread_mutex_unlock(&stream_lock);
  return result;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status) {
  return describe_capture(__func__, handle, status, NULL, NULL);
}

/* The form that every driver since CUDA 11.3 exports, although CUDA 13's header has dropped it. */
CUresult cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies,
                                   size_t *dependency_count) {
  RETURN_IF_FAILED(describe_capture(__func__, handle, status, id, graph));
  if (!dependencies || *status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
    return CUDA_SUCCESS;
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  pthread_mutex_lock(&stream_lock);
  stream->frontier = handle_of_node(capture_add(stream, NO_WORK).node);
  pthread_mutex_unlock(&stream_lock);
  *dependencies = &stream->frontier;
  *dependency_count = 1;
  return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 12030
CUresult cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies,
                                   const CUgraphEdgeData **edges, size_t *dependency_count) {
  (void)edges; /* they come only with the dependencies */
  return cuStreamGetCaptureInfo_v2(handle, status, id, graph, dependencies, dependency_count);
}
#endif

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  RETURN_IF_FAILED(enter_driver(__func__));
  CUstreamCaptureMode previous = thread_mode;
  thread_mode = *mode;
  *mode = previous;
  return CUDA_SUCCESS;
}
