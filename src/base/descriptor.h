/* The library's file descriptors. A forked child closes its copies of them: otherwise it would keep
 * a dead rank's sockets open, and the other ranks would not notice the death. */
#pragma once

#include "base/error.h"
#include "base/fork.h"

/* Between these two no thread forks, and no new descriptor gets a closed standard stream's number:
 * what the program printed would go into it. */
void descriptors_begin(void);
void descriptors_end(void);

/* Comes between them. Takes what a call such as socket() has just returned, with O_CLOEXEC, and
 * gives it back. -1 passes through, and errno says why whenever the result is -1. */
int descriptor_adopt(int fd);

static inline int descriptor_adopt_and_end(int fd) {
  fd = descriptor_adopt(fd);
  descriptors_end();
  return fd;
}

/* All three steps, around a call that does not block. */
#define OPEN_DESCRIPTOR(call) (descriptors_begin(), descriptor_adopt_and_end(call))

/* Closes *fd unless it is -1, and sets it to -1. Keeps errno. */
void descriptor_close(int *fd);

/* Gives it memory from malloc, which is freed when it is closed. The second gives that, or NULL. */
void descriptor_attach(int fd, void *memory);
void *descriptor_attachment(int fd);

/* A doorbell is a descriptor that one thread rings and another polls. */
c10d_status doorbell_open(int *out);
void doorbell_ring(int doorbell);
void doorbell_silence(int doorbell);
