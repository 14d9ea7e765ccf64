/* Bytes that grow. A zeroed buffer is empty. */
#pragma once

#include "base/text.h"

struct buffer {
  char *bytes;
  size_t size, capacity;
  bool failed; /* memory ran out at some point, so that a run of appends needs one check */
};

/* Room for `size` more bytes, which the caller counts in once they are written. NULL if it failed.
 */
char *buffer_room(struct buffer *buffer, size_t size);

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_drop_front(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);

static inline struct span buffer_span(const struct buffer *buffer) {
  return (struct span){buffer->bytes, buffer->size};
}
