/* attribute.h - a few bytes kept with a file or folder, as the extended attribute user.weir.NAME.
 *
 * Not every file system has these, and not every copy keeps them. So one can show that something is
 * wrong, but nothing may rest on its being there. That is why they have no errors, and do not pass
 * the I/O seam.
 */
#pragma once

#include "base/buffer.h"

bool attribute_set(const char *path, const char *name, struct span value); /* False if it cannot. */
/* Appends its value, or nothing. */
void attribute_get(const char *path, const char *name, struct buffer *to);
bool attribute_any(const char *path, const char *prefix); /* Whether one's name starts so. */
