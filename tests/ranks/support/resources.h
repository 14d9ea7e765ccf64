/* What this process holds, for tests of leaks. */
#pragma once

struct resources {
  int descriptors, threads, shared_mappings;
};

struct resources resources_now(void);

/* Allows a joined thread a moment to leave /proc. */
void expect_resources(struct resources expected);
