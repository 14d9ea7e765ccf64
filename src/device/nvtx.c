#include "device/nvtx.h"

#include <pthread.h>

/* The toolkit's NVTX is a header, which loads the profiler's library if there is one. */
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxInitialize(reserved) (void)0
#define nvtxRangePushA(name) (void)(name)
#define nvtxRangePop() (void)0
#endif

static void initialize(void) {
  nvtxInitialize(NULL);
}

/* NVTX would start itself, but with plain stores that another thread's first range races with. */
void nvtx_push(const char *name) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize);
  nvtxRangePushA(name);
}

void nvtx_pop(void) {
  nvtxRangePop();
}
