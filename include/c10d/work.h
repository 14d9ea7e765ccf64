/* Calls that run while the caller goes on. */
#ifndef C10D_WORK_H
#define C10D_WORK_H

#include <c10d/status.h>

/* One call under way. A wait or a release frees it, and nothing else does; it may outlive its
 * group. */
typedef struct c10d_work c10d_work;

/* A call on CPU tensors blocks, or with `work` returns at once. A call on CUDA tensors is enqueued
 * on `stream` and returns. Zero means "default", and a NULL pointer to the options means "all
 * defaults".
 *
 * Options, lists and CPU factors are copied before a call returns. Tensors, and whatever else the
 * call writes to, are borrowed until it ends.
 *
 * A call on a stream that is being captured in a CUDA graph can have no `work`, and needs the nccl
 * backend. It is otherwise refused with C10D_E_UNSUPPORTED. */
typedef struct c10d_call {
  c10d_work **work;     /* gets the work; left NULL by a call that fails at once */
  void *stream;         /* a cudaStream_t, ignored on the CPU; default: the legacy stream */
  int64_t timeout_ms;   /* from when the call starts to run; default: the group's */
  uint64_t reserved[5]; /* must be zero */
} c10d_call;

C10D_STATIC_ASSERT(sizeof(c10d_call) == 64 && offsetof(c10d_call, stream) == 8 &&
                   offsetof(c10d_call, timeout_ms) == 16);

/* Waits for the call to end, and frees the work, whatever the status. Unlike PyTorch's Work.wait,
 * it makes the host wait for a call on CUDA tensors too: c10d_work_wait_stream does not. Local;
 * blocks. Fails: with the call's own status. */
C10D_API c10d_status c10d_work_wait(c10d_work *work);

/* Frees the work. The call goes on, and c10d_group_sync waits for it. NULL is allowed.
 * Local; does not block; cannot fail. */
C10D_API void c10d_work_release(c10d_work *work);

/* Says whether the call has ended. It does not free the work.
 * Local; blocks for up to `wait_ms`; 0 means not at all. Fails: with the call's own status, once it
 * has ended. *done is set even then, and is false after an argument error. */
C10D_API c10d_status c10d_work_test(c10d_work *work, int64_t wait_ms, bool *done);

/* Waits for one of the works, frees it, and sets its entry to NULL and *index to its place. It
 * skips NULL entries; if all are NULL, *index is n. They may be of any calls and groups. Local;
 * blocks. Fails: with that call's own status. After an argument error *index is n. */
C10D_API c10d_status c10d_work_wait_any(c10d_work **works, size_t n, size_t *index);

/* The same, but it frees nothing, and *index is n also if none has ended in time.
 * Local; blocks for up to `wait_ms`. Fails: as c10d_work_wait_any. */
C10D_API c10d_status c10d_work_test_any(c10d_work *const *works, size_t n, int64_t wait_ms,
                                        size_t *index);

/* Ends a receive that nothing has matched, whose status is then C10D_E_ABORTED. The group goes on,
 * and the work must still be freed. Any other call on CPU tensors goes on, with *cancelled false.
 * A thread that waits for it meanwhile must use a test, which does not free the work.
 * Local; does not block on a peer. Fails: C10D_E_UNSUPPORTED for a call on CUDA tensors. */
C10D_API c10d_status c10d_work_cancel(c10d_work *work, bool *cancelled);

/* Gives a send, a receive or an exchange of CPU tensors a new timeout, which counts from now. So
 * one that is posted far ahead can start with C10D_FOREVER, and get a limit once it is needed.
 * Local; does not block on a peer. Fails: C10D_E_ARGUMENT unless `timeout_ms` is positive;
 * C10D_E_UNSUPPORTED for any other call. */
C10D_API c10d_status c10d_work_set_timeout(c10d_work *work, int64_t timeout_ms);

/* Makes `stream`, a cudaStream_t, wait for a call on CUDA tensors. It does not free the work. If
 * the call fails later, the stream goes on with undefined outputs, so the program must still ask
 * for the status before it trusts them. Local; does not block. Fails: C10D_E_ARGUMENT for a call on
 * CPU tensors; with the call's own status, if it has ended. */
C10D_API c10d_status c10d_work_wait_stream(c10d_work *work, void *stream);

/* For one thread that drives several ranks, as ncclGroupStart and ncclGroupEnd are: an enqueue can
 * wait for the other ranks' enqueues. Between these two, this thread's collectives, sends and
 * receives of CUDA tensors are checked and numbered, but only the outermost end, or a wait for any
 * of them, enqueues them: the GPUs side by side, and each GPU's in order. They cannot use the
 * per-thread default stream. A local call that would overtake them is refused.
 * Local; the end blocks as those enqueues do. Fails: at the end, with the error of a group that has
 * a call in the batch; C10D_E_ARGUMENT for an end without a beginning. */
C10D_API c10d_status c10d_batch_begin(void);
C10D_API c10d_status c10d_batch_end(void);

#endif
