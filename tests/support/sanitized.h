/* Under a sanitizer each rank and each byte costs several times as much, so those builds leave the
 * repetitions of a path, on more ranks or more bytes, to the release build. */
#pragma once

#ifdef SANITIZED
#define FULL_OR_SANITIZED(full, sanitized) (sanitized)
#else
#define FULL_OR_SANITIZED(full, sanitized) (full)
#endif
