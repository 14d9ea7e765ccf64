#include "base/descriptor.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

unsigned fork_generation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool *is_ours; /* by descriptor */
static size_t capacity;

static void lock_table(void) {
  pthread_mutex_lock(&lock);
}

void forks_allow(void) {
  pthread_mutex_unlock(&lock);
}

static void close_all_in_child(void) {
  for (size_t fd = 0; fd < capacity; fd++) {
    if (is_ours[fd])
      close((int)fd);
    is_ours[fd] = false;
  }
  fork_generation++;
  forks_allow();
}

static void watch_forks(void) {
  pthread_atfork(lock_table, forks_allow, close_all_in_child);
}

void forks_hold(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  lock_table();
}

static bool make_room(size_t fd) {
  if (fd < capacity)
    return true;
  size_t larger = 2 * fd + 256;
  bool *table = realloc(is_ours, larger);
  if (!table)
    return false;
  memset(table + capacity, 0, larger - capacity);
  is_ours = table;
  capacity = larger;
  return true;
}

int descriptor_adopt(int fd) {
  if (fd < 0)
    return -1;
  if (make_room((size_t)fd)) {
    is_ours[fd] = true;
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
  lock_table();
  is_ours[*fd] = false;
  close(*fd);
  forks_allow();
  *fd = -1;
  errno = cause;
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
