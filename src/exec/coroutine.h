/* A function on a stack of its own, so that one thread can leave it and another go on with it. It
 * must keep no address of a thread's own variable across a suspension. */
#pragma once

#include <stdbool.h>

struct coroutine;

struct coroutine *coroutine_create(void); /* NULL if there is no memory */
void coroutine_free(struct coroutine *self);

/* Both return true once the function has returned, and false if it suspended itself. */
bool coroutine_start(struct coroutine *self, void (*run)(void *), void *argument);
bool coroutine_resume(struct coroutine *self);

/* Within coroutine_start this suspends, and gives true when resumed. Elsewhere it gives false. */
bool coroutine_suspend(void);
