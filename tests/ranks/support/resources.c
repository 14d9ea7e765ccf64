#include "ranks/support/resources.h"

#include "ranks/support/rank.h"

#include <dirent.h>
#include <stdio.h>

static int count_descriptors(void) {
  DIR *folder = opendir("/proc/self/fd");
  int count = 0;
  EXPECT(folder);
  while (readdir(folder))
    count++;
  closedir(folder);
  return count;
}

static int count_lines_with(const char *path, const char *text) {
  FILE *file = fopen(path, "re");
  char line[512];
  int count = 0;
  while (file && fgets(line, sizeof line, file))
    count += strstr(line, text) != NULL;
  if (file)
    fclose(file);
  return count;
}

/* By name, as a sanitizer or the CUDA driver has threads too. */
static int count_threads(void) {
  DIR *folder = opendir("/proc/self/task");
  int count = 0;
  EXPECT(folder);
  for (struct dirent *entry; (entry = readdir(folder));) {
    char path[300];
    snprintf(path, sizeof path, "/proc/self/task/%s/comm", entry->d_name);
    count += count_lines_with(path, "c10d-");
  }
  closedir(folder);
  return count;
}

struct resources resources_now(void) {
  return (struct resources){count_descriptors(), count_threads(),
                            count_lines_with("/proc/self/maps", "memfd:c10d")};
}

void expect_resources(struct resources expected) {
  struct resources now = resources_now();
  for (int tries = 0; tries < 200 && memcmp(&now, &expected, sizeof now) != 0; tries++) {
    sleep_ms(10);
    now = resources_now();
  }
  EXPECT_THAT(memcmp(&now, &expected, sizeof now) == 0,
              "%d descriptors, %d threads and %d mappings, where there were %d, %d and %d",
              now.descriptors, now.threads, now.shared_mappings, expected.descriptors,
              expected.threads, expected.shared_mappings);
}
