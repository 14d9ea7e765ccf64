/* libucp, loaded when first needed. An MPI in the process may be using the same copy. */
#pragma once

#include "base/shared_library.h"

#include <ucp/api/ucp.h>
#include <ucs/debug/debug.h>
#include <ucs/debug/log_def.h>

/* The first is needed even if a later one is missing. */
#define UCP_FUNCTIONS(X)                                                                           \
  X(ucs_debug_disable_signal)                                                                      \
  X(ucp_get_version_string)                                                                        \
  X(ucp_config_read)                                                                               \
  X(ucp_config_modify)                                                                             \
  X(ucp_config_release)                                                                            \
  X(ucp_init_version)                                                                              \
  X(ucp_cleanup)                                                                                   \
  X(ucp_worker_create)                                                                             \
  X(ucp_worker_destroy)                                                                            \
  X(ucp_worker_get_address)                                                                        \
  X(ucp_worker_release_address)                                                                    \
  X(ucp_worker_get_efd)                                                                            \
  X(ucp_worker_arm)                                                                                \
  X(ucp_worker_progress)                                                                           \
  X(ucp_worker_flush_nbx)                                                                          \
  X(ucp_ep_create)                                                                                 \
  X(ucp_ep_close_nbx)                                                                              \
  X(ucp_tag_send_nbx)                                                                              \
  X(ucp_tag_send_sync_nbx)                                                                         \
  X(ucp_tag_recv_nbx)                                                                              \
  X(ucp_request_cancel)                                                                            \
  X(ucp_request_check_status)                                                                      \
  X(ucp_request_free)                                                                              \
  X(ucs_status_string)                                                                             \
  X(ucs_log_push_handler)

extern struct ucp_functions { UCP_FUNCTIONS(FUNCTION_POINTER) } ucp;

c10d_status ucp_load(void);

/* UCX prints to the standard output. While a thread has this set, it does not. */
extern _Thread_local bool ucp_is_quiet;

/* Its message is `what` with the last error that UCX would have printed, or else the status. */
c10d_status ucp_check(ucs_status_t status, const char *what);
