/* rules.h - when a chain's receiver is changed, when old ones are deleted, and who is asked. */
#pragma once

#include "base/error.h"

/* Stored in checkpoints. */
enum change_reason {
    REASON_NONE,
    REASON_SIZE,
    REASON_TIME,
    REASON_SEQUENCE,
    REASON_SWITCH,
    REASON_COMMAND,
    REASON_STOP,
};

enum exit_point {
    EXIT_PRE_CHANGE,   /* C1 */
    EXIT_POST_CHANGE,  /* C2 */
    EXIT_DELETE_CHECK, /* D0 */
    EXIT_PRE_DELETE,   /* D1 */
    EXIT_POST_DELETE,  /* D2 */
    EXIT_POINT_COUNT,
};

#define RULE_UNSET UINT64_MAX

struct chain_rules {
    uint64_t change_bytes;
    uint64_t change_sequence; /* Entries in a receiver, or 0. */
    const char *change_time;  /* HH:MM in local time, or a duration; or NULL. */

    /* Receivers are deleted only if one of these is set, and then only when all allow it. */
    uint64_t keep_receivers; /* Of the newest detached ones; or RULE_UNSET. */
    uint64_t keep_days;      /* Likewise. */
    bool keep_unsaved;

    const char *exits[EXIT_POINT_COUNT];
    uint64_t exit_timeout_micros;
    uint64_t retry_after_micros; /* After a veto. */
};

/* Refuses a time that cannot be read, and an exit that cannot be run. */
MUST_USE bool rules_check(const struct chain_rules *rules, struct error *err);
/* When a receiver that was begun then is due, in Unix time; INT64_MAX for never. */
int64_t rules_change_due_micros(const struct chain_rules *rules, int64_t begun_micros);
bool rules_delete(const struct chain_rules *rules);

const char *change_reason_name(enum change_reason reason);
const char *exit_point_name(enum exit_point point);
