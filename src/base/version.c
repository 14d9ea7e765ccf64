#include <c10d/version.h>

#define QUOTE(number) #number
#define DOTTED(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *c10d_version(void) {
  return DOTTED(C10D_VERSION_MAJOR, C10D_VERSION_MINOR, C10D_VERSION_PATCH);
}
