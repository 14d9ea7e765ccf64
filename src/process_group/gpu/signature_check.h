/* NCCL compares nothing: calls that differ hang, or give wrong data. So the hosts compare the CUDA
 * calls' signatures, in the background.
 *
 * A collective's check has its place in the order of the group's worker, like a CPU call with a
 * work, and so meets the CPU's checks and messages. It takes the calls behind it along, as far as
 * all ranks have made them. The two ends of a send tell each other its tag, count and dtype. */
#pragma once

#include "process_group/gpu/call.h"

/* How long a check may lie unstarted: the watchdog's longest nap. Deadlines allow for it. */
enum { CHECK_DELAY_MS = 50 };

/* Gives a collective's check its place, and wakes nobody. */
void signature_check_defer(struct gpu_call *call);

/* Starts that of sends and receives. If this fails, the caller must fail the group. */
c10d_status signature_check_send_notes(struct gpu_call *call);

/* It has a deadline, and one that ends badly has failed the group, except as the next says. */
bool signature_check_has_ended(const struct gpu_call *call);

/* Once it has ended: C10D_E_MISMATCH if a send and its receive differ. */
c10d_status signature_check_compare(const struct gpu_call *call);

/* C10D_E_MISMATCH unless the receive is what the send needs. */
c10d_status transfers_compare(const c10d_transfer *send, int sender, const c10d_transfer *receive,
                              int receiver);
