/* The public sends and receives: each checks its arguments, and gives the courier an errand. */
#include "process_group/gpu/gpu.h"
#include "process_group/lists/overlap.h"

#include <c10d/send_recv.h>

#include <stdio.h>
#include <stdlib.h>

enum { FEW = 8 }; /* transfers that a blocking call keeps on its stack */

struct transfers {
  const c10d_transfer *sends, *receives;
  size_t send_count, receive_count;
  bool from_any;
  int *sender;
};

static size_t count_of(const struct transfers *transfers) {
  return transfers->send_count + transfers->receive_count;
}

/* Receives come first, so that a message to this rank finds its receive. */
static const c10d_transfer *transfer_at(const struct transfers *transfers, size_t index) {
  return index < transfers->receive_count ? &transfers->receives[index]
                                          : &transfers->sends[index - transfers->receive_count];
}

struct transfer_name {
  char text[40];
};

static struct transfer_name name_at(const struct transfers *transfers, size_t index) {
  struct transfer_name name;
  bool receiving = index < transfers->receive_count;
  snprintf(name.text, sizeof name.text, "%s[%zu]", receiving ? "receives" : "sends",
           receiving ? index : index - transfers->receive_count);
  return name;
}

static c10d_status check_transfer(const c10d_group *group, const struct transfers *transfers,
                                  const c10d_transfer *transfer) {
  c10d_device device = transfer->tensor.device, first = transfer_at(transfers, 0)->tensor.device;
  TRY(tensor_check(&transfer->tensor, "the tensor"));
  if (!transfers->from_any)
    TRY(group_check_rank(group, transfer->peer, "the peer"));
  if (transfer->tag < 0)
    return FAIL(C10D_E_ARGUMENT, "the tag is %d, but must not be negative", transfer->tag);
  if (!device_equal(device, first))
    return FAIL(C10D_E_TYPE, "the tensor is on %s, but another is on %s", device_name(device).text,
                device_name(first).text);
  if (device.type != C10D_DEVICE_CUDA)
    return C10D_OK;
  if (transfers->from_any)
    return FAIL(C10D_E_UNSUPPORTED, "a CUDA tensor can be received only from a given rank");
  if (!group->gpu_queue)
    return FAIL(C10D_E_ARGUMENT,
                "the group has no GPU yet; call c10d_group_bind on all ranks first");
  return group_check_gpu(group, device);
}

static c10d_status check_overlap(const struct transfers *transfers) {
  size_t count = count_of(transfers);
  struct extent few[FEW], clash[2], *extents = count <= FEW ? few : calloc(count, sizeof *extents);
  if (!extents)
    return FAIL_MEMORY("the list of transfers");
  for (size_t i = 0; i < count; i++)
    extents[i] = extent_of(&transfer_at(transfers, i)->tensor, i, i < transfers->receive_count);
  bool clashes = extents_clash(extents, count, clash);
  if (extents != few)
    free(extents);
  if (clashes)
    return FAIL(C10D_E_ARGUMENT, "%s and %s overlap", name_at(transfers, clash[0].index).text,
                name_at(transfers, clash[1].index).text);
  return C10D_OK;
}

static c10d_status check_transfers(const c10d_group *group, const struct transfers *transfers) {
  if ((transfers->send_count && !transfers->sends) ||
      (transfers->receive_count && !transfers->receives))
    return FAIL(C10D_E_ARGUMENT, "a list of transfers is NULL");
  if (transfers->send_count > MOST_LIST_ITEMS || transfers->receive_count > MOST_LIST_ITEMS)
    return FAIL(C10D_E_ARGUMENT, "a list has more than %d transfers", MOST_LIST_ITEMS);
  size_t count = count_of(transfers);
  for (size_t i = 0; i < count; i++) {
    c10d_status status = check_transfer(group, transfers, transfer_at(transfers, i));
    if (status != C10D_OK)
      return count > 1 ? error_within(name_at(transfers, i).text, status) : status;
  }
  return count > 1 ? check_overlap(transfers) : C10D_OK;
}

static void write_errand(struct errand *errand, struct letter *letters,
                         const struct transfers *transfers, int64_t timeout_ms) {
  *errand = (struct errand){.letters = letters,
                            .count = count_of(transfers),
                            .timeout_ms = timeout_ms,
                            .sender = transfers->sender};
  for (size_t i = 0; i < errand->count; i++) {
    const c10d_transfer *transfer = transfer_at(transfers, i);
    letters[i] = (struct letter){.tensor = transfer->tensor,
                                 .peer = transfers->from_any ? NO_RANK : transfer->peer,
                                 .sending = i >= transfers->receive_count,
                                 .tag = (uint64_t)transfer->tag};
  }
}

static c10d_status run_now(c10d_group *group, const struct transfers *transfers,
                           int64_t timeout_ms) {
  size_t count = count_of(transfers);
  struct letter few[FEW], *letters = count <= FEW ? few : calloc(count, sizeof *letters);
  if (!letters)
    return FAIL_MEMORY("the list of transfers");
  struct errand errand;
  write_errand(&errand, letters, transfers, timeout_ms);
  group_await_queue(group);
  c10d_status status = courier_run(&group->courier, &errand);
  if (letters != few)
    free(letters);
  return status;
}

static c10d_status run_in_background(c10d_group *group, const struct transfers *transfers,
                                     int64_t timeout_ms, c10d_work **out) {
  c10d_work *work;
  TRY(work_create(&work));
  struct errand *errand = malloc(sizeof *errand + count_of(transfers) * sizeof(struct letter));
  c10d_status status = errand ? C10D_OK : FAIL_MEMORY("the list of transfers");
  if (errand) {
    write_errand(errand, (struct letter *)(errand + 1), transfers, timeout_ms);
    errand->work = work;
    atomic_init(&work->unannounced, work_wait_is_expected());
    status = courier_hand_over(&group->courier, errand);
  }
  if (status == C10D_OK) {
    work_hand_out(work, out);
  } else {
    free(errand);
    work_discard(work);
  }
  return status;
}

static c10d_status submit_transfers(c10d_group *group, const struct transfers *transfers,
                                    const c10d_call *options, const char *function) {
  TRY(error_within(function, call_options_check(options)));
  TRY(group_admit(group, function));
  TRY(error_within(function, check_transfers(group, transfers)));
  if (count_of(transfers) > 0 && transfer_at(transfers, 0)->tensor.device.type == C10D_DEVICE_CUDA)
    return gpu_exchange(group,
                        &(struct exchange){transfers->sends, transfers->receives,
                                           transfers->send_count, transfers->receive_count},
                        options, function);
  int64_t timeout_ms = group_timeout(group, options ? options->timeout_ms : 0);
  c10d_work **work = call_options_work(options);
  return work ? error_within(function, run_in_background(group, transfers, timeout_ms, work))
              : run_now(group, transfers, timeout_ms);
}

c10d_status c10d_send(c10d_group *group, c10d_tensor tensor, int to, int tag,
                      const c10d_call *call) {
  struct transfers transfers = {.sends = &(c10d_transfer){tensor, to, tag}, .send_count = 1};
  return submit_transfers(group, &transfers, call, __func__);
}

c10d_status c10d_recv(c10d_group *group, c10d_tensor tensor, int from, int tag,
                      const c10d_call *call) {
  struct transfers transfers = {.receives = &(c10d_transfer){tensor, from, tag},
                                .receive_count = 1};
  return submit_transfers(group, &transfers, call, __func__);
}

c10d_status c10d_recv_any(c10d_group *group, c10d_tensor tensor, int *from, int tag,
                          const c10d_call *call) {
  struct transfers transfers = {.receives = &(c10d_transfer){tensor, NO_RANK, tag},
                                .receive_count = 1,
                                .from_any = true,
                                .sender = from};
  return submit_transfers(group, &transfers, call, __func__);
}

c10d_status c10d_exchange(c10d_group *group, const c10d_transfer *sends, size_t send_count,
                          const c10d_transfer *receives, size_t receive_count,
                          const c10d_call *call) {
  struct transfers transfers = {sends, receives, send_count, receive_count, false, NULL};
  return submit_transfers(group, &transfers, call, __func__);
}
