/* The kernel's small files, in /proc and /sys. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Gives what fits as a string. False, with errno and an empty string, if it cannot be read. */
bool file_read_start(const char *path, char *text, size_t capacity);
