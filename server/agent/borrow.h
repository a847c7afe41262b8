/* borrow.h - an engine's descriptions, taken from a cab by a one-shot command.
 *
 * It takes no lock and touches no state, so it is safe beside a running server. The working folder
 * stays as it was. The site starts as zero, and must be closed in any case.
 */
#pragma once

#include "conf/engine.h"
#include "server/cli/option.h"

struct edition;
struct site;

struct borrow_flags {
    const char *cab;
    const char *engine;
};

extern const struct option borrow_options[]; /* Fills a struct borrow_flags. */

static inline bool borrow_is_asked(const struct borrow_flags *flags)
{
    return flags->cab != NULL || flags->engine != NULL;
}

/* As versions_compile(). */
const struct edition *borrow_editions(struct site *s, const struct borrow_flags *flags,
                                      struct error *err);
/* The same with the command's own output flags laid over the engine's, and never to its targets. */
const struct edition *borrow_for_replay(struct site *s, const struct borrow_flags *flags,
                                        const struct arguments *arguments, struct error *err);
