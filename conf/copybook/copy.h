/* copy.h - a copybook's text as the compiler sees it, once COPY and REPLACE have been obeyed. */
#pragma once

#include "conf/copybook/tokens.h"

#define COPY_DEPTH_MAX 32
#define COPY_STATEMENTS_MAX 10000

/* Appends whole words, whose texts live as long as the bundle and `scratch`. */
MUST_USE bool copy_expand(struct bundle *bundle, const struct source *source, struct arena *scratch,
                          token_list *words, struct error *err);
