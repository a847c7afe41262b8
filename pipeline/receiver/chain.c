#include "pipeline/receiver/chain.h"

#include "base/clock.h"
#include "pipeline/receiver/prune.h"
#include "pipeline/receiver/squeezer.h"
#include "pipeline/receiver/user_exit.h"

#include <stdlib.h>

#define NEVER INT64_MAX
/* The wall clock may be set meanwhile, so a wait for a time of day is made in steps. */
#define WALL_CLOCK_STEP_MICROS (30 * MICROS_PER_SECOND)
/* A pass of deletion lists the folder. So that a long chain does not pay that for every receiver,
 * the next pass waits until it has grown by a hundredth, or for a second. */
#define PRUNE_GROWTH_DIVISOR 100
#define PRUNE_REST_MICROS MICROS_PER_SECOND

/* Of the attached receiver. */
struct contents {
    uint64_t bytes;
    uint64_t entries;
    int64_t begun_micros; /* Unix time. */
};

struct chain {
    struct shelf shelf;
    const struct chain_rules *rules;
    bool compressed;
    bool sealed;
    struct squeezer squeezer;

    uint64_t number;         /* Of the attached receiver. */
    struct writer *attached; /* NULL while it has no bytes. */
    char *attached_path;
    struct contents contents;
    int64_t due_micros; /* Unix time. */

    enum change_reason change;   /* Decided, and not yet confirmed. */
    struct user_exit pre_change; /* Still running, if it asked for the change itself. */
    bool owes_checkpoint;        /* To record that the last change is complete. */
    int64_t retry_micros;        /* After a veto; else 0. */

    uint64_t needed;
    int64_t prune_micros;
    uint64_t rest_number; /* Deletion rests until this receiver is attached, */
    int64_t rest_micros;  /* or until this time. */
};

static void move_to(struct chain *c, uint64_t number)
{
    free(c->attached_path);
    c->number = number;
    c->attached_path = shelf_path(&c->shelf, number, true);
}

static bool choose_form(struct chain *c, const struct chain_conf *conf, bool compressed,
                        struct error *err)
{
    char *const extension = memory_printf("%s%s", conf->extension, compressed ? ".zst" : "");

    shelf_close(&c->shelf);
    c->shelf.listing = conf->listing;
    c->compressed = compressed;

    const bool ok = shelf_open(&c->shelf, conf->folder, conf->name, extension, err);
    free(extension);
    return ok;
}

static void begin_at(struct chain *c, int64_t unix_micros)
{
    c->contents.begun_micros = unix_micros;
    c->due_micros = rules_change_due_micros(c->rules, unix_micros);
}

static struct exit_call call_for(const struct chain *c, enum exit_point point, const char *receiver,
                                 enum change_reason reason)
{
    return (struct exit_call){
        c->rules->exits[point],     exit_point_name(point),        receiver,
        change_reason_name(reason), c->rules->exit_timeout_micros, point == EXIT_PRE_CHANGE};
}

/* What follows the rename of the attached receiver, whichever run made that. */
static bool complete_change(struct chain *c, struct error *err)
{
    if (!folder_sync(c->shelf.folder, err))
        return false;
    if (c->pre_change.pid != 0)
        user_exit_finish(&c->pre_change);

    char *const detached = shelf_path(&c->shelf, c->number, false);
    const struct exit_call call = call_for(c, EXIT_POST_CHANGE, detached, c->change);
    if (call.program != NULL && user_exit_run(&(struct user_exit){0}, &call) != EXIT_AGREED)
        report_warning(where_file(detached), "the post-change exit failed, and is not run again");
    free(detached);

    move_to(c, c->number + 1);
    if (c->change != REASON_SIZE && c->change != REASON_SEQUENCE)
        c->rest_micros = 0;
    c->contents = (struct contents){0};
    c->change = REASON_NONE;
    c->owes_checkpoint = call.program != NULL;
    c->retry_micros = c->prune_micros = 0;
    return true;
}

static bool refuse_stranger(const struct chain *c, struct shelf_item item, bool has_state,
                            struct error *err)
{
    char *const path = shelf_path(&c->shelf, item.number, item.attached);

    error_fill(err, ERROR_INPUT, where_file(path),
               has_state ? "If the checkpoint is older than the receivers, restore the newest "
                           "state, or remove the engine and add it again with --from."
                         : "Move the receivers away, or name another folder: Weir never "
                           "overwrites one.",
               "the folder holds a receiver that this run has no record of writing");
    free(path);
    return false;
}

bool chain_confirm(struct chain *c, struct error *err)
{
    if (c->change == REASON_NONE)
        return true;
    receiver_seal(c->attached_path, c->number, writer_extent(c->attached));
    writer_close(c->attached);
    c->attached = NULL;

    char *const detached = shelf_path(&c->shelf, c->number, false);
    /* Another run may have come and gone since the chain was opened. None can now: it would need
     * the attached name. */
    const bool ok =
        path_kind(detached) == PATH_FILE
            ? refuse_stranger(c, (struct shelf_item){c->number}, false, err)
            : receiver_detach(c->attached_path, detached, err) && complete_change(c, err);
    free(detached);
    return ok;
}

/* The numbers from which files mean something to a recovery. */
struct horizon {
    uint64_t unconfirmed;      /* Attached, with nothing that the checkpoint vouches for. */
    uint64_t strange_attached; /* These cannot have been written since the checkpoint. */
    uint64_t strange_detached;
};

static bool refuse_strangers(const struct chain *c, const shelf_items *items, struct horizon from,
                             bool has_state, struct error *err)
{
    for (size_t i = 0; i < items->count; i++) {
        const struct shelf_item item = items->items[i];

        if (item.number >= (item.attached ? from.strange_attached : from.strange_detached))
            return refuse_stranger(c, item, has_state, err);
    }
    return true;
}

static bool clear_the_way(const struct chain *c, struct horizon from, bool has_state,
                          struct error *err)
{
    shelf_items items = {0};
    bool ok =
        shelf_list(&c->shelf, &items, err) && refuse_strangers(c, &items, from, has_state, err);

    for (size_t i = 0; ok && i < items.count; i++) {
        const struct shelf_item item = items.items[i];
        char *const path = shelf_path(&c->shelf, item.number, item.attached);

        ok = !item.attached || item.number < from.unconfirmed || path_remove(path, err);
        free(path);
    }
    free(items.items);
    return ok;
}

void stored_files_free(stored_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].path);
    free(files->items);
    *files = (stored_files){0};
}

/* `attached` has no bytes if no file is attached. */
static bool survey(const struct chain *c, struct horizon from, bool has_state,
                   struct file_extent attached, stored_files *files, struct error *err)
{
    const size_t first = files->count;
    shelf_items items = {0};
    const bool ok =
        (path_kind(c->shelf.folder) == PATH_MISSING || shelf_list(&c->shelf, &items, err)) &&
        refuse_strangers(c, &items, from, has_state, err);

    for (size_t i = 0; i < items.count; i++) {
        const uint64_t number = items.items[i].number;

        if (!items.items[i].attached && number < from.strange_detached)
            *LIST_ADD(files) = (struct stored_file){shelf_path(&c->shelf, number, false), number};
    }
    if (attached.size_bytes > 0)
        *LIST_ADD(files) = (struct stored_file){memory_text(c->attached_path), c->number,
                                                .is_attached = true, .extent = attached};
    if (files->count > first)
        files->items[first].starts_chain = true;
    free(items.items);
    return ok;
}

static bool recover(struct chain *c, const struct chain_conf *conf, struct span state,
                    struct error *err)
{
    struct cursor saved = cursor_over(state); /* No state reads as zeros. */
    const uint64_t number = cursor_be64(&saved);

    c->change = cursor_u8(&saved);
    if (!choose_form(c, conf, state.size > 0 ? cursor_u8(&saved) : conf->compressed, err))
        return false;
    move_to(c, MAX(number, (uint64_t)1));
    c->contents.bytes = cursor_be64(&saved);
    c->contents.entries = cursor_be64(&saved);
    begin_at(c, (int64_t)cursor_be64(&saved));

    const struct file_extent extent = file_extent_load(&saved);
    const bool renamed = c->change != REASON_NONE && path_kind(c->attached_path) == PATH_MISSING;
    if (extent.size_bytes > 0 && c->change == REASON_NONE && c->compressed != conf->compressed)
        return error_set(
            err, ERROR_INPUT, where_file(c->shelf.folder),
            "Put --compress back, and change it after a stop that detaches the receiver.",
            "--compress was changed while a receiver was attached");

    const uint64_t next_file = state.size > 0 ? c->number + 1 + (c->change != REASON_NONE) : 0;
    const struct horizon horizon = {.unconfirmed = c->number + (extent.size_bytes > 0),
                                    .strange_attached = next_file,
                                    .strange_detached = c->number + renamed};
    if (conf->survey != NULL)
        return survey(c, horizon, state.size > 0, renamed ? (struct file_extent){0} : extent,
                      conf->survey, err);
    if (!clear_the_way(c, horizon, state.size > 0, err))
        return false;
    if (renamed)
        return complete_change(c, err);
    return extent.size_bytes == 0 ||
           ((c->attached = writer_resume(c->attached_path, extent, err)) != NULL &&
            chain_confirm(c, err));
}

/* Recovery went by the names that the last run used, and has left nothing attached. */
static bool change_form(struct chain *c, const struct chain_conf *conf, struct error *err)
{
    if (c->compressed == conf->compressed || conf->survey != NULL)
        return true;
    if (!choose_form(c, conf, conf->compressed, err))
        return false;
    move_to(c, c->number);
    return clear_the_way(c, (struct horizon){c->number, c->number, c->number}, true, err);
}

struct chain *chain_open(const struct chain_conf *conf, struct span state, struct error *err)
{
    struct chain *const c = NEW(struct chain);

    c->rules = conf->rules;
    c->squeezer.worker_count = conf->compressor_count;
    c->needed = conf->holds_back ? 0 : UINT64_MAX;
    c->sealed = conf->sealed;
    if (rules_check(c->rules, err) && (conf->survey != NULL || folder_create(conf->folder, err)) &&
        recover(c, conf, state, err) && change_form(c, conf, err))
        return c;
    chain_close(c);
    return NULL;
}

void chain_close(struct chain *c)
{
    if (c == NULL)
        return;
    user_exit_kill(&c->pre_change);
    writer_close(c->attached);
    squeezer_free(&c->squeezer);
    shelf_close(&c->shelf);
    free(c->attached_path);
    free(c);
}

uint64_t chain_attached_number(const struct chain *c)
{
    return c->number;
}

uint64_t chain_attached_bytes(const struct chain *c)
{
    return c->contents.bytes;
}

static uint64_t left_of(uint64_t limit, uint64_t used)
{
    return limit == 0 ? UINT64_MAX : limit - MIN(used, limit);
}

struct chain_room chain_room(const struct chain *c)
{
    if (chain_awaits_retry(c))
        return (struct chain_room){UINT64_MAX, UINT64_MAX};
    return (struct chain_room){left_of(c->rules->change_bytes, c->contents.bytes),
                               left_of(c->rules->change_sequence, c->contents.entries)};
}

bool chain_append(struct chain *c, struct span bytes, uint64_t entries, struct error *err)
{
    ASSERT(c->change == REASON_NONE);
    c->contents.bytes += bytes.size;
    c->contents.entries += entries;
    if (bytes.size == 0)
        return true;
    if (c->attached == NULL) {
        if ((c->attached = writer_create(c->attached_path, FILE_CREATE, err)) == NULL)
            return false;
        if (c->sealed)
            writer_keep_fingerprint(c->attached);
        begin_at(c, clock_unix_micros());
    }
    return c->compressed ? squeezer_append(&c->squeezer, c->attached, bytes, err)
                         : writer_append(c->attached, bytes, err);
}

void chain_keep_from(struct chain *c, uint64_t number)
{
    if (number > c->needed)
        c->prune_micros = 0;
    c->needed = number;
}

static bool sync_attached(struct chain *c, struct error *err)
{
    return c->attached == NULL ||
           (squeezer_flush(&c->squeezer, c->attached, err) && writer_sync(c->attached, err));
}

static void review_by(struct chain_wishes *wishes, int64_t micros)
{
    if (micros != NEVER && (wishes->review_micros == 0 || micros < wishes->review_micros))
        wishes->review_micros = micros;
}

static enum change_reason reason_due(struct chain *c, int64_t now, struct chain_wishes *wishes)
{
    if (now < c->retry_micros) {
        review_by(wishes, c->retry_micros);
        return REASON_NONE;
    }
    c->retry_micros = 0;

    const struct chain_room room = chain_room(c);
    if (room.bytes == 0 || room.entries == 0)
        return room.bytes == 0 ? REASON_SIZE : REASON_SEQUENCE;
    if (c->due_micros == NEVER)
        return REASON_NONE;

    const int64_t unix_micros = clock_unix_micros();
    if (unix_micros < c->contents.begun_micros) /* The clock was set back, perhaps by years. */
        begin_at(c, unix_micros);

    const int64_t left_micros = c->due_micros - unix_micros;
    if (left_micros <= 0)
        return REASON_TIME;
    review_by(wishes, now + MIN(left_micros, WALL_CLOCK_STEP_MICROS));
    return REASON_NONE;
}

static bool decide_change(struct chain *c, enum change_reason reason, struct chain_wishes *wishes,
                          struct error *err)
{
    const struct exit_call call = call_for(c, EXIT_PRE_CHANGE, c->attached_path, reason);

    if (call.program != NULL && !sync_attached(c, err)) /* The exit may read it. */
        return false;
    if (call.program == NULL || user_exit_run(&c->pre_change, &call) != EXIT_REFUSED) {
        c->change = reason;
        return true;
    }
    report_warning(where_file(c->attached_path), "the pre-change exit prevented the change (%s)",
                   call.reason);
    c->retry_micros = clock_steady_micros() + (int64_t)c->rules->retry_after_micros;
    review_by(wishes, c->retry_micros);
    return true;
}

/* Never while the last change may have to be completed again, for which its receiver is needed. */
static void prune_if_due(struct chain *c, int64_t now, struct chain_wishes *wishes)
{
    if (!rules_delete(c->rules) || c->owes_checkpoint || c->change != REASON_NONE)
        return;
    if (c->number >= c->rest_number)
        c->rest_micros = 0;
    if (now >= MAX(c->prune_micros, c->rest_micros)) {
        size_t count;

        c->prune_micros = prune_receivers(&c->shelf, c->rules, c->needed, &count)
                              ? clock_steady_micros() + (int64_t)c->rules->retry_after_micros
                              : NEVER;
        c->rest_number = c->number + count / PRUNE_GROWTH_DIVISOR;
        c->rest_micros = c->rest_number > c->number ? now + PRUNE_REST_MICROS : 0;
    }
    review_by(wishes, MAX(c->prune_micros, c->rest_micros));
}

bool chain_review(struct chain *c, enum change_reason asked, struct chain_wishes *wishes,
                  struct error *err)
{
    const int64_t now = clock_steady_micros();

    if (asked != REASON_NONE)
        c->rest_micros = 0;
    prune_if_due(c, now, wishes);
    if (c->attached != NULL && c->change == REASON_NONE) {
        const enum change_reason due = reason_due(c, now, wishes);
        const enum change_reason reason = due != REASON_NONE ? due : asked;

        if (reason != REASON_NONE && !decide_change(c, reason, wishes, err))
            return false;
        wishes->vetoed |= asked != REASON_NONE && c->change == REASON_NONE;
    }
    wishes->checkpoint |= c->change != REASON_NONE || c->owes_checkpoint;
    return true;
}

void chain_insist(struct chain *c, struct chain_wishes *wishes)
{
    if (c->attached != NULL && c->change == REASON_NONE)
        c->change = REASON_SWITCH;
    wishes->checkpoint |= c->change != REASON_NONE;
}

bool chain_is_changing(const struct chain *c)
{
    return c->change != REASON_NONE;
}

bool chain_awaits_retry(const struct chain *c)
{
    return c->retry_micros != 0;
}

bool chain_save(struct chain *c, struct buffer *state, struct error *err)
{
    if (!sync_attached(c, err))
        return false;
    c->owes_checkpoint = false;
    buffer_add_be64(state, c->number);
    buffer_add_byte(state, (uint8_t)c->change);
    buffer_add_byte(state, c->compressed);
    buffer_add_be64(state, c->contents.bytes);
    buffer_add_be64(state, c->contents.entries);
    buffer_add_be64(state, (uint64_t)c->contents.begun_micros);
    file_extent_save(c->attached != NULL ? writer_extent(c->attached) : (struct file_extent){0},
                     state);
    return true;
}
