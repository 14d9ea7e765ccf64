#include "p2p/matcher.h"

#include <limits.h>
#include <stdlib.h>

enum { FIRST_BUCKETS = 64, MOST_SPARES = 64 };

struct queue {
  struct queue *next; /* in its bucket, or among the spare ones */
  uint64_t tag;
  int peer;
  struct list posted;
  struct list arrived;   /* unexpected messages; under NO_RANK, the senders' queues that have any */
  struct list_node turn; /* among those */
};

static struct queue **bucket_of(const struct matcher *self, int peer, uint64_t tag) {
  return &self->buckets[hash_add((uint64_t)peer << 40, tag) & (self->bucket_count - 1)];
}

static struct queue *find(const struct matcher *self, int peer, uint64_t tag) {
  struct queue *queue = self->buckets ? *bucket_of(self, peer, tag) : NULL;
  while (queue && (queue->tag != tag || queue->peer != peer))
    queue = queue->next;
  return queue;
}

static void insert(struct matcher *self, struct queue *queue) {
  struct queue **bucket = bucket_of(self, queue->peer, queue->tag);
  queue->next = *bucket;
  *bucket = queue;
}

static c10d_status grow(struct matcher *self) {
  struct matcher old = *self;
  size_t count = max_size(FIRST_BUCKETS, 2 * old.bucket_count);
  struct queue **buckets = calloc(count, sizeof(struct queue *));
  if (!buckets)
    return FAIL_MEMORY("the table of pending messages");
  self->buckets = buckets;
  self->bucket_count = count;
  for (size_t i = 0; i < old.bucket_count; i++) {
    for (struct queue *queue = old.buckets[i], *next; queue; queue = next) {
      next = queue->next;
      insert(self, queue);
    }
  }
  free(old.buckets);
  return C10D_OK;
}

static void keep_spare(struct matcher *self, struct queue *queue) {
  queue->next = self->spare;
  self->spare = queue;
  self->spare_count++;
}

/* Several, as how many a steady flow needs at once depends on timing. */
static c10d_status add_spares(struct matcher *self) {
  for (int i = 0; i < MOST_SPARES / 4; i++) {
    struct queue *queue = calloc(1, sizeof *queue);
    if (!queue)
      return FAIL_MEMORY("the table of pending messages");
    keep_spare(self, queue);
  }
  return C10D_OK;
}

static c10d_status find_or_add(struct matcher *self, int peer, uint64_t tag, struct queue **out) {
  if ((*out = find(self, peer, tag)))
    return C10D_OK;
  if (self->queue_count == self->bucket_count)
    TRY(grow(self));
  while (!self->spare)
    TRY(add_spares(self));
  *out = self->spare;
  self->spare = self->spare->next;
  self->spare_count--;
  **out = (struct queue){.tag = tag, .peer = peer};
  insert(self, *out);
  self->queue_count++;
  return C10D_OK;
}

static void remove_if_empty(struct matcher *self, struct queue *queue) {
  if (queue->posted.first || queue->arrived.first)
    return;
  struct queue **link = bucket_of(self, queue->peer, queue->tag);
  while (*link != queue)
    link = &(*link)->next;
  *link = queue->next;
  self->queue_count--;
  if (self->spare_count == MOST_SPARES)
    free(queue);
  else
    keep_spare(self, queue);
}

static void free_queues(struct queue *queue) {
  for (struct queue *next; queue; queue = next) {
    next = queue->next;
    while (queue->peer != NO_RANK && queue->tag != ANY_TAG && queue->arrived.first)
      free(list_take(&queue->arrived));
    free(queue);
  }
}

void matcher_free(struct matcher *self) {
  for (size_t i = 0; i < self->bucket_count; i++)
    free_queues(self->buckets[i]);
  free_queues(self->spare);
  free(self->buckets);
}

/* ---- What is posted waits in the one queue that it names. ---- */

static bool is_wildcard(const struct queue *queue) {
  return queue->peer == NO_RANK || queue->tag == ANY_TAG;
}

c10d_status matcher_post(struct matcher *self, struct message *message, uint64_t tag) {
  TRY(find_or_add(self, message->peer, tag, &message->queue));
  list_append(&message->queue->posted, &message->node);
  message->order = self->posts++;
  self->wildcards += is_wildcard(message->queue);
  return C10D_OK;
}

void matcher_withdraw(struct matcher *self, struct message *message) {
  self->wildcards -= is_wildcard(message->queue);
  list_remove(&message->queue->posted, &message->node);
  remove_if_empty(self, message->queue);
  message->queue = NULL;
}

static struct message *older(struct message *message, const struct queue *queue) {
  struct message *other = queue ? message_of(queue->posted.first) : NULL;
  return other && (!message || other->order < message->order) ? other : message;
}

struct message *matcher_find_posted(const struct matcher *self, int from, uint64_t tag) {
  struct message *oldest = older(NULL, find(self, from, tag));
  if (self->wildcards == 0)
    return oldest;
  oldest = older(oldest, find(self, NO_RANK, tag));
  if (tag > INT_MAX)
    return oldest;
  return older(older(oldest, find(self, from, ANY_TAG)), find(self, NO_RANK, ANY_TAG));
}

/* ---- What is unexpected waits in each queue that could name it. ---- */

static int tags_of(const struct unexpected *unexpected, uint64_t tags[2]) {
  tags[0] = unexpected->packet.tag;
  tags[1] = ANY_TAG;
  return tags[0] <= INT_MAX ? 2 : 1;
}

c10d_status matcher_keep(struct matcher *self, struct unexpected *unexpected) {
  uint64_t tags[2];
  struct queue *own[2], *senders[2];
  int count = tags_of(unexpected, tags);
  for (int i = 0; i < count; i++) {
    TRY(find_or_add(self, unexpected->from, tags[i], &own[i]));
    TRY(find_or_add(self, NO_RANK, tags[i], &senders[i]));
  }
  for (int i = 0; i < count; i++) {
    if (!own[i]->arrived.first)
      list_append(&senders[i]->arrived, &own[i]->turn);
    list_append(&own[i]->arrived, &unexpected->nodes[i]);
  }
  return C10D_OK;
}

void matcher_remove(struct matcher *self, struct unexpected *unexpected) {
  uint64_t tags[2];
  for (int i = 0, count = tags_of(unexpected, tags); i < count; i++) {
    struct queue *own = find(self, unexpected->from, tags[i]),
                 *senders = find(self, NO_RANK, tags[i]);
    bool was_oldest = own->arrived.first == &unexpected->nodes[i];
    list_remove(&own->arrived, &unexpected->nodes[i]);
    if (!was_oldest)
      continue;
    list_remove(&senders->arrived, &own->turn);
    if (own->arrived.first)
      list_append(&senders->arrived, &own->turn);
    remove_if_empty(self, own);
    remove_if_empty(self, senders);
  }
}

struct unexpected *matcher_find_unexpected(const struct matcher *self, int from, uint64_t tag) {
  const struct queue *queue = find(self, from, tag);
  if (!queue || !queue->arrived.first)
    return NULL;
  if (from == NO_RANK)
    queue = CONTAINER_OF(queue->arrived.first, struct queue, turn);
  return (struct unexpected *)(queue->arrived.first - (tag == ANY_TAG));
}
