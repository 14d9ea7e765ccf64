/* A rank's card: how to reach it, and what the other ranks must know of it. Starting a group is
 * getting everyone's card to everyone. */
#pragma once

#include "base/secret.h"
#include "transport/reach.h"

/* Changes with any struct that travels between ranks. */
enum { WIRE_VERSION = 2 };

struct card {
  uint64_t key[2];         /* random; a connection to this rank must present it */
  uint64_t countersign[2]; /* random; this rank shows it to those who dial */
  uint64_t nonce;          /* random; rank 0's names the group */
  uint64_t host;     /* equal where Unix sockets reach: one kernel and one network namespace */
  uint64_t cpus[16]; /* the CPUs that it may run on */
  union address tcp[MOST_ADDRESSES], local;
  int32_t pid;
  int32_t job_rank, job_local_rank; /* in the group that the job began with */
  int32_t parent_rank;              /* of a grown group's ranks; -1 for a newcomer */
  uint8_t transport, algorithm, reproducible, encrypts; /* settings that all must share */
  uint16_t has_rdma, cpu_quota;               /* the latter in whole CPUs, or UINT16_MAX */
  uint32_t cpu_cgroup, memory_cgroup, unused; /* the ids of its tightest limits, or 0 */
  char host_name[64];
  unsigned char seal[SEAL_BYTES];
};

/* The kernel's, or "" where /proc is missing. */
enum { BOOT_ID_CAPACITY = 40 };
c10d_status read_boot_id(char out[BOOT_ID_CAPACITY]);

/* Whether this process can use an InfiniBand or RoCE port that is up. */
bool host_has_rdma_device(void);

/* Fills in all but the addresses and settings. */
c10d_status card_describe_process(struct card *card);

/* The name of a setting that all ranks must share and these two do not, or NULL. */
const char *cards_differing_setting(const struct card *a, const struct card *b);

/* "rank 3 (pid 4711 on node7)", or in a subgroup "rank 1 (pid 4711 on node7, job rank 3)" */
struct rank_name {
  char text[136];
};
struct rank_name card_name(const struct card *card, int rank);
