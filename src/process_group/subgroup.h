/* Making a group out of some of another's ranks. It is a group like any other, with connections of
 * its own; the parent only carries the cards. */
#pragma once

#include "process_group/group.h"

/* group_open, with the parent's settings and address. */
c10d_status subgroup_open(const c10d_group *parent, c10d_group **out);

/* group_connect. Rank r of the child is rank members[r] of the parent, and has cards[r]. It takes
 * over both lists, and frees the child if it fails. */
c10d_status subgroup_connect(c10d_group *child, const c10d_group *parent, int *members,
                             struct card *cards, int size);
