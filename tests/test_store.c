/* Stores, and groups that start through them. */
#include "rendezvous/store/store.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "support/expect.h"
#include "support/jobs.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TCP, FILE_STORE, KINDS };

static c10d_store *first, *second;
static char url[128];

/* Two handles on one store. A file is unlinked at once: only their descriptors keep it. */
static void open_pair(int kind) {
  c10d_store_options options = {.timeout_ms = 20000, .serve = 1};
  snprintf(url, sizeof url, kind == TCP ? "tcp://127.0.0.1:0" : "file:///tmp/c10d-store-%d",
           getpid());
  ASSERT_OK(c10d_store_open(url, &options, &first));
  if (kind == TCP)
    snprintf(url, sizeof url, "tcp://localhost:%d", c10d_store_port(first));
  options.serve = 0;
  ASSERT_OK(c10d_store_open(url, &options, &second));
  if (kind == FILE_STORE)
    unlink(url + strlen("file://"));
}

static void close_pair(void) {
  c10d_store_close(second);
  c10d_store_close(first);
}

static const char *text_at(c10d_store *store, const char *key) {
  static char text[64];
  size_t size = 0;
  ASSERT_OK(c10d_store_get(store, key, text, sizeof text - 1, &size));
  text[size] = '\0';
  return text;
}

START_TEST(each_call_does_what_it_says) {
  bool yes = false;
  int64_t total = 0;
  size_t size = 0;
  const char *keys[] = {"a", "n"};
  open_pair(_i);
  ASSERT_OK(c10d_store_set(first, "a", "one", 3));
  ck_assert_str_eq(text_at(second, "a"), "one");
  ASSERT_ERROR(c10d_store_get(second, "a", NULL, 0, &size), C10D_E_ARGUMENT, "3 bytes");
  ck_assert(size == 3 && c10d_store_check(second, keys, 2, &yes) == C10D_OK && !yes);
  ASSERT_ERROR(c10d_store_wait(second, keys, 2, 120), C10D_E_TIMEOUT, "120 ms");
  ASSERT_OK(c10d_store_add(first, "n", 5, NULL));
  ASSERT_OK(c10d_store_add(second, "n", -12, &total));
  ck_assert(total == -7 && strcmp(text_at(first, "n"), "-7") == 0);
  ASSERT_OK(c10d_store_wait(second, keys, 2, 0));

  ck_assert(c10d_store_compare_set(first, "a", "two", 3, "x", 1, &yes) == C10D_OK && !yes);
  ck_assert(c10d_store_compare_set(second, "a", "one", 3, "x", 1, &yes) == C10D_OK && yes);
  ck_assert(c10d_store_compare_set(first, "new", "y", 1, "y", 1, &yes) == C10D_OK && !yes);
  ck_assert(c10d_store_compare_set(first, "new", NULL, 0, "y", 1, &yes) == C10D_OK && yes);
  ck_assert(c10d_store_delete(first, "a", &yes) == C10D_OK && yes);
  ck_assert(c10d_store_delete(second, "a", &yes) == C10D_OK && !yes);
  ASSERT_ERROR(c10d_store_set(first, NULL, "", 0), C10D_E_ARGUMENT, "NULL");
  ASSERT_ERROR(c10d_store_set(first, "a", "", 9 * MIB), C10D_E_ARGUMENT, "8 MiB");
  ASSERT_ERROR(c10d_store_add(second, "new", 1, NULL), C10D_E_FORMAT, "no number");
  ck_assert_str_eq(text_at(second, "new"), "y");
  close_pair();
}

static void *set_and_delete(void *stop) {
  while (!*(atomic_bool *)stop) {
    ASSERT_OK(c10d_store_delete(first, "a", NULL));
    ASSERT_OK(c10d_store_set(first, "a", "one", 3));
    clock_nap(20 * MICROSECOND);
  }
  return NULL;
}

START_TEST(a_get_never_takes_a_deleted_key_for_an_empty_one) {
  atomic_bool stop = false;
  pthread_t thread;
  open_pair(_i);
  ASSERT_OK(c10d_store_set(first, "empty", NULL, 0));
  ck_assert_str_eq(text_at(second, "empty"), "");
  ck_assert(pthread_create(&thread, NULL, set_and_delete, &stop) == 0);
  for (int i = 0; i < 500; i++)
    ck_assert_str_eq(text_at(second, "a"), "one");
  stop = true;
  pthread_join(thread, NULL);
  close_pair();
}

#define REFUSED(call, text) ASSERT_ERROR(call, C10D_E_ARGUMENT, text)

START_TEST(bad_arguments_are_named) {
  static char long_text[5000];
  const char *key = "a";
  size_t size = 7;
  bool yes;
  memset(long_text, 'k', sizeof long_text - 1);
  open_pair(TCP);
  c10d_store *made = first;
  REFUSED(c10d_store_open(NULL, NULL, &made), "`url` is NULL");
  ck_assert_ptr_null(made);
  made = first;
  REFUSED(c10d_store_prefixed(first, long_text, &made), "longer than 4 KiB");
  ck_assert_ptr_null(made);
  REFUSED(c10d_store_open(url, &(c10d_store_options){.timeout_ms = -1}, &made), "negative");
  REFUSED(c10d_store_prefixed(NULL, "p", &made), "the store is NULL");
  REFUSED(c10d_store_prefixed(first, NULL, &made), "`prefix` is NULL");
  REFUSED(c10d_store_add(NULL, key, 1, NULL), "c10d_store_add: the store is NULL");
  REFUSED(c10d_store_get(first, key, NULL, 1, &size), "`value` is NULL");
  REFUSED(c10d_store_get(first, long_text, NULL, 0, &size), "c10d_store_get: a key is longer");
  ck_assert(size == 7);
  REFUSED(c10d_store_wait(first, &key, 1, -1), "negative");
  REFUSED(c10d_store_wait(first, &key, MOST_KEYS + 1, 0), "too many");
  REFUSED(c10d_store_check(first, NULL, 1, &yes), "a key is NULL");
  REFUSED(c10d_store_check(first, &key, 1, NULL), "`present` is NULL");
  REFUSED(c10d_store_compare_set(first, key, NULL, 0, "v", 1, NULL), "`matches` is NULL");
  ASSERT_OK(c10d_store_wait(first, NULL, 0, 0));
  ck_assert(c10d_store_check(first, &key, 1, &yes) == C10D_OK && !yes);
  close_pair();
}

START_TEST(a_forked_child_cannot_use_one) {
  c10d_store *view;
  int status = -1;
  open_pair(FILE_STORE);
  pid_t child = fork();
  if (child == 0)
    _exit(c10d_store_set(first, "a", "", 0) != C10D_E_ARGUMENT ||
          c10d_store_prefixed(first, "p", &view) != C10D_E_ARGUMENT);
  ck_assert(waitpid(child, &status, 0) == child && status == 0);
  close_pair();
}

START_TEST(prefixes_nest_and_outlive_their_store) {
  c10d_store *outer, *inner;
  open_pair(_i);
  ASSERT_OK(c10d_store_prefixed(second, "job", &outer));
  ASSERT_OK(c10d_store_prefixed(outer, "step", &inner));
  c10d_store_close(outer);
  c10d_store_close(second);
  second = inner;
  ASSERT_OK(c10d_store_set(inner, "key", "v", 1));
  ck_assert_str_eq(text_at(first, "job/step/key"), "v");
  close_pair();
}

START_TEST(the_largest_value_goes_through) {
  char *value = malloc(2 * MOST_VALUE_BYTES);
  size_t size = 0;
  for (size_t i = 0; i < MOST_VALUE_BYTES; i++)
    value[i] = (char)(i % 251);
  open_pair(_i);
  ASSERT_OK(c10d_store_set(first, "large", value, MOST_VALUE_BYTES));
  ASSERT_OK(c10d_store_get(second, "large", value + MOST_VALUE_BYTES, MOST_VALUE_BYTES, &size));
  ck_assert(size == MOST_VALUE_BYTES && memcmp(value, value + size, size) == 0);
  free(value);
  close_pair();
}

static void *count_and_finish(void *store) {
  int64_t total = 0;
  for (int i = 0; i < 200; i++)
    if (c10d_store_add(store, "count", 1, &total) == C10D_OK && total == 600)
      c10d_store_set(store, "done", "", 0);
  return NULL;
}

START_TEST(threads_count_together_while_one_waits) {
  pthread_t threads[3];
  open_pair(_i);
  for (int i = 0; i < 3; i++)
    ck_assert(pthread_create(&threads[i], NULL, count_and_finish, i ? first : second) == 0);
  ck_assert_str_eq(text_at(second, "done"), "");
  for (int i = 0; i < 3; i++)
    pthread_join(threads[i], NULL);
  close_pair();
}

static int connect_raw(void) {
  struct place place = {"127.0.0.1", c10d_store_port(first), 0};
  int fd;
  ASSERT_OK(place_connect(&place, "the store", 5000, &fd));
  return fd;
}

static void assert_dropped_after(const void *bytes, size_t size) {
  int fd = connect_raw();
  char answer[64];
  size_t got = 0;
  socket_write_all(fd, bytes, size, NEVER);
  ck_assert(socket_read_all(fd, answer, sizeof answer, &got, deadline_in(20000)) ==
            PROGRESS_CLOSED);
  descriptor_close(&fd);
}

START_TEST(strangers_are_dropped_and_delay_nobody) {
  int silent[300];
  open_pair(TCP);
  for (int i = 0; i < 300; i++)
    silent[i] = connect_raw();
  assert_dropped_after("GET / HTTP/1.0\r\n\r\n", 18);
  assert_dropped_after("\0\xce\xf7\x85\x3c\1\xff\xff\xff\xff\xff\xff\xff\x7f", 14); /* a vast key */
  ASSERT_OK(c10d_store_set(second, "a", "b", 1));
  ck_assert(socket_read_all(silent[0], url, 1, &(size_t){0}, deadline_in(20000)) ==
            PROGRESS_CLOSED);
  for (int i = 0; i < 300; i++)
    descriptor_close(&silent[i]);
  close_pair();
}

/* With encryption by neither end, by the server's wish, and by the client's. */
START_TEST(a_secret_keeps_others_out) {
  static char large[200000], back[sizeof large];
  size_t size;
  setenv("C10D_ENCRYPT", _i == 1 ? "1" : "0", 1);
  c10d_status status = c10d_store_open(
      "tcp://127.0.0.1:0", &(c10d_store_options){.serve = 1, .secret = "right"}, &first);
  if (status == C10D_E_UNSUPPORTED) {
    note_skipped(c10d_last_error());
    return;
  }
  snprintf(url, sizeof url, "tcp://127.0.0.1:%d", c10d_store_port(first));
  unsetenv("C10D_ENCRYPT");
  ASSERT_ERROR(c10d_store_open(url, NULL, &second), C10D_E_PEER, "another secret");
  setenv("C10D_ENCRYPT", _i == 2 ? "1" : "0", 1);
  ASSERT_ERROR(c10d_store_open(url, &(c10d_store_options){.secret = "wrong"}, &second), C10D_E_PEER,
               "another secret");
  ASSERT_OK(c10d_store_open(url, &(c10d_store_options){.secret = "right"}, &second));
  ASSERT_OK(c10d_store_set(second, "a", memset(large, 7, sizeof large), sizeof large));
  ASSERT_OK(c10d_store_get(first, "a", back, sizeof back, &size));
  ck_assert(size == sizeof large && memcmp(back, large, size) == 0);
  close_pair();
}

/* The bytes are those of version 1.0, whose clients cannot encrypt. */
static bool serves_a_first_release_client(const char *secret_text) {
  struct secret secret;
  unsigned char challenge[16], request[] = {201, [33] = 13, 'p', 'i', 'n', 'g'}, echo[4];
  int fd = connect_raw();
  ASSERT_OK(secret_from_text(span_of(secret_text), &secret));
  socket_write_all(fd, "\0\xce\xf7\x85\x3c\xc8", 6, NEVER);
  ck_assert(socket_read_all(fd, challenge, sizeof challenge, &(size_t){0}, deadline_in(20000)) ==
            PROGRESS_DONE);
  secret_seal(&secret, (enum seal_use)3, challenge, sizeof challenge, request + 1);
  socket_write_all(fd, request, sizeof request, NEVER);
  enum progress progress = socket_read_all(fd, echo, sizeof echo, &(size_t){0}, deadline_in(20000));
  descriptor_close(&fd);
  ck_assert(progress != PROGRESS_PENDING);
  return progress == PROGRESS_DONE && memcmp(echo, "ping", 4) == 0;
}

START_TEST(a_first_release_client_is_served_unless_the_store_encrypts) {
  setenv("C10D_ENCRYPT", _i ? "1" : "0", 1);
  c10d_status status = c10d_store_open(
      "tcp://127.0.0.1:0", &(c10d_store_options){.serve = 1, .secret = "right"}, &first);
  if (status == C10D_E_UNSUPPORTED) {
    note_skipped(c10d_last_error());
    return;
  }
  ck_assert(!serves_a_first_release_client("wrong"));
  ck_assert(serves_a_first_release_client("right") == !_i);
  c10d_store_close(first);
}

/* Another program's port: it says `words` to its one client, whatever that asks. */
struct impostor {
  int listener, client;
  struct span words;
};

static void *impersonate(void *argument) {
  struct impostor *self = argument;
  socket_wait(self->listener, POLLIN, NEVER);
  self->client = socket_accept(self->listener);
  socket_write_all(self->client, self->words.start, self->words.length, NEVER);
  return NULL;
}

static void start_impostor(struct impostor *self, pthread_t *thread) {
  ASSERT_OK(place_listen(&(struct place){"127.0.0.1", 0, 0}, "the test", &self->listener));
  ck_assert(pthread_create(thread, NULL, impersonate, self) == 0);
  snprintf(url, sizeof url, "tcp://127.0.0.1:%d",
           ntohs(address_of_socket(self->listener).ipv4.sin_port));
}

static const struct {
  struct span words;
  c10d_status status;
  const char *message;
} impostures[] = {
    {{"", 0}, C10D_E_TIMEOUT, "does not answer"},
    {{"HTTP/1.0 400", 12}, C10D_E_FORMAT, "is not a store"},
    {{"c10d\0\0\0\0\0\1\0\0\0", 13}, C10D_E_FORMAT, "beyond 8 MiB"}, /* a ping, a wait, a size */
};

START_TEST(a_server_that_is_no_store_is_found_out) {
  struct impostor impostor = {.words = impostures[_i].words};
  pthread_t thread;
  start_impostor(&impostor, &thread);
  c10d_status status =
      c10d_store_open(url, &(c10d_store_options){.timeout_ms = _i ? 20000 : 300}, &first);
  pthread_join(thread, NULL);
  if (status == C10D_OK)
    status = c10d_store_get(first, "a", NULL, 0, &(size_t){0});
  ASSERT_ERROR(status, impostures[_i].status, impostures[_i].message);
  c10d_store_close(first);
  descriptor_close(&impostor.client);
  descriptor_close(&impostor.listener);
}

START_TEST(a_server_without_the_secret_is_found_out) {
  static const char words[64] = "";
  struct impostor impostor = {.words = {words, sizeof words}};
  pthread_t thread;
  if (secret_from_text(span_of("x"), &(struct secret){0}) != C10D_OK) {
    note_skipped(c10d_last_error());
    return;
  }
  start_impostor(&impostor, &thread);
  ASSERT_ERROR(c10d_store_open(url, &(c10d_store_options){.secret = "x"}, &first), C10D_E_PEER,
               "does not have the secret");
  pthread_join(thread, NULL);
  descriptor_close(&impostor.client);
  descriptor_close(&impostor.listener);
}

START_TEST(a_server_that_has_gone_is_reported) {
  open_pair(TCP);
  c10d_store_close(first);
  for (int i = 0; i < 2; i++)
    ASSERT_ERROR(c10d_store_set(second, "a", "b", 1), C10D_E_PEER, "has closed the connection");
  c10d_store_close(second);
}

START_TEST(trouble_with_the_file_is_named) {
  char path[] = "/tmp/c10d-store-XXXXXX";
  int fd = mkstemp(path);
  snprintf(url, sizeof url, "file://%s/below", path);
  ASSERT_ERROR(c10d_store_open(url, NULL, &first), C10D_E_SYSTEM, "cannot open");
  snprintf(url, sizeof url, "file://%s", path);
  ASSERT_OK(c10d_store_open(url, &(c10d_store_options){.timeout_ms = 100}, &first));
  unlink(path);
  ck_assert(fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0);
  ASSERT_ERROR(c10d_store_set(first, "a", "b", 1), C10D_E_TIMEOUT, "locked");
  ck_assert(fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK}) == 0);
  ASSERT_OK(c10d_store_set(first, "a", "b", 1));
  ck_assert(lseek(fd, 0, SEEK_END) > 0 && write(fd, "rubbish", 7) == 7 && close(fd) == 0);
  ASSERT_ERROR(c10d_store_set(first, "a", "b", 1), C10D_E_FORMAT, "is damaged");
  c10d_store_close(first);
}

#define WITH_FILE                                                                                  \
  "top=$(mktemp -d); trap 'rm -r $top' EXIT; cd $top; run() { n=$1; shift; c10d run -n $n ranks "  \
  "create_through_a_file=$top/store; };"

START_TEST(a_file_from_a_killed_run_is_ignored) {
  EXPECT_SHELL(
      0, "fine",
      WITH_FILE
      "run 3 && { RANK=0 WORLD_SIZE=3 timeout -s KILL 0.5 ranks create_through_a_file=$top/store & "
      "RANK=1 WORLD_SIZE=3 timeout -s KILL 0.5 ranks create_through_a_file=$top/store; wait; } ; "
      "printf '\\1\\7' >>store; run 3 && run 2 && echo fine");
}

START_TEST(another_file_is_left_alone) {
  ASSERT_ERROR(c10d_store_open("file:///dev/null", NULL, &first), C10D_E_ARGUMENT, "regular file");
  ASSERT_ERROR(c10d_store_open("file://tcp://localhost:1", NULL, &first), C10D_E_ARGUMENT,
               "file:///path");
  EXPECT_SHELL(0, "is not a c10d store",
               WITH_FILE "echo my thesis >store; run 2; grep -qx 'my thesis' store");
}

#define FILE_RANK(rank, size)                                                                      \
  "RANK=" #rank " WORLD_SIZE=" #size " ranks create_through_a_file=$top/store"

START_TEST(a_failed_start_through_a_store_names_its_cause) {
  EXPECT_SHELL(1, "rank 1 and rank 3 never came to the store",
               WITH_FILE "C10D_TIMEOUT=1s " FILE_RANK(2, 4) " & C10D_TIMEOUT=2s " FILE_RANK(0, 4));
  EXPECT_SHELL(1, "rank 0 never came", WITH_FILE "C10D_TIMEOUT=0.2 " FILE_RANK(1, 2));
  EXPECT_SHELL(1, "a rank came twice",
               WITH_FILE FILE_RANK(1, 3) " & " FILE_RANK(1, 3) " & " FILE_RANK(0, 3));
  EXPECT_SHELL(0, "a rank came twice",
               WITH_FILE "export C10D_TIMEOUT=2s;" FILE_RANK(0, 2) " & " FILE_RANK(0, 2) "; wait");
  EXPECT_SHELL(1, "expects a group of 5", WITH_FILE FILE_RANK(4, 5) " & " FILE_RANK(0, 2));
}

START_TEST(groups_start_through_a_store_or_a_callback) {
  EXPECT_JOB(.ranks = 4, .cases = "create_through_a_tcp_store create_through_a_callback",
             .settings = transport_settings[_i]);
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, each_call_does_what_it_says, 0, KINDS);
  tcase_add_loop_test(tests, prefixes_nest_and_outlive_their_store, 0, KINDS);
  tcase_add_loop_test(tests, the_largest_value_goes_through, 0, KINDS);
  tcase_add_loop_test(tests, threads_count_together_while_one_waits, 0, KINDS);
  tcase_add_loop_test(tests, a_get_never_takes_a_deleted_key_for_an_empty_one, 0, KINDS);
  tcase_add_test(tests, bad_arguments_are_named);
  tcase_add_test(tests, a_forked_child_cannot_use_one);
  tcase_add_test(tests, strangers_are_dropped_and_delay_nobody);
  tcase_add_loop_test(tests, a_secret_keeps_others_out, 0, 3);
  tcase_add_loop_test(tests, a_first_release_client_is_served_unless_the_store_encrypts, 0, 2);
  tcase_add_test(tests, a_file_from_a_killed_run_is_ignored);
  tcase_add_loop_test(tests, a_server_that_is_no_store_is_found_out, 0, LENGTH(impostures));
  tcase_add_test(tests, a_server_without_the_secret_is_found_out);
  tcase_add_test(tests, a_server_that_has_gone_is_reported);
  tcase_add_test(tests, trouble_with_the_file_is_named);
  tcase_add_test(tests, another_file_is_left_alone);
  tcase_add_test(tests, a_failed_start_through_a_store_names_its_cause);
  tcase_add_loop_test(tests, groups_start_through_a_store_or_a_callback, 0, TRANSPORT_COUNT);
}
