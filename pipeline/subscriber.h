/* subscriber.h - leads one engine through its feeds.
 *
 *     initial load  ->  replaying receivers  ->  catching up  ->  the shared logstream
 *
 * The shared capture starts where the most advanced engine left off. An engine with an initial
 * load, or one that is further back, first gets a lane of its own, so it holds nobody up; its
 * place in the shared logstream waits for it, offloaded if need be. With retention, that lane
 * reads the receivers, and the logs only for what those lack.
 *
 * A reload breaks into any of these but the first, with a lane for its rows and then one for its
 * changes. Afterwards the engine goes on from where it was.
 *
 * Threads: the pipeline's owner's.
 */
#pragma once

#include "pipeline/engine/engine.h"
#include "pipeline/retainer.h"

struct subscriber_conf {
    struct engine_setup engine;
    struct position from; /* Zero to start from the oldest log. */
    const char *const *loads;
    size_t load_count;
};

enum feed_kind { FEED_NONE, FEED_LOAD, FEED_RELOAD, FEED_RECEIVERS, FEED_CATCH_UP, FEED_LOGSTREAM };

struct subscriber_status {
    struct engine_status engine;
    enum feed_kind feed;
    bool idle;         /* It has delivered all that its feed holds, and its own lane is idle. */
    char awaited[768]; /* What its own lane waits for, or "". */
};

struct subscriber {
    const struct subscriber_conf *conf;
    struct lane *shared;
    struct stream_reader *shared_reader;
    struct retainer *retainer; /* Or NULL. */

    struct engine *engine; /* NULL once it has ended. */
    struct engine_status last_status;
    struct error fault; /* Of its own lane, or of starting it. */
    enum feed_kind feed;
    bool has_shared;    /* It once got as far as the shared logstream. */
    bool needs_no_logs; /* The receivers that it replays reach the shared logstream. */
    bool paused;
    bool stopping;

    struct lane own;
    struct source_conf load_source;
    struct restart own_start;
    struct restart own_end;
};

/* Starts its engine, unless that is running. A failure shows in the status. */
void subscriber_start(struct subscriber *s);
void subscriber_pause(struct subscriber *s, bool paused);
void subscriber_stop(struct subscriber *s, enum change_reason reason);
/* Gives the engine its next feed if it wants one, and clears up after one that has ended. */
void subscriber_advance(struct subscriber *s);
void subscriber_status(struct subscriber *s, struct subscriber_status *status);
void subscriber_close(struct subscriber *s); /* Stops its engine, and waits. */
