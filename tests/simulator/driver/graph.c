/* Graphs, their launches, and the user objects that they keep alive. A launch runs each branch on a
 * stream of its own, so a dependency that was not captured is really missing. */
#include "graph.h"

#include "device/driver_forms.h"

#include <stdlib.h>

struct CUgraphExec_st {
  CUgraph graph;
  CUstream branches[MAX_BRANCHES + 1];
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
  (*executable)->branches[LEAF_BRANCH] = stream_add(graph->device, false);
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

static void replay_leaves(CUgraphExec executable, int after, struct simulator_mark mark) {
  CUgraph graph = executable->graph;
  for (const struct node *leaf = graph->nodes; leaf < graph->nodes + graph->node_count; leaf++)
    if (leaf->branch == LEAF_BRANCH && leaf->after == after)
      stream_append(executable->branches[LEAF_BRANCH], mark,
                    (struct simulator_work){.run = leaf->work.run, .data = leaf->work.data});
}

/* Every other branch starts by waiting for the first, and was joined back to it. */
static void replay(CUgraphExec executable, CUstream stream) {
  CUgraph graph = executable->graph;
  struct simulator_mark *marks = simulator_allocate((size_t)graph->node_count * sizeof *marks);
  CUstream trunk = executable->branches[0];
  replay_leaves(
      executable, NO_NODE,
      stream_append(trunk, stream_append(stream, executable->last_launch, NO_WORK), NO_WORK));
  for (int i = 0; i < graph->node_count; i++) {
    struct node step = graph->nodes[i];
    if (step.branch == LEAF_BRANCH)
      continue;
    step.work.release = NULL; /* the graph keeps it */
    marks[i] = stream_append(executable->branches[step.branch],
                             step.after == NO_NODE ? NO_MARK : marks[step.after], step.work);
    replay_leaves(executable, i, marks[i]);
  }
  stream_append(trunk, stream_append(executable->branches[LEAF_BRANCH], NO_MARK, NO_WORK), NO_WORK);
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

/* ---- Editing a graph ---- */

static int node_of(CUgraphNode handle) {
  return (int)(uintptr_t)handle - 1;
}

static CUresult add_leaf(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                         size_t count, struct simulator_work work) {
  if (count > 1)
    simulator_violation("a node with several dependencies is not simulated");
  pthread_mutex_lock(&stream_lock);
  *node = handle_of_node(graph_add_node(
      graph, (struct node){LEAF_BRANCH, count ? node_of(*dependencies) : NO_NODE, work}));
  pthread_mutex_unlock(&stream_lock);
  return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS *launch) {
  struct simulator_work work;
  RETURN_IF_FAILED(enter_driver(__func__));
  RETURN_IF_FAILED(prepare_launch(graph->device, launch, &work));
  return add_leaf(node, graph, dependencies, count, work);
}

static void run_host_node(void *data) {
  const CUDA_HOST_NODE_PARAMS *call = data;
  run_callback(call->fn, call->userData);
}

CUresult cuGraphAddHostNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                            size_t count, const CUDA_HOST_NODE_PARAMS *call) {
  RETURN_IF_FAILED(enter_driver(__func__));
  return add_leaf(node, graph, dependencies, count,
                  work_with_copy_of(run_host_node, call, sizeof *call));
}

static CUresult change_edge(CUgraph graph, const CUgraphNode *to, size_t count, int before,
                            int after) {
  pthread_mutex_lock(&stream_lock);
  struct node *leaf = &graph->nodes[node_of(*to)];
  if (count != 1 || leaf->branch != LEAF_BRANCH)
    simulator_violation("only the one edge into an added node can be changed here");
  bool is_valid = leaf->after == before;
  leaf->after = is_valid ? after : leaf->after;
  pthread_mutex_unlock(&stream_lock);
  return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                size_t count) {
  RETURN_IF_FAILED(enter_driver(__func__));
  return change_edge(graph, to, count, NO_NODE, node_of(*from));
}

CUresult cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   size_t count) {
  RETURN_IF_FAILED(enter_driver(__func__));
  return change_edge(graph, to, count, node_of(*from), NO_NODE);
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
