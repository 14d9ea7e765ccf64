/* One call of each kind that takes memory or a thread, for the tests that make those fail. */
#pragma once

#include <c10d/c10d.h>

/* Makes a group, goes on to the first failure, which it returns, and frees everything. If there is
 * none, the results must be right. */
c10d_status take_tour(c10d_device device);
