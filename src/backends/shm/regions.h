/* The memory of c10d_group_alloc on one host. A region is one segment with a part for each rank,
 * and every rank maps all of it. All ranks make and free regions in the same order, so an index
 * names the same one everywhere. */
#pragma once

#include "backends/shm/share.h"

struct region {
  struct segment segment; /* no memory where the index is free */
  size_t part_bytes;
};

struct regions {
  struct region *all;
  size_t length;
  int rank;
  bool were_asked_for; /* the same on all ranks, even while one is being made */
};

/* Collective. The status is for failures of the group. A rank that cannot make or map its part
 * gives the reason in *trouble, and any other gets that part in *own. */
c10d_status regions_add(struct regions *regions, struct mesh *mesh, struct wait *wait, size_t bytes,
                        struct saved_error *trouble, void **own);
void regions_remove(struct regions *regions, const void *own);
void regions_close(struct regions *regions);

/* Where some bytes lie in their rank's part, in one word that other ranks can follow. */
struct whereabouts {
  __extension__ uint64_t region : 20; /* 1 + its index, or 0 for memory that is in none */
  __extension__ uint64_t offset : 44; /* a part is less than 16 TiB */
};

struct whereabouts regions_locate(const struct regions *regions, const void *data, size_t bytes);

/* NULL unless that many bytes lie there. */
char *regions_follow(const struct regions *regions, int rank, struct whereabouts whereabouts,
                     size_t bytes);
