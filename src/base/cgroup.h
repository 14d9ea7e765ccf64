/* The limits of this process's control groups, version 1 or 2, as containers and batch systems set
 * them. `root` is "", or in a test a folder that stands for "/". */
#pragma once

#include <stdint.h>

/* The tightest among its group and that one's ancestors. */
struct cgroup_limit {
  uint64_t amount; /* UINT64_MAX if there is none */
  uint32_t id;     /* equal for the processes of one host that share it */
};

struct cgroup_limit cgroup_whole_cpus(const char *root);

/* With the caches that the kernel can drop. */
struct cgroup_limit cgroup_free_memory(const char *root);
