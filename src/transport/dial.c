/* The dialling half of mesh.h. A peer's addresses are tried in turn until it countersigns at one,
 * which is then remembered. */
#include "transport/mesh.h"

#include "base/descriptor.h"
#include "base/text.h"

#include <errno.h>
#include <poll.h>

/* How long an address has to answer. It doubles with each lap, as the peer may only be busy. */
enum { FIRST_ATTEMPT_MS = 250, MOST_DOUBLINGS = 5 };

struct candidates {
  int count, order[MOST_ADDRESSES];
};

static struct candidates candidates_of(const struct mesh *mesh, int peer) {
  const struct card *card = &mesh->cards[peer];
  struct candidates candidates = {1, {0}};
  if (!mesh_is_near(mesh, peer))
    candidates.count =
        reach_order(mesh->own.tcp, card->tcp, card->host == mesh->own.host, candidates.order);
  return candidates;
}

static const union address *address_of(const struct mesh *mesh, const struct dial *dial) {
  const struct card *card = &mesh->cards[dial->peer];
  return mesh_is_near(mesh, dial->peer) ? &card->local : &card->tcp[dial->address];
}

/* A near peer's socket has a random name. A notice to a peer's only address is sent unasked too, so
 * that it waits there for a rank that is stopped. */
static bool needs_hail(const struct mesh *mesh, const struct dial *dial, int candidates) {
  return mesh->secret.is_set ||
         (!mesh_is_near(mesh, dial->peer) && (dial->purpose != PURPOSE_NOTICE || candidates > 1));
}

static c10d_status choose_address(const struct mesh *mesh, struct dial *dial) {
  struct contact *contact = &mesh->contacts[dial->peer];
  struct candidates candidates = candidates_of(mesh, dial->peer);
  int proven = contact->proven;
  if (candidates.count == 0)
    return FAIL(C10D_E_RENDEZVOUS, "rank %d offers no address", dial->peer);
  dial->attempt = contact->attempts;
  dial->address =
      proven ? proven - 1 : candidates.order[dial->attempt % (unsigned)candidates.count];
  dial->candidates = proven ? 1 : candidates.count;
  bool hails = dial->doubts || (!proven && needs_hail(mesh, dial, candidates.count));
  dial->stage = hails ? DIAL_HAILING : DIAL_GREETING;
  unsigned laps = dial->attempt / (unsigned)candidates.count;
  dial->give_up_at =
      dial->candidates == 1
          ? NEVER
          : deadline_in(FIRST_ATTEMPT_MS << (laps < MOST_DOUBLINGS ? laps : MOST_DOUBLINGS));
  dial->got = 0;
  return random_bytes(&dial->challenge, sizeof dial->challenge);
}

/* Gives up on this address. Only when all of them refuse is the peer gone: with no route it is
 * silent. */
static void try_next_address(const struct mesh *mesh, struct dial *dial, bool refused,
                             enum progress *progress) {
  descriptor_close(&dial->fd);
  dial->refusals =
      refused ? dial->refusals | 1U << dial->address : dial->refusals & ~(1U << dial->address);
  if (refused && (dial->candidates == 1 || __builtin_popcount(dial->refusals) >= dial->candidates))
    *progress = PROGRESS_CLOSED;
  atomic_compare_exchange_strong(&mesh->contacts[dial->peer].attempts, &dial->attempt,
                                 dial->attempt + 1);
}

static c10d_status judge_error(const struct mesh *mesh, struct dial *dial,
                               enum progress *progress) {
  switch (errno) {
  case ECONNREFUSED:
  case ECONNRESET:
  case EPIPE: try_next_address(mesh, dial, true, progress); return C10D_OK;
  case EAGAIN: /* its backlog is full */
  case ETIMEDOUT:
  case EHOSTUNREACH:
  case ENETUNREACH:
  case EAFNOSUPPORT:
  case EADDRNOTAVAIL:
  case EACCES:
  case EPERM: try_next_address(mesh, dial, false, progress); return C10D_OK;
  default:
    descriptor_close(&dial->fd);
    return FAIL_ERRNO("cannot connect to rank %d at %s", dial->peer,
                      address_text(address_of(mesh, dial)).text);
  }
}

/* An empty socket takes these few bytes whole, or not at all. */
static ssize_t send_greeting(const struct mesh *mesh, struct dial *dial,
                             struct greeting *greeting) {
  const struct card *card = &mesh->cards[dial->peer];
  *greeting = (struct greeting){card->nonce, dial->challenge, mesh->rank, PURPOSE_HAIL, false, {0}};
  if (dial->stage == DIAL_HAILING)
    return socket_write_passing(dial->fd, greeting, sizeof *greeting, -1);
  greeting->stamp = ++mesh->contacts[dial->peer].greetings;
  greeting->purpose = (uint16_t)dial->purpose;
  greeting->passes = dial->passed >= 0;
  greeting_prove(greeting, card, &mesh->secret);
  return socket_write_passing(dial->fd, greeting, sizeof *greeting, dial->passed);
}

static void hear_countersign(const struct mesh *mesh, struct dial *dial, enum progress *progress) {
  unsigned char expected[SEAL_BYTES];
  enum progress heard = socket_read_more(dial->fd, dial->countersign, SEAL_BYTES, &dial->got);
  if (heard == PROGRESS_PENDING)
    return;
  countersign(&mesh->cards[dial->peer], &mesh->secret, dial->challenge, address_of(mesh, dial),
              expected);
  if (heard == PROGRESS_DONE && seals_equal(expected, dial->countersign)) {
    mesh->contacts[dial->peer].proven = dial->address + 1;
    dial->stage = DIAL_GREETING;
    dial->give_up_at = NEVER;
  } else { /* the peer itself may drop a connection, so only a wrong answer is a refusal */
    try_next_address(mesh, dial, heard == PROGRESS_DONE, progress);
  }
}

static c10d_status finish(const struct mesh *mesh, struct dial *dial,
                          const struct greeting *greeting, enum progress *progress) {
  c10d_status status = greeting_start_cipher(dial->fd, greeting, &mesh->secret, SIDE_DIALLER);
  if (status == C10D_OK)
    *progress = PROGRESS_DONE;
  else
    descriptor_close(&dial->fd);
  return status;
}

c10d_status mesh_dial_step(const struct mesh *mesh, struct dial *dial, enum progress *progress) {
  *progress = PROGRESS_PENDING;
  if (dial->fd < 0) {
    TRY(choose_address(mesh, dial));
    if ((dial->fd = socket_connect(address_of(mesh, dial))) < 0)
      return judge_error(mesh, dial, progress);
  }
  if (dial->stage == DIAL_LISTENING)
    hear_countersign(mesh, dial, progress);
  struct greeting greeting;
  ssize_t moved =
      dial->fd >= 0 && dial->stage != DIAL_LISTENING ? send_greeting(mesh, dial, &greeting) : 0;
  if (moved == SOCKET_CLOSED)
    return judge_error(mesh, dial, progress);
  if (moved > 0 && dial->stage == DIAL_GREETING)
    return finish(mesh, dial, &greeting, progress);
  if (moved > 0)
    dial->stage = DIAL_LISTENING;
  else if (dial->fd >= 0 && clock_now() >= dial->give_up_at)
    try_next_address(mesh, dial, false, progress);
  return C10D_OK;
}

struct address_list mesh_addresses_tried(const struct mesh *mesh, int peer) {
  struct address_list list = {""};
  struct candidates candidates = candidates_of(mesh, peer);
  for (int i = 0; i < candidates.count && !mesh->contacts[peer].proven && !mesh_is_near(mesh, peer);
       i++)
    text_append(list.text, sizeof list.text, "%s%s", i ? ", " : " (tried ",
                address_text(&mesh->cards[peer].tcp[candidates.order[i]]).text);
  if (list.text[0])
    text_append(list.text, sizeof list.text, ")");
  return list;
}

static c10d_status dial_until_done(const struct mesh *mesh, struct dial *dial, struct wait *wait) {
  for (;;) {
    enum progress progress;
    TRY(mesh_dial_step(mesh, dial, &progress));
    if (progress != PROGRESS_PENDING)
      return progress == PROGRESS_DONE ? C10D_OK : wait_lost(wait, dial->peer);
    TRY(wait_check(wait, dial->peer));
    poll(&(struct pollfd){dial->fd, dial_events(dial), 0}, 1, dial->fd < 0 ? 5 : wait_nap_ms(wait));
  }
}

c10d_status mesh_dial(const struct mesh *mesh, struct dial *dial, struct wait *wait) {
  c10d_status status = dial_until_done(mesh, dial, wait);
  if (status != C10D_OK)
    descriptor_close(&dial->fd);
  return status;
}
