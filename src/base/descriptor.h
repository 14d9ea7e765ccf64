/* The library's file descriptors. A forked child closes its copies of them: otherwise it would keep
 * a dead rank's sockets open, and the other ranks would not notice the death. */
#pragma once

#include "base/error.h"

/* Takes what a call such as socket() has just returned, with O_CLOEXEC, and gives it back. -1
 * passes through, and errno says why whenever the result is -1. */
int descriptor_adopt(int fd);

/* Closes *fd unless it is -1, and sets it to -1. Keeps errno. */
void descriptor_close(int *fd);

/* Grows by one in each forked child. What was made under another value belongs to an ancestor. */
extern unsigned fork_generation;

/* A doorbell is a descriptor that one thread rings and another polls. */
c10d_status doorbell_open(int *out);
void doorbell_ring(int doorbell);
void doorbell_silence(int doorbell);
