/* change_write.h - the elements that describe one change inside an X'9904' record. */
#pragma once

#include "conf/dbd.h"
#include "pipeline/ims/dialect_write.h"

/* A segment and its ancestors, each at its level less one. */
struct logged_change {
    const struct dbd *dbd;
    const struct segment *segment;
    struct span version; /* In EBCDIC. */
    uint32_t call_function;
    uint32_t physical_function;
    struct span key;                    /* Concatenated. */
    struct span images[DBD_LEVELS_MAX]; /* Those of ancestors are read only under PATH. */
    struct span before;                 /* Of a replace, whole. */
    bool trims_before;                  /* Log only the part of it that differs. */
    bool compresses;
};

/* Appends to a call's elements what this exit asks to have logged. */
void change_write(const struct logged_change *change, const struct capture_exit *exit,
                  const struct log_dialect *dialect, struct buffer *call);
