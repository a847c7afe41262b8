/* copybook.h - a COBOL copybook, laid out as IBM Enterprise COBOL does. */
#pragma once

#include "conf/bundle.h"
#include "conf/layout.h"

/* Members that it copies are looked for beside its file, through the bundle. NULL on error. */
const struct layout *copybook_parse(struct bundle *bundle, const struct source *source,
                                    struct error *err);
