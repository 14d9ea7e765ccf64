/* Links through UCX, and encrypted ones. TEST_LINKS runs the other suites on them too. */
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/numbers.h"
#include "support/expect.h"
#include "support/jobs.h"
#include "transport/cipher.h"
#include "transport/socket.h"
#include "transport/ucx.h"

#include <poll.h>

static bool has_ucx(void) {
  if (ucx_describe((char[32]){0}, 32) == C10D_OK)
    return true;
  note_skipped(c10d_last_error());
  return false;
}

static struct secret secret;

static bool has_sodium(void) {
  if (secret_from_text(span_of("sesame"), &secret) == C10D_OK)
    return true;
  note_skipped(c10d_last_error());
  return false;
}

static const struct {
  const char *settings, *backend;
  bool (*is_built)(void);
} kinds[] = {{ON_UCX_TCP, "ranks on ucx", has_ucx},
             {ON_UCX_SHM, "ranks on ucx", has_ucx},
             {ENCRYPTED " C10D_TRANSPORT=tcp", "ranks on gloo_tcp", has_sodium}};

START_TEST(carry_collectives_and_messages) {
  if (kinds[_i].is_built())
    EXPECT_SHELL(0, kinds[_i].backend,
                 "%s c10d run -n 3 ranks report_the_group allreduce_many_sizes random_program=1 "
                 "messages_arrive_in_order exchange_does_not_deadlock guest_is_unharmed_by_signals",
                 kinds[_i].settings);
}

START_TEST(deliver_what_was_sent_before_an_exit) {
  if (kinds[_i].is_built())
    EXPECT_SHELL(0, "",
                 "%s LSAN_OPTIONS=detect_leaks=0 c10d run -n 2 ranks guest_exits_after_a_send",
                 kinds[_i].settings);
}

START_TEST(let_a_receiver_leave_at_once) {
  if (kinds[_i].is_built())
    EXPECT_JOB(.ranks = 2, .cases = "receiver_leaves_while_the_sender_sleeps",
               .settings = kinds[_i].settings);
}

START_TEST(show_a_death) {
  if (kinds[_i].is_built())
    EXPECT_JOB(.ranks = 2, .cases = "guest_child_does_not_hide_a_death",
               .settings = kinds[_i].settings, .killed = 2);
}

START_TEST(hold_back_a_sender_that_runs_ahead) {
  if (kinds[_i].is_built())
    EXPECT_JOB(.ranks = 2, .cases = "root_cannot_run_far_ahead", .settings = kinds[_i].settings);
}

START_TEST(ucx_leaves_tensors_alone_after_a_failure) {
  if (has_ucx())
    EXPECT_JOB(.ranks = 2, .cases = "failed_call_gives_its_tensor_back",
               .settings = kinds[_i].settings);
}

START_TEST(all_use_tcp_if_one_cannot_use_ucx) {
  if (!has_ucx())
    return;
  static const char *const troubles[] = {"export UCX_TLS=none", "export UCX_TLS=sm", "exec <&-"};
  EXPECT_SHELL(0, "3 ranks on gloo_tcp",
               ON_UCX_TCP
               " c10d run -n 3 sh -c '[ $RANK != 1 ] || %s; exec ranks report_the_group'",
               troubles[_i]);
  ck_assert_msg(strstr(shell_output, "warning: the group uses TCP, as UCX") &&
                    !strstr(shell_output, "UCX  "),
                "%s", shell_output);
}

START_TEST(ucx_lives_beside_an_mpi_that_uses_it) {
  if (!has_ucx() || shell("command -v with_mpi && ompi_info | grep -q 'pml: ucx'") != 0) {
    note_skipped("there is no with_mpi, or no Open MPI with UCX");
    return;
  }
  EXPECT_SHELL(0, "agree",
               MPIRUN_SETUP ON_UCX_TCP " mpirun -np 2 --mca pml ucx --mca pml_ucx_tls any --mca "
                                       "pml_ucx_devices any -x UCX_TLS=tcp,self with_mpi %s",
               _i ? "mpi-first" : "c10d-first");
  ck_assert_msg(!strstr(shell_output, "warning"), "%s", shell_output);
}

START_TEST(the_program_says_what_is_chosen_and_why) {
  EXPECT_SHELL(0, "Between hosts: tcp, as C10D_TRANSPORT says so", "C10D_TRANSPORT=tcp c10d info");
  EXPECT_SHELL(0, "tcp, as UCX is of no use: ", "C10D_TRANSPORT=ucx UCX_TLS=none c10d info");
  EXPECT_SHELL(1, "it needs several ranks", "c10d fabric");
  EXPECT_SHELL(0, "use shm, as they share a host\nrank 0 (", "c10d run -n 2 c10d fabric");
  if (has_ucx())
    EXPECT_SHELL(0, "Between hosts: ucx, as", ON_UCX_TCP " c10d info");
}

/* ---- Encryption. ---- */

START_TEST(what_cannot_be_encrypted_is_refused) {
  EXPECT_SHELL(1, "C10D_ENCRYPT needs a secret", "C10D_ENCRYPT=1 ranks report_the_group");
  if (!has_sodium())
    return;
  EXPECT_SHELL(1, "cannot be encrypted", ENCRYPTED " C10D_TRANSPORT=ucx ranks report_the_group");
  for (int first = 0; first < 2; first++)
    EXPECT_SHELL(1, "C10D_ENCRYPT differs",
                 "export C10D_SECRET=s MASTER_ADDR=127.0.0.1 MASTER_PORT=$FREE_PORT WORLD_SIZE=2;"
                 "C10D_ENCRYPT=%d RANK=0 ranks report_the_group & C10D_ENCRYPT=%d RANK=1 ranks "
                 "report_the_group",
                 first, !first);
}

START_TEST(a_forged_frame_fails_the_group) {
  if (has_sodium())
    EXPECT_JOB(.ranks = 2, .cases = "forged_frame_reaches_no_tensor",
               .settings = kinds[2].settings);
}

struct connection_ends {
  int near, far;
};

static struct connection_ends connect_ends(void) {
  union address address = address_loopback();
  int listener = socket_listen(&address);
  address = address_of_socket(listener);
  struct connection_ends ends = {socket_connect(&address), -1};
  ck_assert(socket_wait(listener, POLLIN, deadline_in(10000)));
  ends.far = socket_accept(listener);
  descriptor_close(&listener);
  return ends;
}

/* The stream of two records of five bytes. Returns its length. */
static size_t record_stream(enum side side, char handshake, char stream[256]) {
  struct connection_ends ends = connect_ends();
  size_t got = 0;
  ASSERT_OK(cipher_start(ends.near, &secret, side, &handshake, 1));
  socket_write_all(ends.near, "first", 5, NEVER);
  socket_write_all(ends.near, "other", 5, NEVER);
  descriptor_close(&ends.near);
  socket_read_all(ends.far, stream, 256, &got, NEVER);
  descriptor_close(&ends.far);
  return got;
}

/* How many bytes a reader is given. It takes them one by one, each after a poll. */
static size_t play_stream(const char *stream, size_t length, bool is_forged) {
  struct connection_ends ends = connect_ends();
  char plain[16] = "";
  size_t got = 0;
  ASSERT_OK(cipher_start(ends.far, &secret, SIDE_LISTENER, "a", 1));
  socket_write_all(ends.near, stream, length, NEVER);
  descriptor_close(&ends.near);
  while (socket_wait(ends.far, POLLIN, NEVER) &&
         socket_read_more(ends.far, plain, got + 1, &got) != PROGRESS_CLOSED)
    continue;
  ck_assert(memcmp(plain, "firstother", got) == 0 && plain[got] == 0);
  ck_assert(cipher_has_failed(ends.far) == is_forged);
  descriptor_close(&ends.far);
  return got;
}

START_TEST(only_whole_and_genuine_records_are_read) {
  enum { HEADER = 24 };
  char stream[256], other[256];
  if (!has_sodium())
    return;
  size_t length = record_stream(SIDE_DIALLER, 'a', stream), record = (length - HEADER) / 2;
  ck_assert(play_stream(stream, length, false) == 10 && !memmem(stream, length, "first", 5));
  for (size_t at = 0; at < length; at++) {
    size_t intact = at < HEADER + record ? 0 : 5;
    ck_assert_uint_eq(at ? play_stream(stream, at, false) : 0, intact);
    stream[at] ^= 1;
    ck_assert_uint_eq(play_stream(stream, length, true), intact);
    stream[at] ^= 1;
  }
  memcpy(stream + HEADER + record, stream + HEADER, record);
  ck_assert_uint_eq(play_stream(stream, length, true), 5);
  ck_assert_uint_eq(play_stream(other, record_stream(SIDE_DIALLER, 'b', other), true), 0);
  ck_assert_uint_eq(play_stream(other, record_stream(SIDE_LISTENER, 'a', other), true), 0);
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, carry_collectives_and_messages, 0, LENGTH(kinds));
  tcase_add_loop_test(tests, deliver_what_was_sent_before_an_exit, 0, LENGTH(kinds));
  tcase_add_loop_test(tests, let_a_receiver_leave_at_once, 0, LENGTH(kinds));
  tcase_add_loop_test(tests, show_a_death, 0, LENGTH(kinds));
  tcase_add_loop_test(tests, hold_back_a_sender_that_runs_ahead, 0, LENGTH(kinds));
  tcase_add_loop_test(tests, ucx_leaves_tensors_alone_after_a_failure, 0, 2);
  tcase_add_loop_test(tests, all_use_tcp_if_one_cannot_use_ucx, 0, 3);
  tcase_add_loop_test(tests, ucx_lives_beside_an_mpi_that_uses_it, 0, 2);
  tcase_add_test(tests, the_program_says_what_is_chosen_and_why);
  tcase_add_test(tests, what_cannot_be_encrypted_is_refused);
  tcase_add_test(tests, a_forged_frame_fails_the_group);
  tcase_add_test(tests, only_whole_and_genuine_records_are_read);
}
