#include "base/rank_list.h"

#include "base/numbers.h"
#include "base/text.h"

void rank_list_add(struct rank_list *list, int rank) {
  if ((size_t)list->count < LENGTH(list->first))
    list->first[list->count] = rank;
  list->count++;
}

const char *rank_list_text(struct rank_list *list) {
  int named = (int)min_size((size_t)list->count, LENGTH(list->first));
  list->text[0] = '\0';
  for (int i = 0; i < named; i++) {
    const char *separator = i == 0 ? "" : i == list->count - 1 ? " and " : ", ";
    text_append(list->text, sizeof list->text, "%srank %d", separator, list->first[i]);
  }
  if (named < list->count)
    text_append(list->text, sizeof list->text, " and %d more", list->count - named);
  return list->text;
}
