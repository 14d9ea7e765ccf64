#include "base/file.h"

#include "base/descriptor.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool file_read_start(const char *path, char *text, size_t capacity) {
  int fd = OPEN_DESCRIPTOR(open(path, O_RDONLY | O_CLOEXEC));
  ssize_t got = fd >= 0 ? read(fd, text, capacity - 1) : -1;
  descriptor_close(&fd);
  text[got > 0 ? got : 0] = '\0';
  return got >= 0;
}

static bool write_all(int fd, const char *bytes, size_t size, off_t offset) {
  for (size_t done = 0; done < size;) {
    ssize_t written = offset < 0 ? write(fd, bytes + done, size - done)
                                 : pwrite(fd, bytes + done, size - done, offset + (off_t)done);
    if (written < 0 && errno != EINTR)
      return false;
    done += written > 0 ? (size_t)written : 0;
  }
  return true;
}

bool file_write_all(int fd, const char *bytes, size_t size, off_t offset) {
  sigset_t raised, callers, pending;
  sigemptyset(&raised);
  sigaddset(&raised, SIGPIPE);
  sigaddset(&raised, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &raised, &callers);
  sigpending(&pending);
  bool is_written = write_all(fd, bytes, size, offset);
  int cause = errno, signal = cause == EPIPE ? SIGPIPE : SIGXFSZ;
  sigemptyset(&raised);
  sigaddset(&raised, signal);
  if (!is_written && !sigismember(&pending, signal))
    sigtimedwait(&raised, NULL, &(struct timespec){0});
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
  errno = cause;
  return is_written;
}
