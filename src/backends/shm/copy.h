/* Copies of which one side is in another core's cache. */
#pragma once

#include <stddef.h>

/* The two do not overlap, unless they are the same. They may be NULL if there are no bytes. */
void copy_across_cores(void *to, const void *from, size_t bytes);
