#include "backends/shm/share.h"

#include "base/cgroup.h"
#include "base/descriptor.h"
#include "base/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

/* Free memory, with the caches that the kernel can drop. */
static size_t available_ram(size_t if_unknown) {
  static const char field[] = "MemAvailable:";
  char text[256];
  const char *line =
      file_read_start("/proc/meminfo", text, sizeof text) ? strstr(text, field) : NULL;
  return line ? strtoull(line + strlen(field), NULL, 10) * 1024 : if_unknown;
}

static size_t available_memory(void) {
  struct sysinfo host;
  if (sysinfo(&host) != 0)
    return SIZE_MAX;
  return available_ram(host.totalram * host.mem_unit) + host.freeswap * host.mem_unit;
}

static c10d_status check_cgroup(size_t part_bytes, int ranks) {
  uint64_t available = cgroup_free_memory("").amount;
  if (part_bytes <= available / (size_t)ranks)
    return C10D_OK;
  return FAIL(C10D_E_MEMORY,
              "%zu bytes for each of %d ranks are more than the %" PRIu64
              " bytes of free memory under the limit of their container or cgroup",
              part_bytes, ranks, available);
}

/* The kernel would go on reserving pages until it had to kill a process, and as pages that are only
 * reserved count against none, it might choose any. */
static c10d_status create(const struct mesh *mesh, size_t part_bytes, int *fd) {
  int ranks = mesh->size, in_cgroup = 1;
  for (int rank = 1; rank < ranks; rank++)
    in_cgroup += mesh->cards[rank].memory_cgroup == mesh->own.memory_cgroup;
  size_t available = available_memory();
  if (part_bytes > available / (size_t)ranks)
    return FAIL(C10D_E_MEMORY,
                "%zu bytes for each of %d ranks are more than this host's %zu bytes of free memory",
                part_bytes, ranks, available);
  TRY(check_cgroup(part_bytes, in_cgroup));
  return segment_create((size_t)ranks * part_bytes, fd);
}

static c10d_status hand_out(struct mesh *mesh, int fd, struct wait *wait) {
  for (int peer = 1; peer < mesh->size; peer++) {
    struct dial dial = dial_to(peer, PURPOSE_SEGMENT, fd);
    TRY(mesh_dial(mesh, &dial, wait));
    descriptor_close(&dial.fd);
  }
  return C10D_OK;
}

/* Rank 0 makes the segment. Every rank ends with its descriptor, or with -1 and maybe a reason. */
static c10d_status get_descriptor(struct mesh *mesh, size_t part_bytes, struct wait *wait,
                                  struct saved_error *trouble, int *fd) {
  if (mesh->rank == 0) {
    error_save(trouble, create(mesh, part_bytes, fd));
    return hand_out(mesh, *fd, wait);
  }
  struct arrival arrival;
  TRY(mesh_await(mesh, 0, PURPOSE_SEGMENT, wait, &arrival));
  descriptor_close(&arrival.fd);
  *fd = arrival.passed;
  return C10D_OK;
}

static c10d_status map_own_part(const struct mesh *mesh, int fd, size_t part_bytes,
                                struct segment *out) {
  size_t offset = (size_t)mesh->rank * part_bytes;
  if (mesh->own.memory_cgroup != mesh->cards[0].memory_cgroup) /* else rank 0 has counted it */
    TRY(check_cgroup(part_bytes, 1));
  TRY(segment_map(fd, (size_t)mesh->size * part_bytes, out));
  c10d_status status = segment_reserve(fd, offset, part_bytes);
  if (status == C10D_OK)
    segment_ask_for_huge_pages(out, offset, part_bytes);
  else
    segment_unmap(out);
  return status;
}

c10d_status segment_share(struct mesh *mesh, struct wait *wait, size_t part_bytes,
                          struct saved_error *trouble, struct segment *out) {
  int fd = -1;
  trouble->status = C10D_OK;
  c10d_status status = get_descriptor(mesh, part_bytes, wait, trouble, &fd);
  if (status == C10D_OK && trouble->status == C10D_OK)
    error_save(trouble, map_own_part(mesh, fd, part_bytes, out));
  descriptor_close(&fd);
  return status;
}
