/* What links refuse, and the copies under them. */
#include "support/jobs.h"

START_TEST(a_packet_that_breaks_the_protocol_is_refused) {
  EXPECT_JOB(.ranks = 2, .cases = "broken_packets_fail_a_receive",
             .settings = transport_settings[_i]);
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_packet_that_breaks_the_protocol_is_refused, 0, TRANSPORT_COUNT);
}
