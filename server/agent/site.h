/* site.h - a cab, opened: its settings parsed and checked, and the places of its state.
 *
 * Opening a site makes the cab's folder the working folder, so that its paths hold as they are.
 * If the user is elsewhere, messages show them whole: see base/place.h.
 */
#pragma once

#include "conf/cab.h"
#include "pipeline/pipeline.h"
#include "server/agent/endpoint.h"
#include "server/agent/settings.h"

struct site_engine {
    const struct cab_entry *entry;
    struct engine_settings settings;
    const char *state_folder;
    struct reloads reloads;
};

/* Zero is closed. */
struct site {
    const char *given_path; /* Of the cab, for messages. */
    char *name;             /* Of the cab, in its folder. */
    char *from_folder;      /* Where the command was given, and where the cab is: absolute. */
    char *cab_folder;
    char *whole_path;
    struct cab cab;
    const char *state_folder;
    struct file lock;
    LIST(struct bundle *) bundles; /* Of all that has been compiled. */

    /* What site_interpret() makes of the cab. */
    struct agent_settings settings;
    struct endpoint metrics;
    struct retention_conf retention; /* Set even if it is off. */
    struct source_settings source_settings[MEMBERS_MAX];
    struct source_conf sources[MEMBERS_MAX];
    size_t source_count;
    struct site_engine *engines;
    size_t engine_count;
};

/* Goes to the cab's folder, without reading it. */
MUST_USE bool site_enter(struct site *s, const word_list *operands, struct error *err);
/* `state` is the --state of this command, or NULL. */
MUST_USE bool site_read(struct site *s, const char *state, struct error *err);
/* Takes the lock too, and reads again under it, since an edit may have come between. */
MUST_USE bool site_read_locked(struct site *s, const char *state, struct error *err);
MUST_USE bool site_interpret(struct site *s, struct error *err);
MUST_USE bool site_parse_entry(const struct site *s, const struct cab_entry *entry,
                               const struct option_group *groups, void *settings,
                               struct error *err);
/* Enters, reads and interprets, for a command whose only operand is the cab. */
MUST_USE bool site_open(struct site *s, const word_list *operands, const char *state,
                        struct error *err);
/* The same for a server, which must run on the cab as it is once the lock is held. */
MUST_USE bool site_open_locked(struct site *s, const word_list *operands, const char *state,
                               struct error *err);
/* Enters and reads, but leaves the cab to be interpreted later. */
MUST_USE bool site_glance(struct site *s, const word_list *operands, const char *state,
                          struct error *err);
void site_close(struct site *s);

/* A path that the user gave, as the cab would have it. It lives as long as the site. */
const char *site_rebase(struct site *s, const char *path);
/* The cab, for a server's hint of a command, which may be pasted in any folder. Likewise. */
const char *site_cab_word(struct site *s);
const char *site_stored_state(struct site *s); /* The folder, as the cab alone has it. */
void site_place_state(struct site *s, const char *state);
/* Something in the state folder. It lives as long as the site. */
const char *site_state_path(struct site *s, const char *name);
/* Named by its id too, so that an engine added again under an old name starts clean. */
const char *site_engine_folder(struct site *s, const struct cab_entry *engine);
/* Shuts out every other server and edit, until the site is closed. If one is there already, the
 * error has the code EWOULDBLOCK. It refuses root on another user's site. */
MUST_USE bool site_lock(struct site *s, struct error *err);

static inline bool site_retains(const struct site *s)
{
    return s->settings.retention_days != RULE_UNSET;
}

/* Return the index of the one with this name, or -1 with the error set. */
ssize_t site_find_engine(const struct site *s, const char *name, struct error *err);
ssize_t site_find_source(const struct site *s, const char *name, struct error *err);

/* Whether a source is out of the merge is state, so that it lasts through a restart. */
bool site_source_is_stopped(const struct site *s, size_t source);
/* It is stopped, and what may be a log has been written in its folder since. */
bool site_source_has_unread_logs(const struct site *s, size_t source);
MUST_USE bool site_stop_source(struct site *s, const char *source, bool stopped, struct error *err);

bool site_logs_reach_back(const struct site *s, const struct restart *to); /* In every source. */

/* Compiles an engine from the cab's copies. */
MUST_USE bool site_compile_engine(struct site *s, size_t engine, struct subscriber_conf *conf,
                                  struct error *err);

/* These two reword an error, and return false. A fault in the cab is one of input, whatever it
 * would be on a command line. */
bool site_blame_cab(const struct site *s, const struct cab_entry *entry, struct error *err);
/* If `path`, the cab or its state folder, was denied because it is another user's, says whose. */
bool site_explain_denial(const char *path, struct error *err);
