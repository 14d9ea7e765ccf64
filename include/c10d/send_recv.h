/* Messages between two ranks. Any thread may make these calls.
 *
 * Messages from one rank with one tag arrive in order. A send may block until its receive. A
 * receive whose count or dtype is not the message's gives C10D_E_MISMATCH, and fails the group.
 * Tags are not negative. A rank may send to itself, with a work or within a c10d_exchange.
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
