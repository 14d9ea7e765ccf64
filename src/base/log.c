#include "base/log.h"

#include "base/text.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

/* Held while the callback runs, so that a replaced callback's context can be freed at once. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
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

  pthread_mutex_lock(&lock);
  if (user_callback)
    user_callback(message, user_context);
  else
    fprintf(stderr, "c10d: warning: %s\n", message);
  pthread_mutex_unlock(&lock);
}
