/* The manual's fragments leave out the checks of statuses, so these programs check their effects.
 */
#pragma once

#include "../../examples/check.h"

#define VERIFY(condition)                                                                          \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "%s:%d: %s is false; the last error is \"%s\"\n", __FILE__, __LINE__,        \
              #condition, c10d_last_error());                                                      \
      exit(EXIT_FAILURE);                                                                          \
    }                                                                                              \
  } while (0)
