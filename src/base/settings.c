#include "base/settings.h"

#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum setting_type { CHOICE, SWITCH, COUNT, DURATION, TEXT, SECRET };

struct setting {
  const char *name;
  size_t offset;
  enum setting_type type;
  int64_t initial;
  const char *const *choices; /* in the order of the enum, up to a NULL */
};

static const char *const transports[] = {"auto", "tcp", "ucx", NULL};
static const char *const algorithms[] = {"auto",       "doubling", "sliced",  "shm_whole",
                                         "shm_sliced", "by_host",  "halving", NULL};
static const char *const isas[] = {"auto", "baseline", "avx2", "avx512", "neon", NULL};
static const char *const gpu_backends[] = {"auto", "nccl", "staged", NULL};
static const char *const off_or_on[] = {"0", "1", "false", "true", "no", "yes", "off", "on", NULL};

#define AT(member) offsetof(struct settings, member)
static const struct setting table[] = {
    {"C10D_TIMEOUT", AT(timeout_ms), DURATION, 600000, NULL},
    {"C10D_TRANSPORT", AT(transport), CHOICE, TRANSPORT_AUTO, transports},
    {"C10D_ALGORITHM", AT(algorithm), CHOICE, ALGORITHM_AUTO, algorithms},
    {"C10D_ISA", AT(isa), CHOICE, ISA_AUTO, isas},
    {"C10D_TRACE", AT(trace_folder), TEXT, 0, NULL},
    {"C10D_INTERFACE", AT(interface), TEXT, 0, NULL},
    {"C10D_SECRET", AT(secret), SECRET, 0, NULL},
    {"C10D_ENCRYPT", AT(encrypt), SWITCH, 0, off_or_on},
    {"C10D_JOB", AT(job), TEXT, 0, NULL},
    {"C10D_RESTART", AT(restart), COUNT, 0, NULL},
    {"C10D_GPU_BACKEND", AT(gpu_backend), CHOICE, GPU_BACKEND_AUTO, gpu_backends},
    {"C10D_REPRODUCIBLE", AT(reproducible), SWITCH, 0, off_or_on},
};

const char *isa_name(enum isa isa) {
  return isas[isa];
}

static c10d_status parse_choice(const struct setting *setting, struct span text, int64_t *out) {
  char choices[200] = "";
  for (int i = 0; setting->choices[i]; i++) {
    if (span_is(text, setting->choices[i])) {
      *out = setting->type == SWITCH ? i % 2 : i;
      return C10D_OK;
    }
    text_append(choices, sizeof choices, "%s%s", i ? ", " : "", setting->choices[i]);
  }
  return FAIL(C10D_E_ARGUMENT, "%s is \"%.*s\", but must be one of: %s", setting->name,
              SPAN_ARGUMENTS(text), choices);
}

static c10d_status parse_count(const struct setting *setting, struct span text, int64_t *out) {
  if (span_to_unsigned(text, INT32_MAX, (uint64_t *)out))
    return C10D_OK;
  return FAIL(C10D_E_ARGUMENT, "%s is \"%.*s\", but must be a whole number", setting->name,
              SPAN_ARGUMENTS(text));
}

/* Digits with an optional fraction, as a number of thousandths. */
static bool parse_thousandths(struct span text, uint64_t *out) {
  const char *point = memchr(text.start, '.', text.length);
  struct span whole = {text.start, point ? (size_t)(point - text.start) : text.length};
  *out = 0;
  if ((whole.length > 0 || !point) && !span_to_unsigned(whole, UINT32_MAX, out))
    return false;
  *out *= 1000;
  if (!point)
    return true;
  struct span digits = {point + 1, text.length - whole.length - 1};
  uint64_t fraction;
  while (digits.length > 3 && span_take_suffix(&digits, "0"))
    continue;
  if (digits.length > 3 || !span_to_unsigned(digits, 999, &fraction))
    return false;
  *out += fraction * (digits.length == 1 ? 100 : digits.length == 2 ? 10 : 1);
  return true;
}

/* 0 for what is no unit. */
static uint64_t milliseconds_in(struct span unit) {
  static const struct {
    uint64_t milliseconds;
    const char *names[3];
  } units[] = {{1, {"ms", "msec", "millisecond"}},
               {1000, {"s", "sec", "second"}},
               {60000, {"m", "min", "minute"}},
               {3600000, {"h", "hr", "hour"}}};
  if (unit.length > 2)
    span_take_suffix(&unit, "s");
  for (size_t i = 0; i < LENGTH(units); i++)
    for (size_t name = 0; name < LENGTH(units->names); name++)
      if (span_is(unit, units[i].names[name]))
        return units[i].milliseconds;
  return unit.length == 0 ? 1000 : 0;
}

static c10d_status parse_duration(const struct setting *setting, struct span text, int64_t *out) {
  if (span_is(text, "forever")) {
    *out = INT64_MAX;
    return C10D_OK;
  }
  struct span number = {text.start, strspn(text.start, "0123456789.")};
  uint64_t unit = milliseconds_in(
      span_trim((struct span){text.start + number.length, text.length - number.length}));
  uint64_t thousandths;
  if (!parse_thousandths(number, &thousandths) || thousandths * unit < 1000)
    return FAIL(C10D_E_ARGUMENT,
                "%s is \"%.*s\", but must be a time such as 500ms, 30s, 5m or 1.5h, or \"forever\"",
                setting->name, SPAN_ARGUMENTS(text));
  *out = (int64_t)(thousandths * unit / 1000);
  return C10D_OK;
}

static c10d_status parse_text(const struct setting *setting, struct span text, char *out) {
  if (text.length >= TEXT_CAPACITY)
    return FAIL(C10D_E_ARGUMENT, "%s is longer than %d bytes", setting->name, TEXT_CAPACITY - 1);
  memcpy(out, text.start, text.length);
  out[text.length] = '\0';
  return C10D_OK;
}

/* As Kubernetes and env-files leave one to a variable that is missing. */
static bool is_reference(struct span text) {
  return (span_take_prefix(&text, "${") && span_take_suffix(&text, "}")) ||
         (span_take_prefix(&text, "$(") && span_take_suffix(&text, ")"));
}

static c10d_status read_setting(const struct setting *setting, struct settings *settings) {
  int64_t *value = (int64_t *)((char *)settings + setting->offset);
  const char *variable = getenv(setting->name);
  struct span text = span_of_setting(variable);
  if (setting->type == TEXT)
    return parse_text(setting, text, (char *)value);
  if (setting->type == SECRET && variable && text.length == 0) /* as from a file that was missing */
    return FAIL(C10D_E_ARGUMENT, "%s is set, but blank; unset it to run without one",
                setting->name);
  if (setting->type == SECRET && is_reference(text))
    return FAIL(C10D_E_ARGUMENT, "%s names a variable, which nothing has expanded", setting->name);
  if (setting->type == SECRET)
    return secret_from_text(text, &settings->secret);
  *value = setting->initial;
  if (text.length == 0)
    return C10D_OK;
  return setting->choices         ? parse_choice(setting, text, value)
         : setting->type == COUNT ? parse_count(setting, text, value)
                                  : parse_duration(setting, text, value);
}

/* It sets these in every pod, for a service whose name starts with c10d. */
static bool is_from_kubernetes(const char *variable, size_t length) {
  return getenv("KUBERNETES_SERVICE_HOST") &&
         (memmem(variable, length, "_PORT", 5) || memmem(variable, length, "_SERVICE_", 9));
}

static bool is_known(const char *variable, size_t length) {
  for (size_t i = 0; i < LENGTH(table); i++)
    if (strlen(table[i].name) == length && memcmp(table[i].name, variable, length) == 0)
      return true;
  return false;
}

static void warn_of_unknown_variables(void) {
  for (char **entry = environ; entry && *entry; entry++) {
    size_t length = strcspn(*entry, "=");
    if (strncmp(*entry, "C10D_", 5) == 0 && !is_known(*entry, length) &&
        !is_from_kubernetes(*entry, length))
      log_warning("%.*s is not a setting, and is ignored", (int)length, *entry);
  }
}

c10d_status settings_set_interface(struct settings *settings, const char *name, const char *text) {
  return parse_text(&(struct setting){.name = name}, span_of_setting(text), settings->interface);
}

c10d_status settings_read(struct settings *out) {
  static pthread_once_t warned = PTHREAD_ONCE_INIT;
  pthread_once(&warned, warn_of_unknown_variables);
  out->interrupt = NULL;
  for (size_t i = 0; i < LENGTH(table); i++)
    TRY(read_setting(&table[i], out));
  const char *gloos = getenv("GLOO_SOCKET_IFNAME");
  if (gloos && !out->interface[0])
    return settings_set_interface(out, "GLOO_SOCKET_IFNAME", gloos);
  return C10D_OK;
}

c10d_status settings_read_isa(enum isa *out) {
  struct settings settings = {0};
  for (size_t i = 0; i < LENGTH(table); i++)
    if (table[i].offset == AT(isa))
      TRY(read_setting(&table[i], &settings));
  *out = (enum isa)settings.isa;
  return C10D_OK;
}

c10d_status settings_override(struct settings *settings, int64_t timeout_ms, const char *secret,
                              const int *reserved, size_t reserved_count) {
  TRY(options_check_reserved(reserved, reserved_count));
  if (timeout_ms < 0)
    return FAIL(C10D_E_ARGUMENT, "options.timeout_ms is negative; use 0 or C10D_FOREVER");
  if (timeout_ms != 0)
    settings->timeout_ms = timeout_ms;
  if (secret && span_of(secret).length > 0 && span_of_setting(secret).length == 0)
    return FAIL(C10D_E_ARGUMENT, "options.secret is only a pair of quotes");
  if (secret)
    TRY(secret_from_text(span_of_setting(secret), &settings->secret));
  if (settings->encrypt && !settings->secret.is_set)
    return FAIL(C10D_E_ARGUMENT, "C10D_ENCRYPT needs a secret, such as C10D_SECRET");
  if (settings->encrypt && settings->transport == TRANSPORT_UCX)
    return FAIL(C10D_E_UNSUPPORTED, "C10D_TRANSPORT is ucx, whose traffic cannot be encrypted; "
                                    "unset it or C10D_ENCRYPT");
  settings->secret.encrypts = settings->encrypt;
  return C10D_OK;
}

bool settings_describe(const struct settings *settings, size_t index, char *text, size_t capacity) {
  if (index >= LENGTH(table))
    return false;
  const struct setting *setting = &table[index];
  int64_t value = *(const int64_t *)((const char *)settings + setting->offset);
  if (setting->type == TEXT)
    snprintf(text, capacity, "%s=%s", setting->name, (const char *)settings + setting->offset);
  else if (setting->type == SECRET)
    snprintf(text, capacity, "%s=%s", setting->name, settings->secret.is_set ? "(set)" : "");
  else if (setting->choices)
    snprintf(text, capacity, "%s=%s", setting->name, setting->choices[value]);
  else if (setting->type == COUNT)
    snprintf(text, capacity, "%s=%" PRId64, setting->name, value);
  else if (value == INT64_MAX)
    snprintf(text, capacity, "%s=forever", setting->name);
  else
    snprintf(text, capacity, "%s=%" PRId64 "%s", setting->name, value % 1000 ? value : value / 1000,
             value % 1000 ? "ms" : "s");
  return true;
}
