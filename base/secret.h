/* secret.h - environment variables that hold secrets, and so are kept from other programs.
 *
 * Threads: any. A name that has been asked for stays secret while the process lives.
 */
#pragma once

#include <stdbool.h>

const char *secret_from_environment(const char *name); /* As getenv(). */
bool secret_is_in(const char *entry);                  /* Takes NAME=value, as in `environ`. */
