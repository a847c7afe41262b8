/* simulate_database.h - which simulated rows exist, and who has them locked.
 *
 * IMS locks a root together with its dependents, here called a family. Only a bounded number of
 * families are in play: when a new root takes the place of an old one, the old rows stay in the
 * database but are never touched again. So memory does not grow with the changes made, unless
 * snapshots are to be taken.
 *
 * Ownership: a database is the caller's. Its configuration and images must outlive it.
 */
#pragma once

#include "server/tools/simulate.h"
#include "server/tools/simulate_random.h"

#define FAMILY_ROWS_MAX 32
#define FAMILY_LOCKS_MAX 8 /* For one unit. */
#define NO_ROW (-1)

struct row {
    const struct description *type;
    uint64_t serial;
    uint32_t updates;
};

/* A plain value: assigning an earlier copy undoes all changes since. */
struct family {
    struct row rows[FAMILY_ROWS_MAX]; /* In hierarchical order. The root's key outlives it. */
    int count;
    bool is_locked;
    const struct retired *retired; /* Those whose place it took, the latest first. */
};

/* Rows that were left behind. They are kept only for snapshots. */
struct retired {
    const struct retired *earlier;
    int count;
    struct row rows[];
};

struct database;

struct database *database_create(const struct simulate_conf *conf,
                                 const struct image_maker *images);
void database_destroy(struct database *db); /* Accepts NULL. */

/* A family that nobody holds, and by preference one without rows if `fresh`. NULL if there is
 * none, as when the keys are too few to go round. The caller unlocks it. */
struct family *database_lock(struct database *db, struct random *r, size_t member, bool fresh);
/* Leaves a family's rows behind, and empties it for a new root. Fails if no key is left. */
bool database_retire(struct database *db, struct family *f);

/* Calls `visit` with the rows of each root that the database has, in no order. */
void database_walk(const struct database *db,
                   void (*visit)(void *context, const struct row *rows, int count), void *context);

/* A dependent segment type to insert under this root; NULL if there is none. */
const struct description *database_pick_type(const struct database *db, struct random *r,
                                             const struct family *f);
/* Inserts a row of that type under a random parent or, where there is none, the first ancestor that
 * is missing. Returns its place, or NO_ROW if there is no room or no key for it. */
int database_insert(struct database *db, struct random *r, struct family *f,
                    const struct description *type);

/* A random row of that type, or of any if it is NULL; or NO_ROW. */
int family_pick(const struct family *f, struct random *r, const struct description *type);
int family_parent(const struct family *f, int row);
int family_subtree_end(const struct family *f, int row);
void family_delete(struct family *f, int row); /* With its dependents. */
