#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

unsigned fork_generation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry {
  bool is_ours;
  void *attachment;
} * entries; /* by descriptor */
static size_t capacity;
static atomic_bool has_attachments;

static void lock_table(void) {
  pthread_mutex_lock(&lock);
}

static void unlock_table(void) {
  pthread_mutex_unlock(&lock);
}

/* Reading or writing these fails as it does on a closed stream. */
static int placeholders[STDERR_FILENO + 1], placeholder_count;

static void occupy_closed_streams(void) {
  for (int fd = 0; fd <= STDERR_FILENO; fd++)
    if (fcntl(fd, F_GETFD) < 0)
      placeholders[placeholder_count++] = open("/", O_PATH | O_CLOEXEC);
}

void forks_allow(void) {
  int cause = errno;
  while (placeholder_count > 0)
    close(placeholders[--placeholder_count]);
  errno = cause;
  unlock_table();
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
  fork_generation++;
  unlock_table();
}

static void watch_forks(void) {
  pthread_atfork(lock_table, unlock_table, close_all_in_child);
}

void forks_hold(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  lock_table();
  occupy_closed_streams();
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
  lock_table();
  close_entry(*fd);
  unlock_table();
  *fd = -1;
  errno = cause;
}

void descriptor_attach(int fd, void *memory) {
  lock_table();
  entries[fd].attachment = memory;
  has_attachments = true;
  unlock_table();
}

void *descriptor_attachment(int fd) {
  if (!has_attachments)
    return NULL;
  lock_table();
  void *memory = (size_t)fd < capacity ? entries[fd].attachment : NULL;
  unlock_table();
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
