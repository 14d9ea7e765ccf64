/* What a connection and a card must prove. */
#include "transport/handshake.h"

#include "support/expect.h"
#include "support/jobs.h"

static struct card card;
static struct secret none, right, wrong;
static struct stamps stamps[2];

static bool prepare(void) {
  ASSERT_OK(card_describe_process(&card));
  bool has_sodium = secret_from_text(span_of("right"), &right) == C10D_OK &&
                    secret_from_text(span_of("wrong"), &wrong) == C10D_OK;
  if (!has_sodium)
    note_skipped(c10d_last_error());
  return has_sodium;
}

static struct greeting greet(const struct card *listener, const struct secret *secret,
                             uint64_t stamp) {
  struct greeting greeting = {listener->nonce, stamp, 1, 0, 0, {0}};
  greeting_prove(&greeting, listener, secret);
  return greeting;
}

static bool accepts(struct greeting greeting, const struct secret *secret) {
  return greeting_is_genuine(&greeting, &card, secret, stamps, 2);
}

START_TEST(a_greeting_needs_the_key) {
  prepare();
  struct card guessed = card;
  guessed.key[1] ^= 1;
  ck_assert(accepts(greet(&card, &none, 1), &none) && !accepts(greet(&guessed, &none, 2), &none));
}

/* Whoever can read the store has the card. */
START_TEST(with_a_secret_the_card_is_not_enough_and_nothing_replays) {
  if (!prepare())
    return;
  ck_assert(!accepts(greet(&card, &none, 1), &right) && !accepts(greet(&card, &wrong, 1), &right));
  ck_assert(accepts(greet(&card, &right, 2), &right) && accepts(greet(&card, &right, 1), &right));
  struct greeting replayed = greet(&card, &right, 2);
  ck_assert(!accepts(replayed, &right));
  replayed.stamp = 3;
  ck_assert(!accepts(replayed, &right));
  ck_assert(accepts(greet(&card, &right, 500), &right) &&
            !accepts(greet(&card, &right, 2), &right));

  unsigned char answers[4][SEAL_BYTES];
  union address here = address_loopback(), elsewhere = address_local(1);
  countersign(&card, &right, 1, &here, answers[0]);
  countersign(&card, &right, 2, &here, answers[1]);
  countersign(&card, &right, 1, &elsewhere, answers[2]);
  countersign(&card, &wrong, 1, &here, answers[3]);
  for (int i = 1; i < 4; i++)
    ck_assert(!seals_equal(answers[0], answers[i]));
}

START_TEST(a_sealed_card_cannot_be_changed_or_moved) {
  if (!prepare())
    return;
  card_seal(&card, &right, 1, 4);
  ck_assert(card_is_sealed(&card, &right, 1, 4) && !card_is_sealed(&card, &wrong, 1, 4));
  ck_assert(!card_is_sealed(&card, &right, 2, 4) && !card_is_sealed(&card, &none, 1, 4));
  for (size_t byte = 0; byte < sizeof card; byte++) {
    struct card changed = card;
    ((char *)&changed)[byte] ^= 1;
    ck_assert(!card_is_sealed(&changed, &right, 1, 4));
  }
}

#define BY_HAND                                                                                    \
  "export MASTER_ADDR=127.0.0.1 MASTER_PORT=$FREE_PORT WORLD_SIZE=2 C10D_SECRET=right;"

START_TEST(one_without_the_secret_is_refused_and_the_job_goes_on) {
  if (!prepare())
    return;
  EXPECT_SHELL(
      0, "2 ranks on",
      BY_HAND
      "RANK=0 ranks report_the_group & RANK=1 env -u C10D_SECRET ranks report_the_group;"
      "C10D_SECRET=wrong RANK=1 ranks report_the_group; RANK=1 ranks report_the_group && wait $!");
  ck_assert(strstr(shell_output, "rank 0 refused this process"));
  EXPECT_SHELL(1, "do not have the same secret",
               BY_HAND "file=$(mktemp); trap 'rm $file' EXIT;"
                       "C10D_SECRET=wrong RANK=1 ranks create_through_a_file=$file & RANK=0 ranks "
                       "create_through_a_file=$file");
  EXPECT_JOB(.ranks = 3, .cases = "random_program=3 shrinks_after_a_mismatch",
             .settings = "C10D_SECRET=right");
}

/* A recorder passes for rank 0 to get rank 1's words, and says them to the real one. */
START_TEST(an_introduction_cannot_be_replayed) {
  if (prepare())
    EXPECT_SHELL(0, "refused", BY_HAND "python3 '" SOURCE_DIR "/tests/replay.py'");
  EXPECT_SHELL(1, "blank", "C10D_SECRET=' ' first_allreduce");
}

START_TEST(strangers_at_a_ranks_port_delay_nothing) {
  EXPECT_JOB(.ranks = 2, .cases = "strangers_knock", .settings = "C10D_TRANSPORT=tcp");
  EXPECT_SHELL(
      0, "2 ranks on",
      "export MASTER_ADDR=127.0.0.1 MASTER_PORT=$FREE_PORT WORLD_SIZE=2 C10D_TRANSPORT=tcp;"
      "RANK=0 ranks strangers_knock=1 report_the_group & ulimit -n 64; RANK=1 ranks "
      "strangers_knock=1 report_the_group && wait $!");
}

START_TEST(another_wire_version_is_named) {
  EXPECT_SHELL(1, "rank 1 has wire version 99",
               "export MASTER_ADDR=127.0.0.1 MASTER_PORT=$FREE_PORT; bash -c '"
               "until exec 3<>/dev/tcp/127.0.0.1/$MASTER_PORT; do sleep 0.05; done 2>/dev/null;"
               "printf \"c10dmeetc\\0\\0\\0\\1\\0\\0\\0\" >&3; cat <&3 >/dev/null' & RANK=0 "
               "WORLD_SIZE=2 ranks report_the_group");
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, a_greeting_needs_the_key);
  tcase_add_test(tests, with_a_secret_the_card_is_not_enough_and_nothing_replays);
  tcase_add_test(tests, a_sealed_card_cannot_be_changed_or_moved);
  tcase_add_test(tests, one_without_the_secret_is_refused_and_the_job_goes_on);
  tcase_add_test(tests, an_introduction_cannot_be_replayed);
  tcase_add_test(tests, strangers_at_a_ranks_port_delay_nothing);
  tcase_add_test(tests, another_wire_version_is_named);
}
