/* Checks a collective's arguments, and fills in its request. */
#pragma once

#include "process_group/submit.h"

/* A public collective's arguments. Those that it does not have are NULL or 0. */
struct arguments {
  enum collective collective;
  const c10d_tensor *out, *in;
  const c10d_reduce_op *op;
  int root;
  bool uneven;
  const size_t *counts;
  const size_t *in_counts; /* of an uneven alltoall, whose `counts` are the output's */
};

/* Checks one pair of an allreduce. */
c10d_status check_same_shape(const c10d_tensor *out, const c10d_tensor *in);

/* Allreduce, reduce and broadcast: the tensors are alike. */
c10d_status describe_whole(struct request *request, const struct arguments *arguments);

/* Allgather, gather, reduce_scatter and scatter: one tensor is a part of the other's shape. */
c10d_status describe_parts(struct request *request, const struct arguments *arguments);

c10d_status describe_alltoall(struct request *request, const struct arguments *arguments);
