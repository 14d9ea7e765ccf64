#include "text.h"

#include "../check.h"
#include "console.h"

#include <errno.h>
#include <string.h>

enum { CHUNK = 1 << 20, LONGEST = 1 << 30 };

/* In chunks, as a pipe has no size. */
static bool read_stream(FILE *file, const char *path, char **bytes, size_t *size) {
  while (!feof(file)) {
    char *grown = realloc(*bytes, *size + CHUNK);
    if (!grown)
      return console_error("out of memory for %s", path);
    *bytes = grown;
    size_t got = fread(grown + *size, 1, CHUNK, file);
    if (ferror(file))
      return console_error("cannot read %s: %s", path, strerror(errno));
    if (memchr(grown + *size, '\0', got))
      return console_error("%s has a NUL byte, so it is not text in ASCII or UTF-8", path);
    *size += got;
    if (*size > LONGEST)
      return console_error("%s is larger than 1 GiB; train on a part of it", path);
  }
  return true;
}

static bool read_file(const char *path, size_t shortest, char **bytes, size_t *size) {
  FILE *file = fopen(path, "rb");
  if (!file)
    return console_error("cannot open %s: %s", path, strerror(errno));
  bool complete = read_stream(file, path, bytes, size);
  fclose(file);
  if (complete && *size < shortest)
    return console_error("%s has %zu bytes, but the model needs at least %zu", path, *size,
                         shortest);
  return complete;
}

static void number_symbols(struct text *text) {
  unsigned char *bytes = text->symbols.data, symbol_of[256] = {0};
  bool seen[256] = {false};
  for (size_t i = 0; i < text->symbols.count; i++) {
    if (!seen[bytes[i]]) {
      seen[bytes[i]] = true;
      symbol_of[bytes[i]] = (unsigned char)text->alphabet_size;
      text->alphabet[text->alphabet_size++] = bytes[i];
    }
    bytes[i] = symbol_of[bytes[i]];
  }
}

bool text_load(c10d_group *group, const char *path, size_t shortest, struct text *out) {
  char *bytes = NULL;
  size_t size = 0;
  if (c10d_group_rank(group) == 0 && !read_file(path, shortest, &bytes, &size))
    size = 0; /* tells the others */
  *out = (struct text){0};
  check(c10d_broadcast_bytes(group, &out->symbols, bytes, size, 0, NULL));
  free(bytes);
  if (out->symbols.count == 0) {
    text_free(out);
    return false;
  }
  number_symbols(out);
  return true;
}

void text_free(struct text *text) {
  check(c10d_tensor_free(text->symbols));
}
