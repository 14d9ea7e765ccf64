/* Check assertions on statuses. */
#pragma once

#include <c10d/c10d.h>

#include <check.h>
#include <string.h>

#define ASSERT_OK(call) ck_assert_msg((call) == C10D_OK, "%s: %s", #call, c10d_last_error())

#define ASSERT_ERROR(call, status, part)                                                           \
  ck_assert_msg((call) == (status) && strstr(c10d_last_error(), part),                             \
                "%s should give %s and \"%s\"; the last error is \"%s\"", #call, #status, part,    \
                c10d_last_error())
