#include "process_group/overlap.h"

#include <stdlib.h>

static int compare_starts(const void *left, const void *right) {
  const struct extent *a = left, *b = right;
  return (a->start > b->start) - (a->start < b->start);
}

static bool is_sorted(const struct extent *extents, size_t count) {
  for (size_t i = 1; i < count; i++)
    if (extents[i].start < extents[i - 1].start)
      return false;
  return true;
}

bool extents_clash(struct extent *extents, size_t count, struct extent clash[2]) {
  if (!is_sorted(extents, count))
    qsort(extents, count, sizeof *extents, compare_starts);
  struct extent furthest = {0}, furthest_written = {0};
  for (const struct extent *extent = extents; extent < extents + count; extent++) {
    if (extent->start == extent->end)
      continue;
    clash[0] = extent->written ? furthest : furthest_written;
    clash[1] = *extent;
    if (extent->start < clash[0].end)
      return true;
    if (extent->end > furthest.end)
      furthest = *extent;
    if (extent->written)
      furthest_written = *extent;
  }
  return false;
}
