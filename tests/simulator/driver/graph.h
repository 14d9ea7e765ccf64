/* A graph is the list of what was captured. Each captured stream is a branch of it. */
#pragma once

#include "stream.h"

#include <stdatomic.h>

#define MAX_BRANCHES 32
#define NO_NODE (-1)

/* For the nodes that the program adds to a capture itself. Each follows one node, and none follows
 * it. */
#define LEAF_BRANCH MAX_BRANCHES

/* Follows the nodes before it on its branch, and the node `after`. */
struct node {
  int branch, after;
  struct simulator_work work;
};

struct CUgraph_st {
  atomic_int references; /* the handle, each executable graph, and each launch under way */
  int device, branch_count, node_count;
  struct node *nodes;
};

CUgraph graph_create(int device);

static inline CUgraphNode handle_of_node(int node) {
  return (CUgraphNode)(uintptr_t)(node + 1);
}

/* With stream_lock held. Gives the node's number. */
int graph_add_node(CUgraph graph, struct node added);

/* Without stream_lock. The last reference releases the nodes' work. */
void graph_release(CUgraph graph);
