#include "device/nvtx.h"

/* The toolkit's NVTX is a header, which loads the profiler's library if there is one. */
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) (void)(name)
#define nvtxRangePop() (void)0
#endif

void nvtx_push(const char *name) {
  nvtxRangePushA(name);
}

void nvtx_pop(void) {
  nvtxRangePop();
}
