/* Process groups. One group serves CPU and CUDA tensors. */
#ifndef C10D_GROUP_H
#define C10D_GROUP_H

#include <c10d/store.h>
#include <c10d/tensor.h>

typedef struct c10d_group c10d_group;

/* Gives every rank all ranks' `size` bytes, in rank order. */
typedef c10d_status c10d_allgather_callback(void *all, const void *own, size_t size, void *context);

/* Asked about every 50 ms, on the caller's own thread, while a call that runs there waits for
 * another rank. True aborts the group. This is how a language's runtime honours Ctrl-C. Of the
 * group's functions it may call only c10d_group_abort. It is not asked while the ranks look for
 * each other in a create or a shrink, nor while another thread runs the call. */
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
  const char *interface; /* names or addresses, apart by commas; default C10D_INTERFACE, or all */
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

/* Ties the group to this rank's GPU, for good. The first CUDA collective does it too; a CUDA send,
 * receive or graph capture before that is refused.
 * Collective; blocks. Fails: argument and group errors. If a rank lacks the GPU, a driver or
 * memory, or NCCL fails to start, all get that rank's error, and the group still serves CPU tensors
 * and may try again. */
C10D_API c10d_status c10d_group_bind(c10d_group *group, c10d_device device);

/* Makes one group of each `color`, with its ranks in the order of `key` and then of their ranks
 * here. A negative color gives NULL. The new group does not depend on this one. If this one is
 * bound to a GPU, it may wait for its CUDA calls, and the new one is bound too. c10d_group_destroy
 * frees it.
 * Collective; blocks. Fails: argument and group errors. One that arises within a new group fails
 * only that one. */
C10D_API c10d_status c10d_group_split(c10d_group *group, int color, int key, c10d_group **out);

/* Makes a group whose rank r is ranks[r] of `parent`. It may run beside the parent's other calls.
 * The new group is not bound to a GPU, and c10d_group_destroy frees it.
 * Collective among the `n` listed ranks, which pass the same list; any other that calls it gets
 * NULL. It blocks. Fails: argument and group errors; lists that differ give C10D_E_TIMEOUT. */
C10D_API c10d_status c10d_group_from_ranks(c10d_group *parent, const int *ranks, size_t n,
                                           c10d_group **out);

/* Makes a group of a failed one's survivors, in their old order, and goes on through further
 * deaths. A group that has not failed is aborted first. The new one is not bound to a GPU.
 * Destroy both groups later.
 * Collective among the survivors; blocks. Fails: C10D_E_TIMEOUT unless more than half of the ranks
 * that are not known to be dead take part; C10D_E_PEER on a rank that came after the timeout, and
 * was left out; C10D_E_ARGUMENT the second time. */
C10D_API c10d_status c10d_group_shrink(c10d_group *failed, c10d_group **survivors);

/* Memory that the group's other ranks can reach without a copy. On the CPU, in a group on one host,
 * a collective goes without copies whenever all ranks' tensors lie in such memory; a forked child
 * cannot touch it. On a GPU it is registered with NCCL, and all ranks must pass such memory to a
 * call if one does; it binds the group if need be.
 * Collective, with the same count and dtype on all ranks; blocks. Fails: argument and group errors.
 * If one rank lacks the memory all get its error, and the group goes on. */
C10D_API c10d_status c10d_group_alloc(c10d_group *group, size_t count, c10d_dtype dtype,
                                      c10d_device device, c10d_tensor *out);

/* Frees a tensor from c10d_group_alloc. c10d_group_destroy frees what is left, after a failure too.
 * Collective; blocks until the group's collectives and CUDA calls have ended. Fails: argument and
 * group errors. */
C10D_API c10d_status c10d_group_free(c10d_group *group, c10d_tensor tensor);

/* Waits for all that this rank has under way in the group, on its GPU too, but not for replays
 * of CUDA graphs.
 * Local; blocks. Fails: with the group's error, if it has one. */
C10D_API c10d_status c10d_group_sync(c10d_group *group);

/* Fails the group: this rank's calls end with C10D_E_ABORTED, and the others' with C10D_E_PEER.
 * Safe from any thread, beside anything but c10d_group_destroy. NULL is allowed.
 * Local; blocks only briefly, to tell the other ranks; cannot fail. */
C10D_API void c10d_group_abort(c10d_group *group);

/* Lets what is under way finish, tells the other ranks that this one is done, and frees everything,
 * whatever the status. Receives that nothing matches within a second end with C10D_E_ABORTED. NULL
 * is allowed.
 * Local, but a rank that exits without it counts as lost. Each of its few waits blocks for up to
 * the group's timeout, or 10 minutes if that is less, and what is left is aborted. In a forked
 * child it does nothing. Fails: with the error of a call that was still under way, but not with one
 * that the group had before. */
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
 * if it is no rank.
 * Local; does not block; cannot fail. */
C10D_API int c10d_group_parent_rank(const c10d_group *group, int rank);

/* What serves this device's tensors: "shm", "gloo_tcp", "nccl" or "staged"; later releases may add
 * names. NULL for a GPU that the group is not bound to.
 * Local; does not block; cannot fail. */
C10D_API const char *c10d_group_backend(const c10d_group *group, c10d_device device);

#endif
