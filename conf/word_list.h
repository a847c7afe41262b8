/* word_list.h - the values of a flag that repeats, or a command's operands. It owns no text. */
#pragma once

#include "base/memory.h"

typedef LIST(const char *) word_list;
