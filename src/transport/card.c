#include "transport/card.h"

#include "base/descriptor.h"
#include "base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

c10d_status read_boot_id(char out[BOOT_ID_CAPACITY]) {
  memset(out, 0, BOOT_ID_CAPACITY);
  int fd = OPEN_DESCRIPTOR(open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC));
  if (fd < 0 && errno != ENOENT && errno != EACCES)
    return FAIL_ERRNO("cannot read this host's boot id");
  if (fd >= 0 && read(fd, out, BOOT_ID_CAPACITY - 1) < 0)
    out[0] = '\0';
  descriptor_close(&fd);
  return C10D_OK;
}

/* Host names are not unique, and one kernel's containers may have different ones. The name stands
 * in only where /proc is missing. */
static c10d_status identify_host(struct card *card) {
  char boot_id[BOOT_ID_CAPACITY];
  struct stat namespace = {0};
  TRY(read_boot_id(boot_id));
  stat("/proc/thread-self/ns/net", &namespace);
  card->host = hash_add_text(namespace.st_ino, boot_id[0] ? boot_id : card->host_name);
  return C10D_OK;
}

c10d_status card_describe_process(struct card *card) {
  _Static_assert(sizeof card->cpus == sizeof(cpu_set_t), "one is copied into the other");
  cpu_set_t cpus;
  memset(card, 0, sizeof *card);
  card->pid = getpid();
  gethostname(card->host_name, sizeof card->host_name - 1);
  if (sched_getaffinity(0, sizeof cpus, &cpus) == 0)
    memcpy(card->cpus, &cpus, sizeof cpus);
  else
    memset(card->cpus, 0xff, sizeof card->cpus); /* more CPUs than the mask holds */
  TRY(identify_host(card));
  TRY(random_bytes(card->countersign, sizeof card->countersign));
  TRY(random_bytes(&card->nonce, sizeof card->nonce));
  return random_bytes(card->key, sizeof card->key);
}

const char *cards_differing_setting(const struct card *a, const struct card *b) {
  return a->transport != b->transport         ? "C10D_TRANSPORT"
         : a->algorithm != b->algorithm       ? "C10D_ALGORITHM"
         : a->reproducible != b->reproducible ? "`reproducible`"
                                              : NULL;
}

struct rank_name card_name(const struct card *card, int rank) {
  struct rank_name name = {""};
  snprintf(name.text, sizeof name.text, "rank %d (pid %d on %.63s)", rank, card->pid,
           card->host_name);
  if (card->job_rank != rank)
    snprintf(strrchr(name.text, ')'), 24, ", job rank %d)", card->job_rank);
  return name;
}
