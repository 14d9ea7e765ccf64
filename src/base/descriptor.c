#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* All this is under the lock of fork.h. */
static struct entry {
  bool is_ours;
  void *attachment;
} * entries; /* by descriptor */
static size_t capacity;
static atomic_bool has_attachments;

/* Reading or writing these fails as it does on a closed stream. */
static int placeholders[STDERR_FILENO + 1], placeholder_count;

void descriptors_begin(void) {
  forks_hold();
  for (int fd = 0; fd <= STDERR_FILENO; fd++)
    if (fcntl(fd, F_GETFD) < 0)
      placeholders[placeholder_count++] = open("/", O_PATH | O_CLOEXEC);
}

void descriptors_end(void) {
  int cause = errno;
  while (placeholder_count > 0) {
    int fd = placeholders[--placeholder_count];
    if (fcntl(fd, F_GETFL) & O_PATH) /* unless another thread has just put a stream there */
      close(fd);
  }
  errno = cause;
  forks_allow();
}

static void close_entry(int fd) {
  free(entries[fd].attachment);
  entries[fd] = (struct entry){0};
  close(fd);
}

static void close_all_in_child(void) {
  for (size_t fd = 0; fd < capacity; fd++) {
    if (entries[fd].is_ours)
      close_entry((int)fd);
  }
}

__attribute__((constructor(101))) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, close_all_in_child);
}

static bool make_room(size_t fd) {
  if (fd < capacity)
    return true;
  size_t larger = 2 * fd + 256;
  struct entry *table = realloc(entries, larger * sizeof *table);
  if (!table)
    return false;
  memset(table + capacity, 0, (larger - capacity) * sizeof *table);
  entries = table;
  capacity = larger;
  return true;
}

int descriptor_adopt(int fd) {
  if (fd < 0)
    return -1;
  if (make_room((size_t)fd)) {
    entries[fd].is_ours = true;
    return fd;
  }
  close(fd);
  errno = ENOMEM;
  return -1;
}

void descriptor_close(int *fd) {
  if (*fd < 0)
    return;
  int cause = errno;
  forks_hold();
  close_entry(*fd);
  forks_allow();
  *fd = -1;
  errno = cause;
}

void descriptor_attach(int fd, void *memory) {
  forks_hold();
  entries[fd].attachment = memory;
  has_attachments = true;
  forks_allow();
}

void *descriptor_attachment(int fd) {
  if (!has_attachments)
    return NULL;
  forks_hold();
  void *memory = (size_t)fd < capacity ? entries[fd].attachment : NULL;
  forks_allow();
  return memory;
}

c10d_status doorbell_open(int *out) {
  *out = OPEN_DESCRIPTOR(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  return *out >= 0 ? C10D_OK : FAIL_ERRNO("cannot make an eventfd");
}

void doorbell_ring(int doorbell) {
  eventfd_write(doorbell, 1);
}

void doorbell_silence(int doorbell) {
  eventfd_t rings;
  eventfd_read(doorbell, &rings);
}
