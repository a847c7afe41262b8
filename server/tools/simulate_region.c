#include "server/tools/simulate_region.h"

#include <stdlib.h>

#define PIECE_BYTES_MAX 22000 /* What fits a log buffer of a usual size. */
#define NEW_ROOT_PERCENT 15
#define SAME_FAMILY_PERCENT 50
#define RESCHEDULE_PERCENT 10
#define TWO_COMMITS_PERCENT 30
#define ROLLED_BACK_MAX 3
#define FIRST_SAVEPOINT 0xE2D7F0F1U /* SP01 */

static const char *const transactions[] = {"PAYMENT", "TRANSFER", "CARDAUTH", "NEWCUST", "TELLER"};
static const char *const users[] = {"TELLER01", "TELLER02", "WEBUSER", "ATMNET", "BACKOFF1"};

struct lock {
    struct family *family;
    struct family at_start;
    struct family at_savepoint;
};

/* A savepoint, a few changes, and a ROLS that undoes them. */
struct detour {
    enum { DETOUR_NONE, DETOUR_AHEAD, DETOUR_TAKEN } state;
    uint64_t starts_after; /* So many of the unit's changes. */
    uint64_t planned;
    uint64_t made;
};

struct open_unit {
    bool is_open;
    bool aborts;
    bool has_logged;
    uint64_t planned; /* Changes, not counting the detour's. */
    uint64_t made;
    struct detour detour;
    size_t lock_count;
};

struct region {
    struct workload *workload;
    const struct simulate_conf *conf;
    struct random *random;
    struct member *member;
    size_t member_index;

    struct log_origin origin;
    uint32_t schedule; /* 0 between programs. */
    uint32_t sync_points;
    struct open_unit unit;
    struct lock locks[FAMILY_LOCKS_MAX];

    struct call call;
    uint64_t call_stck;
    size_t call_logged; /* Bytes of its elements. */
    struct ims_name system;
    struct ims_name names[COUNT_OF(transactions)][2];
};

struct region *region_create(struct workload *w, struct member *member, size_t member_index,
                             uint16_t number)
{
    struct region *const r = NEW(struct region);

    r->workload = w;
    r->conf = w->caller.conf;
    r->random = w->caller.random;
    r->member = member;
    r->member_index = member_index;
    r->origin.region = number;
    r->system = ims_name_from_text(r->conf->batch ? "NIGHTJOB" : member->name.text);
    memcpy(r->origin.token, r->system.bytes, IMS_NAME_BYTES);
    for (size_t i = 0; i < COUNT_OF(transactions); i++) {
        r->names[i][0] = ims_name_from_text(transactions[i]);
        r->names[i][1] = ims_name_from_text(users[i]);
    }
    return r;
}

void region_destroy(struct region *r)
{
    if (r != NULL)
        buffer_free(&r->call.elements);
    free(r);
}

const struct log_origin *region_origin(const struct region *r)
{
    return &r->origin;
}

static void log_extra(struct region *r, enum log_code code, uint8_t subcode)
{
    if (!r->conf->batch)
        member_log_extra(r->member, &r->origin, code, subcode);
}

/* ---- Locks ---- */

static struct family *lock_family(struct region *r, bool fresh)
{
    struct family *const f =
        database_lock(r->workload->caller.database, r->random, r->member_index, fresh);

    if (f == NULL)
        return NULL;

    struct lock *const lock = &r->locks[r->unit.lock_count++];
    lock->family = f;
    if (r->unit.aborts)
        lock->at_start = *f;
    if (r->unit.detour.state == DETOUR_TAKEN)
        lock->at_savepoint = *f;
    return f;
}

/* NULL only for a unit that holds none yet, so waiting never ends in a deadlock. */
static struct family *choose_family(struct region *r, bool fresh)
{
    const size_t held = r->unit.lock_count;
    const bool wants_another =
        held == 0 || fresh || !random_percent(r->random, SAME_FAMILY_PERCENT);
    struct family *const f =
        wants_another && held < FAMILY_LOCKS_MAX ? lock_family(r, fresh) : NULL;

    if (f != NULL || held == 0)
        return f;
    return r->locks[random_below(r->random, (uint32_t)held)].family;
}

/* ---- Calls ---- */

static void log_piece(struct region *r)
{
    const struct span rest = span_from(buffer_span(&r->call.elements), r->call_logged);
    /* IMS splits a call that overflows its buffer, which a CAPD alone never does. */
    const size_t least =
        r->call_logged == 0 ? (size_t)ELEMENT_HEADER_BYTES + r->member->log.dialect.capd_bytes : 1;
    const uint64_t percent =
        r->call_logged == 0 ? r->conf->split_percent : r->conf->split_percent / 4;
    size_t size = MIN(rest.size, (size_t)PIECE_BYTES_MAX);

    if (size > least && random_percent(r->random, percent))
        size = random_between(r->random, (uint32_t)least, (uint32_t)size - 1);

    const struct call_piece piece = {
        .flags = (uint8_t)((r->call_logged == 0 ? CALL_FIRST_RECORD : 0) |
                           (size == rest.size ? CALL_LAST_RECORD : 0) |
                           (r->unit.has_logged ? 0 : CALL_FIRST_IN_UNIT)),
        .is_compressed = r->call.compresses,
        .call_stck = r->call_stck,
        .elements = span_slice(rest, 0, size),
    };
    log_write_call(&r->member->log, &r->origin, &piece);
    r->call_logged += size;
    r->unit.has_logged = true;
}

static void choose_call(struct region *r)
{
    const uint64_t *const mix = r->conf->mix;
    uint64_t choice = random_below(r->random, (uint32_t)(mix[0] + mix[1] + mix[2]));
    enum operation operation = OPERATION_INSERT;

    while (choice >= mix[operation])
        choice -= mix[operation++];
    r->call.operation = operation;
    r->call.starts_family =
        operation == OPERATION_INSERT && random_percent(r->random, NEW_ROOT_PERCENT);
    r->call.compresses = random_percent(r->random, r->conf->compress_percent);
    r->call.family = choose_family(r, r->call.starts_family);
}

static void make_call(struct region *r)
{
    struct open_unit *const u = &r->unit;
    const bool in_detour = u->detour.state == DETOUR_TAKEN;
    const bool is_kept = !in_detour && !u->aborts;
    uint64_t *const made = in_detour ? &u->detour.made : &u->made;

    r->call.changes_max = (in_detour ? u->detour.planned : u->planned) - *made;
    r->call.extract = is_kept ? r->workload->extract : NULL;
    caller_make(&r->workload->caller, &r->call);
    *made += r->call.changes;
    r->workload->kept_changes += is_kept ? r->call.changes : 0;
    r->call_stck = r->member->log.stck;
    r->call_logged = 0;
    if (r->call.changes > 0)
        log_piece(r);
}

/* ---- Savepoints ---- */

static void log_savepoint(struct region *r, enum log_subcode subcode, uint32_t number)
{
    log_write_savepoint(&r->member->log, &r->origin, subcode, FIRST_SAVEPOINT + number);
}

static void take_detour(struct region *r)
{
    for (size_t i = 0; i < r->unit.lock_count; i++)
        r->locks[i].at_savepoint = *r->locks[i].family;
    log_savepoint(r, CAPTURE_SETS, 0);
    r->unit.detour.state = DETOUR_TAKEN;
}

static void roll_back_detour(struct region *r)
{
    /* A later savepoint, which the ROLS must reach past. */
    if (random_percent(r->random, 50))
        log_savepoint(r, CAPTURE_SETS, 1);
    log_savepoint(r, CAPTURE_ROLS, 0);
    for (size_t i = 0; i < r->unit.lock_count; i++)
        *r->locks[i].family = r->locks[i].at_savepoint;
    r->workload->counts->aborted_changes += r->unit.detour.made;
    r->unit.detour.state = DETOUR_NONE;
}

/* ---- Units ---- */

static void schedule_program(struct region *r)
{
    const size_t program = random_below(r->random, COUNT_OF(transactions));

    /* Numbers with a first byte of X'FF' are left for other programs' tokens. */
    r->schedule = r->workload->schedules++ % 0xFEFFFFFFU + 1;
    r->sync_points = 0;
    r->origin.psb = r->origin.transaction = r->names[program][0];
    r->origin.user = r->names[program][1];
    store_be64(r->origin.token + IMS_NAME_BYTES, (uint64_t)r->schedule << 32);
    log_extra(r, LOG_PROGRAM_START, 0);
}

static void plan_unit(struct region *r)
{
    const uint64_t *const size = r->conf->unit_changes;
    struct workload *const w = r->workload;
    struct open_unit *const u = &r->unit;

    u->planned = size[0] + random_next(r->random) % (size[1] - size[0] + 1);
    u->planned = MIN(u->planned, w->unclaimed_changes);
    w->unclaimed_changes -= u->aborts ? 0 : u->planned;
    if (random_percent(r->random, r->conf->savepoint_percent)) {
        u->detour.state = DETOUR_AHEAD;
        u->detour.starts_after = random_next(r->random) % (u->planned + 1);
        u->detour.planned = random_below(r->random, ROLLED_BACK_MAX + 1);
    }
    u->is_open = true;
    w->open_units++;
}

/* Leaves the unit's first call chosen. Fails when all that it could lock is held by others. */
static bool start_unit(struct region *r)
{
    r->unit = (struct open_unit){.aborts = random_percent(r->random, r->conf->abort_percent)};
    choose_call(r);
    if (r->call.family == NULL)
        return false;
    plan_unit(r);
    if (r->schedule == 0)
        schedule_program(r);
    store_be32(r->origin.token + LOG_TOKEN_BYTES - sizeof r->sync_points, r->sync_points++);
    log_extra(r, LOG_SYNC_PHASE, SYNC_UNIT_STARTS);
    return true;
}

static void log_online_outcome(struct region *r)
{
    struct log_writer *const log = &r->member->log;
    const bool aborts = r->unit.aborts;
    const bool is_fast_path = strcmp(r->locks[0].family->rows[0].type->dbd->access, "DEDB") == 0 ||
                              random_percent(r->random, r->conf->fast_path_percent);

    if (!aborts) {
        log_extra(r, LOG_SYNC_PHASE, SYNC_PHASE_1_STARTS);
        log_extra(r, LOG_SYNC_PHASE, SYNC_PHASE_1_ENDS);
    }
    if (is_fast_path)
        log_write_token(log, &r->origin, LOG_FAST_PATH,
                        aborts ? FAST_PATH_ABORT : FAST_PATH_COMMIT);
    if (!is_fast_path || random_percent(r->random, TWO_COMMITS_PERCENT))
        log_write_token(log, &r->origin, aborts ? LOG_ABORT : LOG_COMMIT,
                        aborts ? ABORT_STARTS : COMMIT_FLAGS);
    if (aborts)
        log_extra(r, LOG_BACKOUT, BACKOUT_ENDS);
    log_extra(r, LOG_SYNC_PHASE, SYNC_PHASE_2_ENDS);
    if (aborts || random_percent(r->random, RESCHEDULE_PERCENT)) {
        log_extra(r, LOG_PROGRAM_END, 0);
        r->schedule = 0;
    }
}

static void end_unit(struct region *r)
{
    struct workload *const w = r->workload;
    struct open_unit *const u = &r->unit;

    if (!r->conf->batch)
        log_online_outcome(r);
    else if (w->unclaimed_changes > 0 && !w->winds_down)
        log_write_token(&r->member->log, &r->origin, LOG_CHECKPOINT, 0);
    else
        log_write_job_end(&r->member->log, &r->origin);
    for (size_t i = 0; i < u->lock_count; i++) {
        if (u->aborts)
            *r->locks[i].family = r->locks[i].at_start;
        r->locks[i].family->is_locked = false;
    }
    *(u->aborts ? &w->counts->aborted_units : &w->counts->committed_units) += 1;
    *(u->aborts ? &w->counts->aborted_changes : &w->counts->committed_changes) += u->made;
    u->is_open = false;
    w->open_units--;
}

void region_take_turn(struct region *r)
{
    const struct workload *const w = r->workload;
    const struct open_unit *const u = &r->unit;
    const bool starts = !u->is_open;

    if (starts && (w->unclaimed_changes == 0 || w->winds_down || !start_unit(r)))
        return;
    if (r->call_logged < r->call.elements.size) {
        log_piece(r);
    } else if (u->detour.state == DETOUR_AHEAD && u->made >= u->detour.starts_after) {
        take_detour(r);
    } else if (u->detour.state == DETOUR_TAKEN && u->detour.made == u->detour.planned) {
        roll_back_detour(r);
    } else if (u->detour.state != DETOUR_TAKEN &&
               (u->made == u->planned || (w->winds_down && u->made > 0))) {
        end_unit(r);
    } else {
        if (!starts)
            choose_call(r);
        make_call(r);
    }
}
