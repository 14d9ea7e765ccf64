#include "base/log.h"

#include "base/file.h"
#include "base/fork.h"
#include "base/text.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Held while the callback runs, so that a replaced callback's context can be freed at once. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
UNLOCKED_IN_CHILD(lock)
static c10d_log_callback *user_callback;
static void *user_context;

void c10d_log_set_callback(c10d_log_callback *callback, void *context) {
  pthread_mutex_lock(&lock);
  user_callback = callback;
  user_context = context;
  pthread_mutex_unlock(&lock);
}

void log_warning(const char *format, ...) {
  char message[ERROR_CAPACITY];
  va_list arguments;
  va_start(arguments, format);
  text_format_printable(message, format, arguments);
  va_end(arguments);

  char line[ERROR_CAPACITY + 32];
  int length = snprintf(line, sizeof line, "c10d: warning: %s\n", message);
  pthread_mutex_lock(&lock);
  if (user_callback)
    user_callback(message, user_context);
  else
    file_write_all(STDERR_FILENO, line, (size_t)length, -1);
  pthread_mutex_unlock(&lock);
}
