/* The training text. Each different byte in it is a symbol, numbered from 0. */
#pragma once

#include <c10d/c10d.h>

struct text {
  c10d_tensor symbols; /* uint8 */
  size_t alphabet_size;
  unsigned char alphabet[256]; /* each symbol's byte */
};

/* Rank 0 reads the file and sends it to the others. Collective. If the file is no text of at least
 * `shortest` bytes, rank 0 says why, and all ranks get false. */
bool text_load(c10d_group *group, const char *path, size_t shortest, struct text *out);

void text_free(struct text *text);
