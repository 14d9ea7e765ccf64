/* Process groups. One group serves CPU and CUDA tensors. */
#ifndef C10D_GROUP_H
#define C10D_GROUP_H

#include <c10d/store.h>
#include <c10d/tensor.h>

typedef struct c10d_group c10d_group;

/* Writes every rank's `own`, of `size` bytes, to `all`, in rank order. c10d_group_create calls it
 * once, unless the group has one rank, and cannot time it out. */
typedef c10d_status c10d_allgather_callback(void *all, const void *own, size_t size, void *context);

/* Called roughly every 50 ms, on the caller's thread, while a call that runs there waits for
 * another rank. Returning true aborts the group, so that a program can honour Ctrl-C. Of the
 * group's functions it may call only c10d_group_abort. It is not called while the ranks look for
 * each other in a create or a shrink, while another thread runs the call, or inside NCCL. */
typedef bool c10d_interrupt_callback(void *context);

/* Zero means "default", and a NULL pointer to the options means "all defaults". At most one of
 * `url`, `store` and `allgather` says how the ranks meet; with none, the launcher does. */
typedef struct c10d_group_options {
  int rank, size;     /* size 0: ask the launcher; no launcher: a group of one */
  const char *url;    /* "tcp://host:port", where rank 0 listens, or "file:///path" */
  int64_t timeout_ms; /* for set-up, and for each call; default C10D_TIMEOUT, or 10 minutes */
  int reproducible;   /* non-zero: CUDA tensors get the CPU's bits too */
  int padding;        /* must be zero */
  c10d_store *store;  /* used only until c10d_group_create returns, under the prefix "c10d" */
  c10d_allgather_callback *allgather; /* likewise */
  void *allgather_context;
  const char *interface; /* comma-separated names or addresses; default C10D_INTERFACE, or all */
  const char *secret;    /* only processes that have it can join; default C10D_SECRET, or none */
  c10d_interrupt_callback *interrupt; /* groups made from this one have it too */
  void *interrupt_context;
  int reserved[18]; /* must be zero */
} c10d_group_options;

C10D_STATIC_ASSERT(sizeof(c10d_group_options) == 160 && offsetof(c10d_group_options, url) == 8 &&
                   offsetof(c10d_group_options, timeout_ms) == 16 &&
                   offsetof(c10d_group_options, reproducible) == 24 &&
                   offsetof(c10d_group_options, store) == 32 &&
                   offsetof(c10d_group_options, secret) == 64 &&
                   offsetof(c10d_group_options, interrupt) == 72);

/* Finds the job's other ranks and connects to them. c10d_group_destroy frees the group.
 * Collective; blocks. Fails: C10D_E_ARGUMENT for a bad option or setting; C10D_E_RENDEZVOUS if the
 * launcher's variables are unusable, the port is taken or the ranks disagree; C10D_E_TIMEOUT if
 * some never come; C10D_E_PEER if one is lost; C10D_E_UNSUPPORTED for a secret in a build without
 * libsodium; with the store's error or the callback's status. */
C10D_API c10d_status c10d_group_create(const c10d_group_options *options, c10d_group **out);

/* Ties the group to this rank's GPU, as ncclCommInitRank does. The first CUDA collective does it
 * too; a CUDA send, receive or graph capture before that is refused, and so is another GPU after.
 * Collective; blocks. Fails: argument and group errors. If a rank lacks the GPU, a driver or
 * memory, or NCCL fails to start, all get that rank's error, and the group still serves CPU tensors
 * and may try again. */
C10D_API c10d_status c10d_group_bind(c10d_group *group, c10d_device device);

/* How a group uses its GPUs. All ranks pass the same. Zero means "default", and a NULL pointer to
 * the options means "all defaults". The first seven are NCCL's ncclConfig_t for this group alone;
 * NCCL's variables overrule them, and an NCCL that lacks one ignores it, as staging does all. */
typedef struct c10d_bind_options {
  int min_ctas, max_ctas; /* the thread blocks of a kernel, and so its share of the GPU */
  int cluster_size;       /* cgaClusterSize */
  int cta_policy;         /* NCCL_CTA_POLICY_ flags; NCCL 2.27 */
  int nvls_ctas;          /* NCCL 2.27 */
  int traffic_class;      /* NCCL 2.26 */
  const char *net_name;   /* such as "IB" or "Socket" */

  /* Non-zero: from NCCL 2.29.7, c10d_group_alloc gives symmetric windows, for NCCL's quickest
   * kernels. All ranks must then pass a call the same offsets in the same allocations. */
  int symmetric;

  /* Non-zero: the group's calls need not wait for the calling thread's earlier ones in other groups
   * on this GPU, nor those for them. They can deadlock unless their kernels fit on it together. */
  int unordered;
  int reserved[22]; /* must be zero */
} c10d_bind_options;

C10D_STATIC_ASSERT(sizeof(c10d_bind_options) == 128 &&
                   offsetof(c10d_bind_options, net_name) == 24 &&
                   offsetof(c10d_bind_options, unordered) == 36);

/* c10d_group_bind, with options, which the groups that are split from this one inherit.
 * Collective; blocks. Fails: as c10d_group_bind does; C10D_E_ARGUMENT if the ranks' options differ,
 * or if the group is bound already with others. */
C10D_API c10d_status c10d_group_bind_with(c10d_group *group, c10d_device device,
                                          const c10d_bind_options *options);

/* For several GPUs in one process: makes a bound group with a rank for each device of each of the
 * parent's ranks, in that order. out[i] is the rank of devices[i], and needs c10d_group_destroy.
 * Use each from a thread of its own, or all from one thread with c10d_batch_begin. Collective, with
 * from 1 to 256 different GPUs on each rank; blocks. Fails: argument and group errors. If a new
 * rank cannot start, all get its error and no group, and the parent goes on. */
C10D_API c10d_status c10d_group_from_devices(c10d_group *parent, const c10d_device *devices,
                                             size_t n, const c10d_bind_options *options,
                                             c10d_group **out);

/* Makes one group of each `color`, with its ranks in the order of `key` and then of their ranks
 * here. A negative color gives NULL. The new group may outlive this one, and c10d_group_destroy
 * frees it. If this group is bound to a GPU, so is the new one.
 * Collective; blocks, perhaps until the group's CUDA calls have ended. Fails: argument and group
 * errors. An error in connecting a new group reaches only its ranks, and does not fail this one. */
C10D_API c10d_status c10d_group_split(c10d_group *group, int color, int key, c10d_group **out);

/* Two splits, for the usual two levels: `within` gets this host's ranks, and `across` those of each
 * host that have this rank's local rank. `across` may be NULL, if it is on all ranks.
 * Collective; blocks. Fails: as c10d_group_split does. */
C10D_API c10d_status c10d_group_split_by_host(c10d_group *group, c10d_group **within,
                                              c10d_group **across);

/* Makes a group whose rank r is ranks[r] of `parent`. It may run beside the parent's other calls.
 * The new group is not bound to a GPU, and c10d_group_destroy frees it.
 * Collective among the `n` listed ranks, which pass the same list; any other that calls it gets
 * NULL. It blocks. Fails: argument and group errors; an empty list is refused. Lists that differ,
 * or that only some members refuse, fail the parent with C10D_E_TIMEOUT. */
C10D_API c10d_status c10d_group_from_ranks(c10d_group *parent, const int *ranks, size_t n,
                                           c10d_group **out);

/* Makes a group of a failed one's survivors, in their old order, even if more ranks die meanwhile.
 * A group that has not failed is aborted first. All groups that were made from it fail too, on
 * every rank, with its error. The new one is not bound to a GPU. Both groups need
 * c10d_group_destroy. Collective among the survivors; blocks. Fails: C10D_E_TIMEOUT unless more
 * than half of the ranks that are not known to be dead take part; C10D_E_PEER on a rank that came
 * after the timeout, and was left out; C10D_E_ARGUMENT if `failed` has been passed before. */
C10D_API c10d_status c10d_group_shrink(c10d_group *failed, c10d_group **survivors);

/* Zero means "default", and a NULL pointer to the options means "all defaults". */
typedef struct c10d_grow_options {
  /* "tcp://host:port": the first rank on each host takes newcomers at that port. "file:///path":
   * rank 0 does, and says there where. The default is where the job's ranks met. */
  const char *url;
  int64_t wait_ms; /* how long to wait for newcomers; default not at all */
  int count;       /* how many to wait for, and the most to admit; default one, and all that wait */
  /* Non-zero: newcomers go in the order of job ranks, and so into the places of lost ranks. By
   * default they follow the running ranks. */
  int restore_ranks;
  int reserved[10]; /* must be zero */
} c10d_grow_options;

C10D_STATIC_ASSERT(sizeof(c10d_grow_options) == 64 && offsetof(c10d_grow_options, count) == 16);

/* Makes a group of this one's ranks and of processes that wait in c10d_group_join. It gives NULL if
 * none is admitted. One that dies or stalls on the way costs a few seconds, and is left out. The
 * new group is not bound to a GPU. Both groups work, and need c10d_group_destroy. Collective;
 * blocks. Fails: argument and group errors; C10D_E_RENDEZVOUS if the port is taken, after which the
 * group goes on. A rank that is lost meanwhile may instead fail the new group. */
C10D_API c10d_status c10d_group_grow(c10d_group *group, const c10d_grow_options *options,
                                     c10d_group **grown);

/* Tells all ranks the same number of waiting newcomers, at the cost of a small allgather. A group
 * listens for them from its first such call, or c10d_group_grow, so they take a moment to show.
 * `url` is as in c10d_grow_options.
 * Collective; blocks. Fails: as c10d_group_grow does. */
C10D_API c10d_status c10d_group_count_newcomers(c10d_group *group, const char *url, int *count);

/* Waits at `url`, or where the launcher says, until a running job admits this process. `rank` and
 * `size`, or the launcher, say which job rank it would like; else it gets the lowest that is free.
 * In a rank that `c10d run` has restarted, the first c10d_group_create does this.
 * Collective with the job's c10d_group_grow; blocks. Fails: C10D_E_TIMEOUT if it is not admitted in
 * time; C10D_E_RENDEZVOUS if its secret or settings are not the job's; C10D_E_ARGUMENT for `store`
 * or `allgather`; otherwise as c10d_group_create does. */
C10D_API c10d_status c10d_group_join(const c10d_group_options *options, c10d_group **out);

/* Allocates uninitialised elements that the group's other ranks can reach, for c10d_group_free to
 * release. On the CPU, in a group on one host, a large collective needs no copy if all ranks'
 * tensors lie in such memory; a forked child cannot touch it. On a GPU this binds the group if need
 * be, and registers the memory with NCCL: if one rank passes such memory to a call, all must.
 * Collective, with the same count and dtype on all ranks; blocks. Fails: argument and group errors.
 * If one rank lacks the memory all get its error, and the group goes on. */
C10D_API c10d_status c10d_group_alloc(c10d_group *group, size_t count, c10d_dtype dtype,
                                      c10d_device device, c10d_tensor *out);

/* Frees a tensor from c10d_group_alloc. c10d_group_destroy frees what is left, after a failure too.
 * Collective; blocks until the group's collectives and CUDA calls have ended. Fails: argument and
 * group errors. */
C10D_API c10d_status c10d_group_free(c10d_group *group, c10d_tensor tensor);

/* Registers the program's own memory with NCCL, which can then move it without a copy. If one rank
 * passes registered memory to a call, all must. A CUDA tensor needs a bound group; for a CPU one,
 * or an empty one, this does nothing. c10d_group_destroy undoes what is left.
 * Local; may block on the GPU. Fails: argument and group errors. */
C10D_API c10d_status c10d_group_register(c10d_group *group, c10d_tensor tensor);

/* Undoes one c10d_group_register of a tensor that starts there. Do it before freeing the memory.
 * Local; blocks until the group's CUDA calls have ended. Fails: argument and group errors. */
C10D_API c10d_status c10d_group_deregister(c10d_group *group, c10d_tensor tensor);

/* Waits for all the calls that this rank has under way in the group, on its GPU too, and for the
 * replays of CUDA graphs that have reached their first call of the group.
 * Local; blocks, within those calls' timeouts. Fails: with the group's error, if it has one. */
C10D_API c10d_status c10d_group_sync(c10d_group *group);

/* Fails the group: this rank's calls end with C10D_E_ABORTED, and the others' with C10D_E_PEER.
 * Safe from any thread, beside anything but c10d_group_destroy. NULL is allowed.
 * Local; blocks only briefly, to tell the other ranks; cannot fail. */
C10D_API void c10d_group_abort(c10d_group *group);

/* Lets pending calls finish, tells the other ranks that this one is done, and frees the group,
 * whatever the status. CPU receives that nothing matches within a second end with C10D_E_ABORTED.
 * Works stay, until a wait or a release. It does nothing for NULL, or in a forked child.
 * Local, but a rank that ends without it counts as lost, unless it exits with status 0. It blocks:
 * calls that outlast the group's timeout, or 10 minutes if that is less, are aborted, and each
 * later step has that limit too. Fails: with the error of a call that was still pending, but not
 * with an earlier one. */
C10D_API c10d_status c10d_group_destroy(c10d_group *group);

/* Whether the group has failed.
 * Local; does not block. Fails: with the group's first error, whose message is then in
 * c10d_last_error. */
C10D_API c10d_status c10d_group_error(const c10d_group *group);

/* This rank, and the number of ranks: in the group, and among its ranks on this host. Each is -1
 * for NULL.
 * Local; does not block; cannot fail. */
C10D_API int c10d_group_rank(const c10d_group *group);
C10D_API int c10d_group_size(const c10d_group *group);
C10D_API int c10d_group_local_rank(const c10d_group *group);
C10D_API int c10d_group_local_size(const c10d_group *group);

/* What `rank` was in the group that this one was made from, or `rank` itself if there is none. -1
 * if `rank` is not in the group, or is a newcomer.
 * Local; does not block; cannot fail. */
C10D_API int c10d_group_parent_rank(const c10d_group *group, int rank);

/* What `rank` was in the job's first group, through any splits and shrinks; for a newcomer, the
 * place that it took. -1 if `rank` is not in the group.
 * Local; does not block; cannot fail. */
C10D_API int c10d_group_job_rank(const c10d_group *group, int rank);

/* Likewise this process's local rank in the job's first group, and so the GPU that it should use.
 * -1 for NULL.
 * Local; does not block; cannot fail. */
C10D_API int c10d_group_job_local_rank(const c10d_group *group);

/* What serves this device's tensors: "shm", "gloo_tcp", "ucx", "nccl" or "staged"; later releases
 * may add names. NULL for a GPU that the group is not bound to. Local; does not block; cannot fail.
 */
C10D_API const char *c10d_group_backend(const c10d_group *group, c10d_device device);

#endif
