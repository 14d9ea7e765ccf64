/* In a build without the CUDA toolkit the check fails, so no other step is reached. */
#include "kernels/site.h"

#include "device/device.h"

static c10d_status check(const struct site *site, const c10d_tensor *tensor, const char *role) {
  (void)tensor, (void)role;
  return device_check(site->device.index);
}

const struct site_steps gpu_site_steps = {.check = check};
