/* Reading the kernel's small files, and writing without raising a signal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Gives what fits as a string. False, with errno and an empty string, if it cannot be read. */
bool file_read_start(const char *path, char *text, size_t capacity);

/* Writes at `offset`, or at the file's own position if that is -1. A closed pipe or `ulimit -f`
 * gives false and errno, like any other failure, in place of SIGPIPE or SIGXFSZ. */
bool file_write_all(int fd, const char *bytes, size_t size, off_t offset);
