/* For a procedure with a step that may fail on some ranks only, and that should then fail on all
 * and leave the group usable. */
#pragma once

#include "process_group/submit.h"

/* Collective. If any rank's `status` is a failure, all get the lowest such rank's, with its
 * message, and the request spares the group. */
c10d_status request_agree(struct request *request, c10d_status status);

/* The same for a step that takes time. *unfinished goes in as this rank's, and comes out true if
 * any rank's is. */
c10d_status request_agree_so_far(struct request *request, c10d_status status, bool *unfinished);
