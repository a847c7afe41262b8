/* mixup.h - notices a DBD, copybook, script or cab that was given in the place of another. */
#pragma once

#include "conf/bundle.h"

enum text_kind { TEXT_UNKNOWN, TEXT_COPYBOOK, TEXT_DBD, TEXT_SCRIPT, TEXT_CAB };

/* A guess, from a line that only that kind of text has. */
enum text_kind mixup_kind(const struct source *source);
/* For a text that was refused: if it looks like another kind, the hint says where that belongs. */
void mixup_explain(const struct source *source, enum text_kind wanted, struct error *err);
