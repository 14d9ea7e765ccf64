/* What c10d_group_alloc has given out. */
#pragma once

#include "process_group/group.h"

/* Frees what the program has not. Call it after gpu_unbind, which frees the GPU's share. */
void group_memory_release(c10d_group *group);
