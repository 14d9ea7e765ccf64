/* An intrusive, doubly linked queue. A zeroed one is empty. */
#pragma once

#include "base/numbers.h"

struct list_node {
  struct list_node *next, *previous;
};

struct list {
  struct list_node *first, *last;
};

static inline void list_append(struct list *list, struct list_node *node) {
  *node = (struct list_node){NULL, list->last};
  *(list->last ? &list->last->next : &list->first) = node;
  list->last = node;
}

static inline void list_remove(struct list *list, struct list_node *node) {
  *(node->previous ? &node->previous->next : &list->first) = node->next;
  *(node->next ? &node->next->previous : &list->last) = node->previous;
}

/* Removes and returns the first node, or NULL. */
static inline struct list_node *list_take(struct list *list) {
  struct list_node *node = list->first;
  if (node) {
    list->first = node->next;
    *(node->next ? &node->next->previous : &list->last) = NULL;
  }
  return node;
}
