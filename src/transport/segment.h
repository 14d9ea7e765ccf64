/* Shared memory: a memfd, passed to other ranks over a Unix socket. Nothing is left in /dev/shm,
 * and its size limit does not apply. A forked child does not inherit the mapping. */
#pragma once

#include "base/error.h"

struct segment {
  char *memory;
  size_t bytes;
};

/* The size is sealed, so no peer can shrink it under a mapping. */
c10d_status segment_create(size_t bytes, int *fd);

/* Reserves pages now, near this rank's CPU, so that using them later cannot raise SIGBUS. */
c10d_status segment_reserve(int fd, size_t offset, size_t bytes);

/* Fails unless the segment is sealed at exactly this size. The descriptor may then be closed. */
c10d_status segment_map(int fd, size_t bytes, struct segment *out);
void segment_unmap(struct segment *segment);

/* For reserved pages. It does nothing unless they fill huge ones and the kernel has some. */
void segment_ask_for_huge_pages(const struct segment *segment, size_t offset, size_t bytes);
