/* A newcomer's way into a running job. */
#pragma once

#include "process_group/group.h"

c10d_status join_job(const c10d_group_options *options, const struct settings *settings,
                     c10d_group **out);
