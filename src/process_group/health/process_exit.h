/* A process that exits with status 0 leaves its groups in order, so that what it sent arrives. */
#pragma once

void process_exit_watch(void);
