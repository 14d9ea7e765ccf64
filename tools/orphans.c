#include "orphans.h"

#include "base/clock.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t parent_of(const char *pid) {
  char path[300], line[512] = "";
  snprintf(path, sizeof path, "/proc/%s/stat", pid);
  FILE *file = fopen(path, "re");
  if (!file)
    return 0;
  line[fread(line, 1, sizeof line - 1, file)] = '\0';
  fclose(file);
  const char *name_end = strrchr(line, ')'); /* then a space, the state, and the parent */
  return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

/* Each orphan that dies hands its own children to this one, so it goes on until none is left. */
void kill_orphans(void) {
  while (waitpid(-1, NULL, WNOHANG) >= 0) {
    DIR *processes = opendir("/proc");
    if (!processes)
      return;
    for (struct dirent *entry; (entry = readdir(processes));) {
      pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
      if (pid > 0 && parent_of(entry->d_name) == getpid())
        kill(pid, SIGKILL);
    }
    closedir(processes);
    clock_nap(MILLISECOND);
  }
}
