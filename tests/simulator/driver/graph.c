/* Graphs, their launches, and the user objects that they keep alive. A launch runs each branch on a
 * stream of its own, so a dependency that was not captured is really missing. */
#include "graph.h"

#include <stdlib.h>

struct CUgraphExec_st {
  CUgraph graph;
  CUstream branches[MAX_BRANCHES];
  struct simulator_mark last_launch;
};

CUgraph graph_create(int device) {
  CUgraph graph = simulator_allocate(sizeof *graph);
  graph->references = 1;
  graph->device = device;
  return graph;
}

int graph_add_node(CUgraph graph, struct node added) {
  graph->nodes = simulator_grow(graph->nodes, (size_t)graph->node_count, sizeof added);
  graph->nodes[graph->node_count] = added;
  return graph->node_count++;
}

void graph_release(CUgraph graph) {
  if (--graph->references > 0)
    return;
  for (int i = 0; i < graph->node_count; i++)
    work_release(graph->nodes[i].work);
  free(graph->nodes);
  free(graph);
}

CUresult cuGraphDestroy(CUgraph graph) {
  RETURN_IF_FAILED(enter_driver(__func__));
  if (!graph)
    return CUDA_ERROR_INVALID_VALUE;
  graph_release(graph);
  simulator_count(SIMULATOR_GRAPH, -1);
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
  RETURN_IF_FAILED(enter_driver(__func__));
  if (!graph)
    return CUDA_ERROR_INVALID_VALUE;
  if (flags != 0)
    simulator_violation("%s: flags are not simulated", __func__);
  graph->references++;
  *executable = simulator_allocate(sizeof **executable);
  (*executable)->graph = graph;
  pthread_mutex_lock(&stream_lock);
  for (int branch = 0; branch < graph->branch_count; branch++)
    (*executable)->branches[branch] = stream_add(graph->device, false);
  pthread_mutex_unlock(&stream_lock);
  simulator_count(SIMULATOR_GRAPH, +1);
  return CUDA_SUCCESS;
}

/* Returns at once; launches under way still run. */
CUresult cuGraphExecDestroy(CUgraphExec executable) {
  RETURN_IF_FAILED(enter_driver(__func__));
  if (!executable)
    return CUDA_ERROR_INVALID_VALUE;
  graph_release(executable->graph);
  free(executable);
  simulator_count(SIMULATOR_GRAPH, -1);
  return CUDA_SUCCESS;
}

static void end_launch(void *graph) {
  graph_release(graph);
}

/* Every other branch starts by waiting for the first, and was joined back to it. */
static void replay(CUgraphExec executable, CUstream stream) {
  CUgraph graph = executable->graph;
  struct simulator_mark *marks = simulator_allocate((size_t)graph->node_count * sizeof *marks);
  CUstream trunk = executable->branches[0];
  stream_append(trunk, stream_append(stream, executable->last_launch, NO_WORK), NO_WORK);
  for (int i = 0; i < graph->node_count; i++) {
    struct node step = graph->nodes[i];
    step.work.release = NULL; /* the graph keeps it */
    marks[i] = stream_append(executable->branches[step.branch],
                             step.after == NO_NODE ? NO_MARK : marks[step.after], step.work);
  }
  graph->references++;
  executable->last_launch =
      stream_append(stream, stream_append(trunk, NO_MARK, NO_WORK),
                    (struct simulator_work){.release = end_launch, .data = graph});
  free(marks);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  CUstream stream = NULL;
  RETURN_IF_FAILED(enter_any_stream(__func__, handle, &stream));
  if (!executable)
    return CUDA_ERROR_INVALID_VALUE;
  pthread_mutex_lock(&stream_lock);
  CUresult result = capture_check_wait(stream, stream->device);
  if (result == CUDA_SUCCESS)
    replay(executable, stream);
  pthread_mutex_unlock(&stream_lock);
  return result;
}

/* ---- User objects ---- */

struct CUuserObject_st {
  atomic_uint references;
  CUhostFn destroy;
  void *data;
};

static void *destroy_late(void *data) {
  CUuserObject object = data;
  simulator_be_late();
  run_callback(object->destroy, object->data);
  free(object);
  return NULL;
}

/* The destructor runs on a thread of the driver's, and nothing waits for it. */
static void release_object(void *data) {
  CUuserObject object = data;
  if (--object->references == 0)
    start_detached_thread(destroy_late, object);
}

CUresult cuUserObjectCreate(CUuserObject *object, void *data, CUhostFn destroy,
                            unsigned int references, unsigned int flags) {
  RETURN_IF_FAILED(enter_driver(__func__));
  if (!destroy || references == 0 || flags != CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)
    return CUDA_ERROR_INVALID_VALUE;
  *object = simulator_allocate(sizeof **object);
  **object = (struct CUuserObject_st){references, destroy, data};
  return CUDA_SUCCESS;
}

CUresult cuUserObjectRetain(CUuserObject object, unsigned int count) {
  RETURN_IF_FAILED(enter_driver(__func__));
  object->references += count;
  return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned int count) {
  RETURN_IF_FAILED(enter_driver(__func__));
  if (count == 0 || count > object->references)
    simulator_violation("%s: the caller does not own %u references", __func__, count);
  object->references -= count - 1;
  release_object(object);
  return CUDA_SUCCESS;
}

/* Each reference is held by a node that does nothing. */
CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned int count,
                                 unsigned int flags) {
  RETURN_IF_FAILED(enter_driver(__func__));
  if (!graph || !object || count == 0)
    return CUDA_ERROR_INVALID_VALUE;
  if (!(flags & CU_GRAPH_USER_OBJECT_MOVE))
    object->references += count;
  pthread_mutex_lock(&stream_lock);
  for (unsigned i = 0; i < count; i++)
    graph_add_node(graph, (struct node){0, NO_NODE, {.release = release_object, .data = object}});
  pthread_mutex_unlock(&stream_lock);
  return CUDA_SUCCESS;
}
