/* Named ranges on a profiler's timeline. Without a profiler each costs one test of a pointer. */
#pragma once

void nvtx_push(const char *name);
void nvtx_pop(void);
