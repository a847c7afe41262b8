/* change_write.h - the elements that describe one change inside an X'9904' record. */
#pragma once

#include "conf/dbd.h"
#include "pipeline/ims/dialect_write.h"
#include "pipeline/ims/log_format.h"

/* A segment and its ancestors, each at its level less one. */
struct change_to_log {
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

/* Whether the DBD gives this exit the changes that a call makes. */
static inline bool exit_takes(const struct capture_exit *exit, uint32_t call_function)
{
    return (call_function != FUNCTION_DLET || exit->dlet) &&
           (call_function != FUNCTION_CASC || exit->cascade) &&
           (call_function != FUNCTION_FLD || exit->fld);
}

static inline const struct exit_content *exit_content_of(const struct capture_exit *exit,
                                                         uint32_t call_function)
{
    return call_function == FUNCTION_CASC ? &exit->cascade_content : &exit->content;
}

static inline bool exit_takes_before(const struct capture_exit *exit, uint32_t physical_function)
{
    return exit->content.data && exit->before && physical_function == FUNCTION_REPL;
}

/* Appends to a call's elements what this exit asks to have logged. */
void change_write(const struct change_to_log *change, const struct capture_exit *exit,
                  const struct log_dialect *dialect, struct buffer *call);
