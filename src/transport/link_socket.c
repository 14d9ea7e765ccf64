/* A link whose socket carries the bytes. */
#include "transport/link.h"

#include <stdlib.h>

static ssize_t write_socket(struct link *link, const struct iovec *pieces, int count) {
  return socket_write(link->fd, pieces, count);
}

static ssize_t read_socket(struct link *link, const struct iovec *pieces, int count) {
  return socket_read(link->fd, pieces, count);
}

c10d_status link_socket_create(struct link **out) {
  static const struct link_type type = {.write = write_socket, .read = read_socket};
  if (!(*out = malloc(sizeof **out)))
    return FAIL_MEMORY("a link");
  **out = (struct link){&type, -1, false};
  return C10D_OK;
}
