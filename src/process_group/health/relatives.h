/* This process's started groups, and which was made from which. All of it needs the service lock.
 */
#pragma once

#include "base/list.h"

#include <stdbool.h>

struct relative {
  struct list_node node;
  struct relative *parent; /* the nearest ancestor that still exists, or NULL */
  bool is_listed;
  bool is_recovered; /* it came of a shrink after an ancestor had failed */
  bool is_subgroup;  /* and not a job's first group, or one that has taken its place */
};

void relative_add(struct relative *relative);
void relative_remove(struct relative *relative); /* its children go to its parent */

/* The first for NULL, and NULL after the last. A forked child has none of its parent's. */
struct relative *relative_after(const struct relative *relative);

/* Moves the children of `from` to the one of them that takes its place. */
void relative_bequeath(const struct relative *from, struct relative *heir);

enum descent { UNRELATED, DIRECT, THROUGH_RECOVERY };
enum descent relative_descent(const struct relative *relative, const struct relative *ancestor);
