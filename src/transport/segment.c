#include "transport/segment.h"

#include "base/descriptor.h"
#include "base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

c10d_status segment_create(size_t bytes, int *fd) {
  struct rlimit limit;
  *fd = -1;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) /* or SIGXFSZ is raised */
    return FAIL(C10D_E_SYSTEM, "%zu bytes of shared memory exceed `ulimit -f`", bytes);
  *fd = OPEN_DESCRIPTOR(memfd_create("c10d", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (*fd >= 0 && ftruncate(*fd, (off_t)bytes) == 0 &&
      fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
    return C10D_OK;
  descriptor_close(fd);
  return FAIL_ERRNO("cannot make %zu bytes of shared memory", bytes);
}

c10d_status segment_reserve(int fd, size_t offset, size_t bytes) {
  /* In steps, as a signal undoes the whole of an interrupted call. */
  const size_t step = 256 * KIB;
  for (size_t done = 0; done < bytes;) {
    size_t length = min_size(bytes - done, step);
    if (fallocate(fd, 0, (off_t)(offset + done), (off_t)length) == 0)
      done += length;
    else if (errno != EINTR)
      return FAIL_ERRNO("cannot reserve %zu bytes of shared memory", bytes);
  }
  return C10D_OK;
}

/* A huge page needs an aligned address. This finds one that was free a moment ago, as a hint. */
static void *place_for(size_t bytes) {
  if (bytes % HUGE_PAGE != 0)
    return NULL;
  void *room = mmap(NULL, bytes + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED)
    return NULL;
  munmap(room, bytes + HUGE_PAGE);
  return (void *)round_up((uintptr_t)room, HUGE_PAGE);
}

c10d_status segment_map(int fd, size_t bytes, struct segment *out) {
  struct stat file;
  int seals = fcntl(fd, F_GET_SEALS);
  if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &file) != 0 ||
      (size_t)file.st_size != bytes)
    return FAIL(C10D_E_SYSTEM, "a peer's shared memory did not arrive, or has the wrong size "
                               "(this process may be out of descriptors: see `ulimit -n`)");
  forks_hold();
  void *memory = mmap(place_for(bytes), bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (memory != MAP_FAILED)
    madvise(memory, bytes, MADV_DONTFORK);
  forks_allow();
  if (memory == MAP_FAILED)
    return FAIL_ERRNO("cannot map %zu bytes of shared memory", bytes);
  *out = (struct segment){memory, bytes};
  return C10D_OK;
}

void segment_unmap(struct segment *segment) {
  if (segment->memory)
    munmap(segment->memory, segment->bytes);
  segment->memory = NULL;
}

void segment_ask_for_huge_pages(const struct segment *segment, size_t offset, size_t bytes) {
  enum { COLLAPSE = 25 }; /* MADV_COLLAPSE of Linux 6.1, which needs no setting of the system's */
  if (bytes % HUGE_PAGE == 0)
    madvise(segment->memory + offset, bytes, COLLAPSE);
}
