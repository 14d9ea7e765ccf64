/* The version of these headers, and of the library that is running. */
#ifndef C10D_VERSION_H
#define C10D_VERSION_H

#include <c10d/export.h>

#define C10D_VERSION_MAJOR 1
#define C10D_VERSION_MINOR 1
#define C10D_VERSION_PATCH 0

/* The running library's version, as "major.minor.patch".
 * Local; does not block; cannot fail. */
C10D_API const char *c10d_version(void);

#endif
