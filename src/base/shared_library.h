/* Libraries that are loaded when first needed, so that c10d runs on machines without them. */
#pragma once

#include "base/error.h"

#include <dlfcn.h>

struct symbol {
  const char *name;
  void *slot; /* the function pointer to set */
};

/* Names are expanded first: cuda.h turns cuMemAlloc into cuMemAlloc_v2, and the symbol must be the
 * one whose signature the header gave. */
#define SYMBOL_NAME(name) #name
#define SYMBOL_OF(table, name) {SYMBOL_NAME(name), &table.name},
#define FUNCTION_POINTER(name) __typeof__(name) *name;

/* `scope` is RTLD_LOCAL or RTLD_GLOBAL. The library stays loaded. C10D_E_UNSUPPORTED, with the
 * loader's reason, if it or one of the symbols is missing. */
c10d_status shared_library_load(const char *file, int scope, const struct symbol *symbols,
                                size_t count);

/* Keeps this library loaded, as something outside it now points at its code. */
void shared_library_keep_own(void);
