/* What becomes of the groups that a program has not destroyed when it exits. */
#pragma once

/* From now on, an exit with status 0 leaves in order those subgroups whose ancestors have all been
 * destroyed. That is how an MPI program ends. */
void process_exit_watch(void);
