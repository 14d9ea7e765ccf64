#include "transport/service.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/thread.h"

#include <poll.h>
#include <sys/epoll.h>

static struct service {
  pthread_mutex_t lifetime_lock; /* held while the thread starts or ends */
  pthread_mutex_t lock;
  int users, epoll, stop;
  pthread_t thread;
} service = {.lifetime_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};

/* The thread does not exist in a forked child, which may go on to make groups of its own. */
static void reset_in_child(void) {
  service = (struct service){.lifetime_lock = PTHREAD_MUTEX_INITIALIZER,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, reset_in_child);
}

void service_lock(void) {
  pthread_mutex_lock(&service.lock);
}

bool service_try_lock(int64_t deadline) {
  while (pthread_mutex_trylock(&service.lock) != 0) {
    if (clock_now() >= deadline)
      return false;
    clock_nap(MILLISECOND);
  }
  return true;
}

void service_unlock(void) {
  pthread_mutex_unlock(&service.lock);
}

/* An event is fetched only under the lock, so it never names a watch that has been freed. */
static bool handle_event(void) {
  struct epoll_event event;
  if (epoll_wait(service.epoll, &event, 1, 0) != 1)
    return false;
  struct watch *watch = event.data.ptr;
  watch->on_readable(watch);
  return true;
}

void service_catch_up(void) {
  enum { MOST_EVENTS = 100000 }; /* others may keep them coming */
  for (int events = 0; events < MOST_EVENTS && handle_event();)
    events++;
}

static void *serve(void *unused) {
  struct pollfd sleep_on[] = {{service.epoll, POLLIN, 0}, {service.stop, POLLIN, 0}};
  while (poll(sleep_on, 2, -1) < 0 || !sleep_on[1].revents) {
    service_lock();
    handle_event();
    service_unlock();
  }
  return unused;
}

static void close_descriptors(void) {
  descriptor_close(&service.epoll);
  descriptor_close(&service.stop);
}

static c10d_status start(void) {
  service.epoll = OPEN_DESCRIPTOR(epoll_create1(EPOLL_CLOEXEC));
  if (service.epoll < 0)
    return FAIL_ERRNO("cannot make an epoll descriptor");
  c10d_status status = doorbell_open(&service.stop);
  if (status == C10D_OK)
    status = thread_start(&service.thread, "c10d-service", serve, NULL);
  if (status != C10D_OK)
    close_descriptors();
  return status;
}

c10d_status service_acquire(void) {
  pthread_mutex_lock(&service.lifetime_lock);
  c10d_status status = service.users > 0 ? C10D_OK : start();
  service.users += status == C10D_OK;
  pthread_mutex_unlock(&service.lifetime_lock);
  return status;
}

void service_release(void) {
  pthread_mutex_lock(&service.lifetime_lock);
  if (--service.users == 0) {
    doorbell_ring(service.stop);
    pthread_join(service.thread, NULL);
    close_descriptors();
  }
  pthread_mutex_unlock(&service.lifetime_lock);
}

c10d_status service_watch(struct watch *watch) {
  struct epoll_event event = {.events = EPOLLIN, .data.ptr = watch};
  if (epoll_ctl(service.epoll, EPOLL_CTL_ADD, watch->fd, &event) != 0)
    return FAIL_ERRNO("cannot watch a socket");
  return C10D_OK;
}

void service_await_writable(struct watch *watch, bool writable) {
  struct epoll_event event = {.events = writable ? EPOLLOUT : EPOLLIN, .data.ptr = watch};
  epoll_ctl(service.epoll, EPOLL_CTL_MOD, watch->fd, &event);
}

void service_unwatch(struct watch *watch) {
  if (watch->fd >= 0)
    epoll_ctl(service.epoll, EPOLL_CTL_DEL, watch->fd, NULL);
}

void service_close(struct watch *watch) {
  service_unwatch(watch);
  descriptor_close(&watch->fd);
}
