#include "backends/shm/regions.h"

#include "base/numbers.h"

#include <stdlib.h>

static char *part_of(const struct region *region, int rank) {
  return region->segment.memory + (size_t)rank * region->part_bytes;
}

enum { MOST_REGIONS = (1 << 20) - 1 }; /* as a struct whereabouts holds them */

static c10d_status keep(struct regions *regions, struct region region, void **own) {
  size_t index = 0;
  while (index < regions->length && regions->all[index].segment.memory)
    index++;
  if (index == regions->length) {
    struct region *longer =
        index < MOST_REGIONS ? realloc(regions->all, (index + 1) * sizeof *longer) : NULL;
    if (!longer) {
      segment_unmap(&region.segment);
      return FAIL_MEMORY("the record of allocations");
    }
    regions->all = longer;
    regions->length++;
  }
  regions->all[index] = region;
  *own = part_of(&region, regions->rank);
  return C10D_OK;
}

c10d_status regions_add(struct regions *regions, struct mesh *mesh, struct wait *wait, size_t bytes,
                        struct saved_error *trouble, void **own) {
  struct region region = {.part_bytes = round_up(bytes, bytes >= 2 * HUGE_PAGE ? HUGE_PAGE : PAGE)};
  regions->rank = mesh->rank;
  regions->were_asked_for = true;
  TRY(segment_share(mesh, wait, region.part_bytes, trouble, &region.segment));
  if (trouble->status == C10D_OK)
    error_save(trouble, keep(regions, region, own));
  return C10D_OK;
}

void regions_remove(struct regions *regions, const void *own) {
  for (struct region *region = regions->all; region < regions->all + regions->length; region++)
    if (region->segment.memory && part_of(region, regions->rank) == own)
      segment_unmap(&region->segment);
}

void regions_close(struct regions *regions) {
  for (size_t index = 0; index < regions->length; index++)
    segment_unmap(&regions->all[index].segment);
  free(regions->all);
}

static bool holds(const struct region *region, size_t offset, size_t bytes) {
  return region->segment.memory && offset <= region->part_bytes &&
         bytes <= region->part_bytes - offset;
}

struct whereabouts regions_locate(const struct regions *regions, const void *data, size_t bytes) {
  for (size_t index = 0; index < regions->length; index++) {
    const struct region *region = &regions->all[index];
    size_t offset = (uintptr_t)data - (uintptr_t)region->segment.memory -
                    (size_t)regions->rank * region->part_bytes;
    if (holds(region, offset, bytes))
      return (struct whereabouts){index + 1, offset};
  }
  return (struct whereabouts){0, 0};
}

char *regions_follow(const struct regions *regions, int rank, struct whereabouts whereabouts,
                     size_t bytes) {
  size_t index = (size_t)whereabouts.region - 1;
  if (index >= regions->length || !holds(&regions->all[index], whereabouts.offset, bytes))
    return NULL;
  return part_of(&regions->all[index], rank) + whereabouts.offset;
}
