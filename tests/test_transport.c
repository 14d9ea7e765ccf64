/* What links refuse, and the copies under them. */
#include "support/jobs.h"
#include "transport/copy.h"
#include "transport/wait.h"

#include <sched.h>

START_TEST(a_packet_that_breaks_the_protocol_is_refused) {
  EXPECT_JOB(.ranks = 2, .cases = "broken_packets_fail_a_receive",
             .settings = transport_settings[_i]);
}

#ifdef __x86_64__
/* Pieces for different readers lie end to end in a cell, so consuming one must spare the next. */
START_TEST(a_vector_copy_touches_only_its_bytes) {
  enum { ROOM = 1024, START = 3 };
  if (!__builtin_cpu_supports("avx2")) {
    note_skipped("this CPU lacks AVX2");
    return;
  }
  bool consumes = _i;
  char original[ROOM], from[ROOM];
  for (size_t i = 0; i < ROOM; i++)
    original[i] = (char)(i % 101 + 1);
  for (size_t bytes = LONG_COPY_BYTES; bytes <= LONG_COPY_BYTES + CACHE_LINE; bytes++) {
    char to[ROOM] = {0}, expected[ROOM] = {0};
    memcpy(from, original, ROOM);
    memcpy(expected + START, original + START, bytes);
    copy_by_vectors(to + START, from + START, bytes, consumes);
    ck_assert_mem_eq(to, expected, ROOM);
    if (consumes)
      memcpy(from + START, original + START, bytes);
    ck_assert_mem_eq(from, original, ROOM);
  }
}

START_TEST(a_streaming_copy_takes_any_alignment) {
  enum { ROOM = 1024 };
  if (!__builtin_cpu_supports("avx2")) {
    note_skipped("this CPU lacks AVX2");
    return;
  }
  char from[ROOM];
  for (size_t i = 0; i < ROOM; i++)
    from[i] = (char)(i % 101 + 1);
  for (size_t start = 0; start < CACHE_LINE; start++) {
    for (size_t bytes = LONG_COPY_BYTES; bytes <= LONG_COPY_BYTES + CACHE_LINE; bytes++) {
      char to[ROOM] = {0}, expected[ROOM] = {0};
      memcpy(expected + start, from + 1, bytes);
      copy_by_streaming(to + start, from + 1, bytes);
      ck_assert_mem_eq(to, expected, ROOM);
    }
  }
}
#endif

/* The bench fails on a wrong result. Its parts here are odd, so the copies are not aligned. */
START_TEST(outputs_that_pass_the_cache_by_are_right) {
  EXPECT_SHELL(0, "busbw",
               "for memory in own group; do for collective in allgather alltoall; do "
               "c10d run -n 3 c10d bench -c $collective --memory $memory -d uint8 -s 33554439 -i 1 "
               "|| exit; done; done");
  EXPECT_SHELL(0, "busbw",
               "for collective in broadcast gather scatter; do "
               "c10d run -n 2 c10d bench -c $collective -d uint8 -s 67108874 -i 1 || exit; done");
}

static int yields;

/* As beside a busy process. */
int sched_yield(void) {
  yields++;
  clock_nap(10 * MILLISECOND);
  return 0;
}

static void wait_until_it_would_sleep(bool may_spin) {
  for (struct backoff backoff = {0}; backoff_pause(&backoff, &(struct wait){.may_spin = may_spin});)
    continue;
}

START_TEST(a_thread_stops_yielding_to_a_busy_process) {
  for (int i = 0; i < 8; i++) {
    wait_until_it_would_sleep(true);
    clock_nap(MILLISECOND);
  }
  ck_assert_int_lt(yields, 4);
  for (yields = 0; yields == 0;) /* as with a peer on its core */
    wait_until_it_would_sleep(true);
  wait_until_it_would_sleep(false); /* where ranks outnumber the cores, it always yields */
  ck_assert_int_eq(yields, 2);
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, a_thread_stops_yielding_to_a_busy_process);
#ifdef __x86_64__
  tcase_add_loop_test(tests, a_vector_copy_touches_only_its_bytes, 0, 2);
  tcase_add_test(tests, a_streaming_copy_takes_any_alignment);
#endif
  tcase_add_test(tests, outputs_that_pass_the_cache_by_are_right);
  tcase_add_loop_test(tests, a_packet_that_breaks_the_protocol_is_refused, 0, TRANSPORT_COUNT);
}
