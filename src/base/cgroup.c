#include "base/cgroup.h"

#include "base/file.h"
#include "base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define NONE UINT64_MAX

/* The number after `label` in a file of the folder. Both "max" and -1 are NONE. */
static uint64_t read_number(const char *folder, const char *name, const char *label) {
  char path[PATH_MAX] = "", text[4096], *end;
  text_append(path, sizeof path, "%s/%s", folder, name);
  const char *found = file_read_start(path, text, sizeof text) ? strstr(text, label) : NULL;
  uint64_t number = found ? strtoull(found += strlen(label), &end, 10) : NONE;
  return found && end == found ? NONE : number;
}

static uint64_t cpus_in(const char *folder, bool is_old) {
  uint64_t quota = read_number(folder, is_old ? "cpu.cfs_quota_us" : "cpu.max", "");
  if (quota == NONE)
    return NONE;
  uint64_t period =
      is_old ? read_number(folder, "cpu.cfs_period_us", "") : read_number(folder, "cpu.max", " ");
  return period == 0 || period == NONE ? NONE : quota / period;
}

static uint64_t memory_in(const char *folder, bool is_old) {
  uint64_t limit = read_number(folder, is_old ? "memory.limit_in_bytes" : "memory.max", "");
  if (limit > UINT64_C(1) << 62)
    return NONE;
  uint64_t used = read_number(folder, is_old ? "memory.usage_in_bytes" : "memory.current", "");
  uint64_t idle =
      read_number(folder, "memory.stat", is_old ? "\ntotal_inactive_file " : "\ninactive_file ");
  uint64_t active =
      read_number(folder, "memory.stat", is_old ? "\ntotal_active_file " : "\nactive_file ");
  if (used == NONE || idle == NONE || active == NONE || idle + active > used)
    return limit;
  used -= idle + active;
  return used < limit ? limit - used : 0;
}

/* Finds the path in lines such as "4:cpu,cpuacct:/a", or else in version 2's "0::/a". */
static const char *find_path(char *lines, const char *controller, bool *is_old) {
  const char *unified = "";
  for (char *line; (line = strsep(&lines, "\n"));) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (line && !*controllers)
      unified = line;
    for (char *each; line && (each = strsep(&controllers, ","));)
      if ((*is_old = strcmp(each, controller) == 0))
        return line;
  }
  return unified;
}

/* A container may be told the host's path, and see its own group at the top. Going up gets there.
 */
static struct cgroup_limit tightest(const char *root, const char *controller,
                                    uint64_t read_limit(const char *folder, bool is_old)) {
  struct cgroup_limit limit = {NONE, 0};
  char lines[4096], folder[PATH_MAX] = "";
  bool is_old = false;
  text_append(folder, sizeof folder, "%s/proc/self/cgroup", root);
  file_read_start(folder, lines, sizeof lines);
  const char *path = find_path(lines, controller, &is_old);
  folder[0] = '\0';
  text_append(folder, sizeof folder, "%s/sys/fs/cgroup/%s", root, is_old ? controller : ".");
  char *top = folder + strlen(folder);
  text_append(folder, sizeof folder, "%s/", strcmp(path, "/") == 0 ? "" : path);
  for (char *slash; (slash = strrchr(top, '/'));) {
    struct stat status;
    *slash = '\0';
    uint64_t amount = read_limit(folder, is_old);
    if (amount < limit.amount && stat(folder, &status) == 0)
      limit = (struct cgroup_limit){amount, (uint32_t)status.st_ino};
  }
  return limit;
}

struct cgroup_limit cgroup_whole_cpus(const char *root) {
  return tightest(root, "cpu", cpus_in);
}

struct cgroup_limit cgroup_free_memory(const char *root) {
  return tightest(root, "memory", memory_in);
}
