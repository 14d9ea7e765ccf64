#include "base/shared_library.h"

#include <string.h>

c10d_status shared_library_load(const char *file, int scope, const struct symbol *symbols,
                                size_t count) {
  void *library = dlopen(file, RTLD_NOW | scope);
  if (!library)
    return FAIL(C10D_E_UNSUPPORTED, "%s", dlerror());
  for (size_t i = 0; i < count; i++) {
    void *function = dlsym(library, symbols[i].name);
    if (!function)
      return FAIL(C10D_E_UNSUPPORTED, "%s is too old to have %s", file, symbols[i].name);
    memcpy(symbols[i].slot, &function, sizeof function);
  }
  return C10D_OK;
}

void shared_library_keep_own(void) {
  static const char within = 0;
  Dl_info own;
  if (dladdr(&within, &own))
    dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
