/* Which ranks a grown group's members get. */
#pragma once

#include "transport/card.h"

/* `cards` has the `running` ranks' and then the newcomers', `size` in all. Each newcomer keeps the
 * job rank and local rank that it asks for if they are free, and otherwise gets the lowest that
 * are. With `restore_ranks` it moves before the first member with a higher job rank. */
void seat_newcomers(struct card *cards, int running, int size, bool restore_ranks);
