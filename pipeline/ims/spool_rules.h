/* spool_rules.h - what the DBDs say of one exit name, as it is kept in a spool's folder.
 *
 * `weir spool` parses the DBDs and stores the result, much as DBDGEN does. So the exit needs no
 * parser and no code page tables inside the programs that call it.
 *
 * Ownership: decoded rules own their memory, and never change.
 */
#pragma once

#include "conf/dbd.h"

#define SPOOL_RULES_NAME ".rules" /* Capture passes over names that start with a dot. */

/* Of the descriptions, only what checking and writing a change need is filled in. */
struct spool_rule {
    char names[2][IMS_NAME_BYTES]; /* Database and segment, in ASCII and padded with blanks. */
    struct dbd dbd;
    struct segment segment;
    struct span version; /* In EBCDIC. */
    bool is_covered;
    struct capture_exit exit;
};

struct spool_rules {
    struct arena arena;
    const char *exit_name;
    struct ims_name exit_ims_name;
    struct map by_names; /* Of struct spool_rule. */
};

#define SPOOL_EXIT_NAME "SQDICDCL" /* Unless the exit is built under another. */

enum coverage {
    COVERAGE_NONE,
    COVERAGE_EXIT,
    COVERAGE_LOG,   /* It names the exit, but the log has its changes too. */
    COVERAGE_TWICE, /* It names the exit more than once. */
};

/* Sets `*exit` unless it gives COVERAGE_NONE. */
enum coverage spool_coverage(const struct segment *segment, const char *exit_name,
                             const struct capture_exit **exit);
void spool_rules_encode(const char *exit_name, const struct dbd *const *dbds, size_t dbd_count,
                        struct buffer *to);

/* Free the rules either way. */
MUST_USE bool spool_rules_load(const char *folder, struct spool_rules *rules, struct error *err);
void spool_rules_free(struct spool_rules *rules);
bool spool_exists(const char *folder);
/* If the error is one of permissions, says how to share the spool. Returns false. */
bool spool_explain_denial(const char *folder, struct error *err);
