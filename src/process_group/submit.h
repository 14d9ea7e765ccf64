/* The way from a described call to its backend: its number, its record and its supervision. */
#pragma once

#include "process_group/group.h"

/* A call as the public function has described it. */
struct request {
  struct call call;
  c10d_device device;
};

/* Takes the group's next number for the call and runs it. `verdict` is what came of describing it:
 * a call that was refused takes its number too, so that it is never paired with the next one. */
c10d_status submit(c10d_group *group, struct request *request, const c10d_call *options,
                   const char *function, c10d_status verdict);
