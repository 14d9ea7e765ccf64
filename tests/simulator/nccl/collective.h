/* The way of a collective from its entry point to its stream. */
#pragma once

#include "communicator.h"

struct collective {
  const char *name;
  void (*kernel)(const struct collective *call); /* runs on the stream's thread */
  ncclComm_t communicator;
  CUstream stream;
  const void *input; /* device addresses */
  void *output;
  size_t count;
  struct reduction reduction;
};

/* Enqueues a copy of `call`, with the communicator entered. May give ncclInProgress. */
ncclResult_t collective_launch(const struct collective *call);

/* For kernels: the host memory behind `count` elements at a device address. */
char *collective_resolve(const struct collective *call, const void *address, size_t count);

/* For kernels: false if the communicator was aborted, upon which a kernel just returns. */
bool collective_exchange(const struct collective *call, const struct transfer *transfers,
                         size_t count);
