/* A backend that supplies only the primitives, to show that the composites need no more. */
#pragma once

#include <c10d/c10d.h>

/* Puts it in the place of the group's CPU backend. */
void use_bare_backend(c10d_group *group);
