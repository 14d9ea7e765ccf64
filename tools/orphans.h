/* What the ranks leave behind. */
#pragma once

/* Kills and reaps every descendant of this process, which must be a subreaper. */
void kill_orphans(void);
