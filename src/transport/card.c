#include "transport/card.h"

#include "base/cgroup.h"
#include "base/file.h"
#include "base/numbers.h"

#include <errno.h>
#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

c10d_status read_boot_id(char out[BOOT_ID_CAPACITY]) {
  memset(out, 0, BOOT_ID_CAPACITY);
  if (!file_read_start("/proc/sys/kernel/random/boot_id", out, BOOT_ID_CAPACITY) &&
      errno != ENOENT && errno != EACCES)
    return FAIL_ERRNO("cannot read this host's boot id");
  return C10D_OK;
}

/* A container sees the host's ports in /sys, even if it was given none of them in /dev. */
bool host_has_rdma_device(void) {
  glob_t states;
  bool is_active = false;
  if (access("/dev/infiniband", F_OK) != 0 ||
      glob("/sys/class/infiniband/*/ports/*/state", 0, NULL, &states) != 0)
    return false;
  for (size_t i = 0; i < states.gl_pathc && !is_active; i++) {
    char state[32];
    is_active =
        file_read_start(states.gl_pathv[i], state, sizeof state) && strstr(state, " ACTIVE");
  }
  globfree(&states);
  return is_active;
}

/* Host names are not unique, and one kernel's containers may have different ones. The name stands
 * in only where /proc is missing. Machines that were cloned from a running one share a boot id, but
 * get hardware addresses of their own, which unlike IP addresses do not change under a job. */
static c10d_status identify_host(struct card *card) {
  char boot_id[BOOT_ID_CAPACITY];
  struct stat namespace = {0};
  TRY(read_boot_id(boot_id));
  stat("/proc/thread-self/ns/net", &namespace);
  card->host = hash_add_text(namespace.st_ino, boot_id[0] ? boot_id : card->host_name);
  card->host = hash_add(card->host, first_hardware_address());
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
  struct cgroup_limit quota = cgroup_whole_cpus("");
  card->cpu_quota = (uint16_t)min_size(quota.amount, UINT16_MAX);
  card->cpu_cgroup = quota.id;
  card->memory_cgroup = cgroup_free_memory("").id;
  TRY(identify_host(card));
  TRY(random_bytes(card->countersign, sizeof card->countersign));
  TRY(random_bytes(&card->nonce, sizeof card->nonce));
  return random_bytes(card->key, sizeof card->key);
}

const char *cards_differing_setting(const struct card *a, const struct card *b) {
  return a->transport != b->transport         ? "C10D_TRANSPORT"
         : a->algorithm != b->algorithm       ? "C10D_ALGORITHM"
         : a->encrypts != b->encrypts         ? "C10D_ENCRYPT"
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
