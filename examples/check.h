/* The examples' error handling: say what went wrong, and end. */
#pragma once

#include <c10d/c10d.h>

#include <stdio.h>
#include <stdlib.h>

static inline void check(c10d_status status) {
  if (status != C10D_OK) {
    fprintf(stderr, "%s: %s\n", c10d_status_name(status), c10d_last_error());
    exit(EXIT_FAILURE);
  }
}
