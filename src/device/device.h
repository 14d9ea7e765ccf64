/* GPU memory, for the code above that knows no CUDA. The driver is loaded by the first of these
 * calls. Without one, or in a CPU-only build, each gives C10D_E_UNSUPPORTED and says what is
 * missing. None changes the caller's current device. */
#pragma once

#include <c10d/tensor.h>

/* Whether GPU `index` exists and can be used. */
c10d_status device_check(int index);

c10d_status device_alloc(int index, size_t bytes, void **out); /* bytes > 0 */
c10d_status device_free(int index, void *memory);

/* Waits for all work on the GPUs involved, copies, and waits for the copy. One side may be the
 * CPU. */
c10d_status device_copy(void *to, c10d_device to_device, const void *from, c10d_device from_device,
                        size_t bytes);

/* The driver's version and the number of GPUs, in words. */
c10d_status device_describe(char *text, size_t capacity);
