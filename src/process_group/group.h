/* The inside of a c10d_group. */
#pragma once

#include "backends/gpu/types.h"
#include "base/descriptor.h"
#include "collectives/backend.h"
#include "process_group/job.h"
#include "process_group/messages.h"
#include "process_group/options.h"

#include <c10d/collectives.h>

enum { MOST_LIST_ITEMS = 1 << 24 };

/* Room for a call's lists, kept from call to call. */
struct space {
  void *memory;
  size_t bytes;
};

/* It does not keep the contents. */
c10d_status space_reserve(struct space *space, size_t bytes);

struct c10d_group {
  struct backend *backends[2]; /* by device type; the CUDA one is NULL until the group is bound */
  uint64_t sequence;           /* of the last call made */
  uint32_t history;
  unsigned generation; /* fork_generation in the process that made it */
  bool may_spin, reproducible;
  int gpu;                     /* the one that it is bound to */
  struct gpu_queue *gpu_queue; /* NULL until then */
  struct gpu_settings gpu_settings;
  struct list allocations; /* of c10d_group_alloc */
  struct space space;
  struct space plan_space; /* for what becomes several calls */
  int *parent_ranks;       /* NULL for a job's first group */
  bool was_shrunk;
  struct job *job;
  struct wait_list *wait_list; /* of newcomers, or NULL */
  atomic_int holders;          /* the caller, and the job if it keeps the group */
  struct list_node kept;
  struct supervision supervision; /* of the numbered calls, which run one at a time */
  struct executor *worker;        /* runs those that have a work */
  pthread_mutex_t queued_lock;
  struct list queued; /* those among them that are on CPU tensors, until they end */
  struct messages messages;
  struct settings settings;
  struct mesh mesh;
  struct health health;
};

/* Every group is made in three steps: group_open, which makes this rank's card; some exchange of
 * the cards; and group_connect. With no `job`, it is the first group of a new one. */
c10d_status group_open(const struct settings *settings, struct job *job, const struct reach *reach,
                       c10d_group **out);

/* Collective. Takes over `cards`. The caller closes the group if this fails. The parent is NULL for
 * this process's first group of the job. A timeout of 0 is the group's. */
c10d_status group_connect(c10d_group *group, c10d_group *parent, int rank, int size,
                          struct card *cards, int64_t timeout_ms);

/* A rank that missed the others' going on would take closed sockets for deaths, and itself for a
 * majority. So the group goes on answering until its absentees have gone, or the job has. */
void group_keep_answering(c10d_group *group);

/* Frees the group. It waits for no peer if the group has failed. */
void group_close(c10d_group *group);

/* Returns `status`, with its message kept. */
c10d_status group_close_if_failed(c10d_group *group, c10d_status status);

__attribute__((cold)) c10d_status group_explain_unusable(const c10d_group *group,
                                                         const char *function);

static inline bool group_is_ours(const c10d_group *group) {
  return group && group->generation == fork_generation;
}

/* The first step of each public call. */
static inline c10d_status group_admit(const c10d_group *group, const char *function) {
  if (group_is_ours(group) && !health_has_failed(&group->health))
    return C10D_OK;
  c10d_status status = group_explain_unusable(group, function);
  return status != C10D_OK ? status : C10D_E_ARGUMENT;
}

static inline c10d_status group_check_rank(const c10d_group *group, int rank, const char *role) {
  if (rank >= 0 && rank < group->mesh.size)
    return C10D_OK;
  return FAIL(C10D_E_ARGUMENT, "%s is %d, but the group's ranks are 0 to %d", role, rank,
              group->mesh.size - 1);
}

/* Whether `device` is a GPU, and the group's if it is bound. */
c10d_status group_check_gpu(const c10d_group *group, c10d_device device);

/* The same, for the calls that cannot bind the group, as not all ranks make them. */
c10d_status group_check_bound(const c10d_group *group, c10d_device device);

/* A call's timeout of 0 is the group's. */
static inline int64_t group_timeout(const c10d_group *group, int64_t timeout_ms) {
  return timeout_ms ? timeout_ms : group->settings.timeout_ms;
}

static inline void group_supervise(c10d_group *group, struct supervision *supervision,
                                   int64_t timeout_ms) {
  supervision_start(supervision, &group->health, group_timeout(group, timeout_ms), group->may_spin);
}

/* How long each stage of destroying the group may take. It is never forever. */
static inline int64_t group_closing_time(const c10d_group *group) {
  const int64_t most_ms = 600000;
  return group->settings.timeout_ms < most_ms ? group->settings.timeout_ms : most_ms;
}
