/* recognize.h - tells from its first bytes what a file holds and how it is framed, or how it was
 * ruined on its way from the host.
 */
#pragma once

#include "pipeline/ims/framing.h"

enum content {
    CONTENT_NONE, /* The file is empty, or is growing and has no whole record yet. */
    CONTENT_LOG,
    CONTENT_UNLOAD,
};

struct recognition {
    enum content content;
    struct log_id first; /* Of a log. */
    /* A log that starts with database updates and no record type that an RLDS would lack. That
     * proves nothing by itself, but explains a gap or a want of X'99' records. */
    bool like_rlds;
};

/* For a reader that was just opened. Reads a little, settles its framing unless that was given,
 * and leaves it at the first record. `growing` says that more of the file may yet come. */
MUST_USE bool records_recognize(struct records *r, bool growing, struct recognition *found,
                                struct error *err);

/* Whether a file that was not given as a log or an unload is one beyond doubt. */
bool recognize_ims_file(const char *path);
/* Whether it is a small text, such as a README, a checksum or JCL, and so not even a ruined log. */
bool recognize_small_text(const char *path);

COLD void recognize_warn_of_text(const char *path);
COLD void recognize_refuse_rlds(const char *path, struct error *err);
