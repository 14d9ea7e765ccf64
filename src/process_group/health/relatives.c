#include "process_group/health/relatives.h"

#include "base/descriptor.h"

static struct list *all_groups(void) {
  static struct list list;
  static unsigned generation;
  if (generation != fork_generation)
    list = (struct list){0};
  generation = fork_generation;
  return &list;
}

struct relative *relative_after(const struct relative *relative) {
  struct list_node *node = relative ? relative->node.next : all_groups()->first;
  return node ? CONTAINER_OF(node, struct relative, node) : NULL;
}

void relative_add(struct relative *relative) {
  list_append(all_groups(), &relative->node);
  relative->is_listed = true;
}

void relative_bequeath(const struct relative *from, struct relative *heir) {
  for (struct relative *other = relative_after(NULL); other; other = relative_after(other))
    if (other->parent == from && other != heir)
      other->parent = heir;
}

void relative_remove(struct relative *relative) {
  if (!relative->is_listed)
    return;
  list_remove(all_groups(), &relative->node);
  relative_bequeath(relative, relative->parent);
}

enum descent relative_descent(const struct relative *relative, const struct relative *ancestor) {
  bool has_recovered = relative->is_recovered;
  while (relative->parent && relative->parent != ancestor) {
    relative = relative->parent;
    has_recovered |= relative->is_recovered;
  }
  return !relative->parent ? UNRELATED : has_recovered ? THROUGH_RECOVERY : DIRECT;
}
