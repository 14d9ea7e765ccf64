#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>

char *buffer_room(struct buffer *buffer, size_t size) {
  if (!buffer->bytes || size > buffer->capacity - buffer->size) {
    size_t capacity = buffer->size + buffer->size / 2 + size + 64;
    char *bytes = realloc(buffer->bytes, capacity);
    buffer->failed |= !bytes;
    if (!bytes)
      return NULL;
    buffer->bytes = bytes;
    buffer->capacity = capacity;
  }
  return buffer->bytes + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size) {
  char *room = size ? buffer_room(buffer, size) : NULL;
  if (room) {
    memcpy(room, bytes, size);
    buffer->size += size;
  }
}

void buffer_drop_front(struct buffer *buffer, size_t size) {
  buffer->size -= size;
  if (size && buffer->size)
    memmove(buffer->bytes, buffer->bytes + size, buffer->size);
}

void buffer_free(struct buffer *buffer) {
  free(buffer->bytes);
  *buffer = (struct buffer){0};
}
