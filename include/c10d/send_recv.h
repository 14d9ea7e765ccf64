/* Messages between two ranks. Any thread may make these calls.
 *
 * Messages from one rank with one tag arrive in order. A send may block until its receive. A
 * receive whose count or dtype is not the message's gives C10D_E_MISMATCH, and fails the group.
 * Tags are not negative. A rank may send to itself, with a work or within a c10d_exchange.
 *
 * On the CPU, a blocking call starts at once unless a queued collective's tensors overlap its own.
 * It returns only after the queued collectives have ended. A call with a work waits for neither.
 *
 * CUDA tensors need a bound group, and run in order with its other CUDA calls. They match in order
 * whatever their tags, so a wrong tag is a mismatch too, and a rank can send itself one only within
 * a c10d_exchange. */
#ifndef C10D_SEND_RECV_H
#define C10D_SEND_RECV_H

#include <c10d/group.h>
#include <c10d/work.h>

/* Sends the tensor to rank `to`.
 * Pairwise; blocks as `call` says, perhaps until the receive. Fails: argument and group errors. */
C10D_API c10d_status c10d_send(c10d_group *group, c10d_tensor tensor, int to, int tag,
                               const c10d_call *call);

/* Fills the tensor with the next message from rank `from` that has this tag.
 * Pairwise; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_recv(c10d_group *group, c10d_tensor tensor, int from, int tag,
                               const c10d_call *call);

/* Receives the next message with this tag from any rank, and sets *from unless that is NULL.
 * Pairwise; blocks as `call` says. Fails: argument and group errors; C10D_E_UNSUPPORTED for a CUDA
 * tensor. */
C10D_API c10d_status c10d_recv_any(c10d_group *group, c10d_tensor tensor, int *from, int tag,
                                   const c10d_call *call);

/* As the sender or the tag, in c10d_recv_up_to and c10d_probe. */
#define C10D_ANY (-1)

/* What was sent. */
typedef struct c10d_message {
  int from, tag;
  size_t count;
  c10d_dtype dtype;
  int reserved[3];
} c10d_message;

C10D_STATIC_ASSERT(sizeof(c10d_message) == 32 && offsetof(c10d_message, count) == 8 &&
                   offsetof(c10d_message, dtype) == 16);

/* Receives a message of the tensor's dtype and of at most its count, and leaves the rest of the
 * tensor alone. It sets *got, unless that is NULL, when it ends well. With any tag, a sender's
 * messages come in the order in which they were sent. Pairwise; blocks as `call` says.
 * Fails: argument and group errors; C10D_E_UNSUPPORTED for a CUDA tensor. */
C10D_API c10d_status c10d_recv_up_to(c10d_group *group, c10d_tensor tensor, int from, int tag,
                                     c10d_message *got, const c10d_call *call);

/* Describes the message that such a receive would get, and leaves it there. `got` may be NULL. It
 * sees only messages of CPU tensors. Local; blocks for up to `wait_ms`, which may be 0 or
 * C10D_FOREVER. Fails: argument and group errors. Finding none is no failure. */
C10D_API c10d_status c10d_probe(c10d_group *group, int from, int tag, int64_t wait_ms,
                                c10d_message *got, bool *found);

/* One send or receive of a c10d_exchange. */
typedef struct c10d_transfer {
  c10d_tensor tensor;
  int peer, tag;
} c10d_transfer;

C10D_STATIC_ASSERT(sizeof(c10d_transfer) == 32 && offsetof(c10d_transfer, peer) == 24 &&
                   offsetof(c10d_transfer, tag) == 28);

/* Sends and receives that progress together, so that a ring or a swap cannot deadlock. They are all
 * on one device, and no receive may overlap another tensor.
 * Pairwise, with each peer; blocks as `call` says. Fails: argument and group errors. */
C10D_API c10d_status c10d_exchange(c10d_group *group, const c10d_transfer *sends, size_t send_count,
                                   const c10d_transfer *receives, size_t receive_count,
                                   const c10d_call *call);

#endif
