/* Names ranks in a message: "rank 1, rank 4 and rank 7", or "... and 90 more". */
#pragma once

struct rank_list {
  int count;
  int first[12];
  char text[200];
};

/* Start from a zeroed list. */
void rank_list_add(struct rank_list *list, int rank);
const char *rank_list_text(struct rank_list *list);
