#include "server/tools/simulate_database.h"

#include <stdlib.h>

#define FAMILIES_TO_SPARE 256 /* On each shelf, beyond those that can be locked at once. */

/* Families of one database, which some members share. */
struct shelf {
    LIST(struct family *) families;
};

typedef LIST(const struct description *) type_list;

struct database {
    const struct simulate_conf *conf;
    const struct image_maker *images;
    struct arena arena;
    uint64_t *next_serials; /* By description. */
    type_list roots;
    type_list *dependents; /* By the description of their root. */
    struct shelf *shelves; /* By lane, then root. */
    size_t lane_count;
    size_t shelf_limit;
};

static const struct description *root_of(const struct description *type)
{
    return type->parent == NULL ? type : root_of(type->parent);
}

struct database *database_create(const struct simulate_conf *conf, const struct image_maker *images)
{
    const size_t type_count = conf->engine->description_count;
    struct database *const db = NEW(struct database);

    db->conf = conf;
    db->images = images;
    db->next_serials = ARENA_ARRAY(&db->arena, uint64_t, type_count);
    db->dependents = ARENA_ARRAY(&db->arena, type_list, type_count);
    for (size_t i = 0; i < type_count; i++) {
        const struct description *const type = &conf->engine->descriptions[i];

        if (!is_simulated(conf->engine, type))
            continue;
        if (type->parent == NULL && (conf->only == NULL || type == root_of(conf->only)))
            *LIST_ADD(&db->roots) = type;
        if (type->parent != NULL && (conf->only == NULL || type == conf->only))
            *LIST_ADD(&db->dependents[root_of(type)->index]) = type;
    }
    /* Only clocks put the units of different members in order. Where those cannot be trusted,
     * each member keeps to rows of its own. */
    db->lane_count = conf->clock == CLOCK_STEADY ? 1 : conf->members;
    db->shelves = ARENA_ARRAY(&db->arena, struct shelf, db->lane_count * db->roots.count);
    db->shelf_limit =
        conf->members / db->lane_count * conf->regions * FAMILY_LOCKS_MAX + FAMILIES_TO_SPARE;
    return db;
}

void database_destroy(struct database *db)
{
    if (db == NULL)
        return;
    for (size_t i = 0; i < db->lane_count * db->roots.count; i++)
        free(db->shelves[i].families.items);
    for (size_t i = 0; i < db->conf->engine->description_count; i++)
        free(db->dependents[i].items);
    free(db->roots.items);
    arena_free(&db->arena);
    free(db);
}

static bool has_root_key_left(const struct database *db, const struct description *root)
{
    return db->next_serials[root->index] < image_key_capacity(db->images, root);
}

static struct family *find_unlocked(const struct shelf *shelf, struct random *r)
{
    const size_t count = shelf->families.count;
    const size_t start = random_below(r, (uint32_t)count);

    for (size_t i = 0; i < count; i++) {
        struct family *const f = shelf->families.items[(start + i) % count];

        if (!f->is_locked)
            return f;
    }
    return NULL;
}

struct family *database_lock(struct database *db, struct random *r, size_t member, bool fresh)
{
    const size_t which = random_below(r, (uint32_t)db->roots.count);
    const struct description *const root = db->roots.items[which];
    struct shelf *const shelf = &db->shelves[member % db->lane_count * db->roots.count + which];
    const bool can_grow = shelf->families.count < db->shelf_limit && has_root_key_left(db, root);
    struct family *f = fresh && can_grow ? NULL : find_unlocked(shelf, r);

    if (f == NULL && can_grow) {
        f = *LIST_ADD(&shelf->families) = ARENA_NEW(&db->arena, struct family);
        f->rows[0] = (struct row){root, db->next_serials[root->index]++};
    }
    if (f != NULL)
        f->is_locked = true;
    return f;
}

bool database_retire(struct database *db, struct family *f)
{
    const struct description *const root = f->rows[0].type;

    if (!has_root_key_left(db, root))
        return false;
    if (db->conf->snapshots.count > 0 && f->count > 0) {
        const size_t rows_bytes = (size_t)f->count * sizeof f->rows[0];
        struct retired *const r = arena_zeroed(&db->arena, 1, sizeof *r + rows_bytes);

        *r = (struct retired){f->retired, f->count};
        memcpy(r->rows, f->rows, rows_bytes);
        f->retired = r;
    }
    f->rows[0] = (struct row){root, db->next_serials[root->index]++};
    f->count = 0;
    return true;
}

void database_walk(const struct database *db,
                   void (*visit)(void *context, const struct row *rows, int count), void *context)
{
    for (size_t i = 0; i < db->lane_count * db->roots.count; i++) {
        for (size_t n = 0; n < db->shelves[i].families.count; n++) {
            const struct family *const f = db->shelves[i].families.items[n];

            if (f->count > 0)
                visit(context, f->rows, f->count);
            for (const struct retired *r = f->retired; r != NULL; r = r->earlier)
                visit(context, r->rows, r->count);
        }
    }
}

const struct description *database_pick_type(const struct database *db, struct random *r,
                                             const struct family *f)
{
    const type_list *const types = &db->dependents[f->rows[0].type->index];

    return types->count == 0 ? NULL : types->items[random_below(r, (uint32_t)types->count)];
}

static unsigned level_of(const struct family *f, int row)
{
    return f->rows[row].type->segment->level;
}

/* Whether a row of the family would share the key of this new one. Twins are all that matter, but
 * keys are seldom so scarce that the difference shows. */
static bool is_key_taken(const struct family *f, const struct row *row, uint64_t capacity)
{
    for (int i = 0; i < f->count && row->serial >= capacity; i++)
        if (f->rows[i].type == row->type && (row->serial - f->rows[i].serial) % capacity == 0)
            return true;
    return false;
}

static int insert_under(struct database *db, struct family *f, int parent,
                        const struct description *type)
{
    const uint64_t capacity = image_key_capacity(db->images, type);
    const int end = family_subtree_end(f, parent);
    struct row row = {type, db->next_serials[type->index]++};
    int at = parent + 1;

    for (int tries = 0; is_key_taken(f, &row, capacity); tries++) {
        if (tries == FAMILY_ROWS_MAX)
            return NO_ROW;
        row.serial = db->next_serials[type->index]++;
    }
    while (at < end && f->rows[at].type->segment->code <= type->segment->code)
        at = family_subtree_end(f, at);
    memmove(&f->rows[at + 1], &f->rows[at], (size_t)(f->count++ - at) * sizeof row);
    f->rows[at] = row;
    return at;
}

int database_insert(struct database *db, struct random *r, struct family *f,
                    const struct description *type)
{
    if (f->count == 0)
        return f->count++;
    if (type == NULL || type->parent == NULL || f->count == FAMILY_ROWS_MAX)
        return NO_ROW;

    const int parent = family_pick(f, r, type->parent);
    return parent == NO_ROW ? database_insert(db, r, f, type->parent)
                            : insert_under(db, f, parent, type);
}

int family_pick(const struct family *f, struct random *r, const struct description *type)
{
    int row = (int)random_below(r, (uint32_t)f->count);

    for (int i = 0; i < f->count; i++, row = row + 1 < f->count ? row + 1 : 0)
        if (type == NULL || f->rows[row].type == type)
            return row;
    return NO_ROW;
}

int family_parent(const struct family *f, int row)
{
    int parent = row - 1;

    while (parent >= 0 && level_of(f, parent) >= level_of(f, row))
        parent--;
    return parent;
}

int family_subtree_end(const struct family *f, int row)
{
    int end = row + 1;

    while (end < f->count && level_of(f, end) > level_of(f, row))
        end++;
    return end;
}

void family_delete(struct family *f, int row)
{
    const int end = family_subtree_end(f, row);

    memmove(&f->rows[row], &f->rows[end], (size_t)(f->count - end) * sizeof f->rows[0]);
    f->count -= end - row;
}
