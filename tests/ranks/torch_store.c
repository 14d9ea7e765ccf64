/* Our half of tests/torch_store.py. */
#include "ranks/support/rank.h"

#include <stdio.h>
#include <stdlib.h>

/* The argument is "serve" or "join". */
CASE_WITHOUT_GROUP(talk_to_torch) {
  char url[64], value[16] = "";
  c10d_store *store, *prefixed;
  size_t size = 0;
  int64_t total = 0;
  bool yes = false;
  snprintf(url, sizeof url, "tcp://127.0.0.1:%s", getenv("STORE_PORT"));
  EXPECT_OK(c10d_store_open(
      url, &(c10d_store_options){.serve = strcmp(self->argument, "serve") == 0}, &store));
  EXPECT_OK(c10d_store_prefixed(store, "shared", &prefixed));
  EXPECT_STATUS(c10d_store_wait(store, &(const char *){"never"}, 1, 100), C10D_E_TIMEOUT);
  EXPECT_OK(c10d_store_get(prefixed, "from torch", value, sizeof value - 1, &size));
  EXPECT(strcmp(value, "hello") == 0);
  EXPECT_OK(c10d_store_add(store, "count", 2, &total));
  EXPECT(total == 42);
  EXPECT(c10d_store_compare_set(store, "turn", "torch", 5, "c10d", 4, &yes) == C10D_OK && yes);
  EXPECT(c10d_store_delete(store, "spare", &yes) == C10D_OK && yes);
  EXPECT(c10d_store_check(store, &(const char *){"spare"}, 1, &yes) == C10D_OK && !yes);
  EXPECT_OK(c10d_store_set(prefixed, "from c10d", "hi", 2));
  EXPECT_OK(c10d_store_wait(store, &(const char *){"done"}, 1, 0));
  c10d_store_close(prefixed);
  c10d_store_close(store);
}
