#include "base/file.h"

#include "base/descriptor.h"

#include <fcntl.h>
#include <unistd.h>

bool file_read_start(const char *path, char *text, size_t capacity) {
  int fd = OPEN_DESCRIPTOR(open(path, O_RDONLY | O_CLOEXEC));
  ssize_t got = fd >= 0 ? read(fd, text, capacity - 1) : -1;
  descriptor_close(&fd);
  text[got > 0 ? got : 0] = '\0';
  return got >= 0;
}
