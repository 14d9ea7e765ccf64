/* Entry points that the imitated version of NCCL may lack. */
#pragma once

#include <nccl.h>
#include <stdbool.h>

/* The loader may call these before a sanitizer's runtime has started. */
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))

__attribute__((visibility("hidden"))) bool version_has(int first_version);

/* Exports `function` as `name`. The loader asks the resolver on each look-up, so dlsym gives NULL
 * for a version that is too old, and a program that calls it anyway crashes. */
#define EXPORT_SINCE(major, minor, patch, name, function)                                          \
  UNINSTRUMENTED __attribute__((used)) static __typeof__(function) *resolve_##name(void) {         \
    return version_has(NCCL_VERSION(major, minor, patch)) ? function : NULL;                       \
  }                                                                                                \
  __typeof__(function) name __attribute__((ifunc("resolve_" #name)));
