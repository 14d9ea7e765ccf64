/* What submit adds for a call on CUDA tensors. */
#pragma once

#include "process_group/submit.h"

/* Binds the group if it is not bound. That is a call of its own, with its own number. */
c10d_status gpu_call_bind(const struct request *request);

/* Checks what only the GPU's backend can, and points the request at that backend. */
c10d_status gpu_call_admit(struct request *request);
