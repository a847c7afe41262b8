/* weir_exit.h - Weir's data capture exit, for IMS applications that are rehosted on Linux.
 *
 * The control blocks keep the names and meanings of the XPCB and XSDB fields that they have, with
 * this machine's pointers and integers. They are not laid out as on z/OS. Names and functions are
 * ASCII, padded with blanks; keys and segments are the bytes that the database holds.
 *
 * Threads:   each thread has a unit of its own. The child of a fork starts with an empty one.
 * Ownership: a call copies what it needs, and changes only the return and reason codes.
 */
#ifndef WEIR_EXIT_H
#define WEIR_EXIT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Define it first to use a library that was built under another name. */
#ifndef WEIR_EXIT
#define WEIR_EXIT SQDICDCL
#endif

#define WEIR_EXIT_PASTE(name, suffix) name##suffix
#define WEIR_EXIT_JOIN(name, suffix) WEIR_EXIT_PASTE(name, suffix)
#define WEIR_EXIT_COMMIT WEIR_EXIT_JOIN(WEIR_EXIT, _COMMIT)
#define WEIR_EXIT_ABORT WEIR_EXIT_JOIN(WEIR_EXIT, _ABORT)
#define WEIR_EXIT_SETS WEIR_EXIT_JOIN(WEIR_EXIT, _SETS)
#define WEIR_EXIT_ROLS WEIR_EXIT_JOIN(WEIR_EXIT, _ROLS)

enum xpcb_return_code {
    XPCB_DONE = 0,
    XPCB_BACK_OUT = 16, /* Not recorded. The unit can no longer commit. */
};

enum xpcb_reason_code {
    XPCB_BAD_CALL = 1, /* The control blocks are not valid, or do not fit the DBD. */
    XPCB_NO_SPOOL = 2, /* The spool is not named, or its rules cannot be used. */
    XPCB_NOT_WRITTEN = 3,
    XPCB_NO_MEMORY = 4,
    XPCB_UNIT_FAILED = 5, /* An earlier call of this unit was not recorded. */
    XPCB_INTERNAL_FAULT = 6,
};

/* One segment. */
struct xsdb {
    char eyecatcher[4]; /* XSDB */
    uint16_t segment_length;
    uint16_t reserved;
    char segment_name[8];
    const void *segment_ptr;
    const struct xsdb *next_ptr; /* In a path: the next level down. */
};

struct xpcb {
    char eyecatcher[4]; /* XPCB */
    char version[2];    /* 01 */
    uint16_t conc_key_length;
    uint16_t exit_return_code;
    uint16_t exit_reason_code;
    uint32_t sets_rols_token;
    char database_name[8];
    char segment_name[8];
    char call_function[4];       /* ISRT, REPL, DLET, CASC, FLD or DLLP */
    char physical_function[4];   /* ISRT, REPL, DLET, DLPP, REIN or SSPU */
    uint64_t timestamp;          /* Of the call, as a store clock in UTC; 0 for now. */
    const void *dbd_version_ptr; /* A uint16_t length and then ASCII text; or null. */
    const void *conc_key_ptr;
    const struct xsdb *data_xsdb_ptr;
    const struct xsdb *before_xsdb_ptr; /* Of a replace. */
    const struct xsdb *path_xsdb_ptr;   /* The root. */
};

/* Each returns the code that it also leaves in the XPCB. */
#pragma GCC visibility push(default)
int WEIR_EXIT(struct xpcb *xpcb);        /* Adds a change to the unit. */
int WEIR_EXIT_COMMIT(struct xpcb *xpcb); /* Ends the unit, whatever it returns. */
int WEIR_EXIT_ABORT(struct xpcb *xpcb);
int WEIR_EXIT_SETS(struct xpcb *xpcb); /* These two take sets_rols_token. */
int WEIR_EXIT_ROLS(struct xpcb *xpcb);
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
