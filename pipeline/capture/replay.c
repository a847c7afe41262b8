#include "pipeline/capture/replay.h"

#include "base/clock.h"
#include "pipeline/receiver/retained.h"
#include "ring/thread.h"

#include <inttypes.h>
#include <stdlib.h>

struct replay {
    const struct capture_conf *conf;
    struct board *board;
    struct stream *stream;
    struct thread thread;
    path_list paths; /* Oldest first. */

    struct retained_file file;
    uint64_t number;         /* Of the last receiver opened, or 0. */
    struct position floor;   /* What its head says that it follows. */
    struct position opening; /* The end of its first block. */
    struct position reached; /* The end of the last block passed. */
    bool inside_unit;
    bool finished;
};

static bool holds_receivers(const char *path)
{
    path_list paths = {0};
    struct error ignored; /* Reading it as logs will say. */

    if (path_kind(path) != PATH_FOLDER)
        return strcmp(path, "-") != 0 && retained_has_magic(path);

    const bool found = retained_list(path, &paths, &ignored) && paths.count > 0 &&
                       retained_has_magic(paths.items[0]);
    path_list_free(&paths);
    return found;
}

bool replay_is_wanted(const struct capture_conf *conf)
{
    return conf->receiver_folder != NULL ||
           (!conf->follow && !conf->unloads_only && conf->extract_bytes == 0 &&
            holds_receivers(conf->sources[0].paths[0]));
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(path_base(*(char *const *)a), path_base(*(char *const *)b));
}

static bool list_input(const char *path, path_list *paths, struct error *err)
{
    const size_t before = paths->count;

    if (path_kind(path) != PATH_FOLDER)
        *LIST_ADD(paths) = memory_text(path);
    else if (!retained_list(path, paths, err))
        return false;
    return paths->count > before ||
           error_set(err, ERROR_INPUT, where_file(path),
                     "Name the receivers folder in the state of a cab that has --retpd.",
                     "the folder holds no receiver");
}

static bool list_receivers(struct replay *r, struct error *err)
{
    const struct capture_conf *const conf = r->conf;

    if (conf->receiver_folder != NULL)
        return list_input(conf->receiver_folder, &r->paths, err);
    for (size_t i = 0; i < conf->source_count; i++)
        for (size_t n = 0; n < conf->sources[i].path_count; n++)
            if (!list_input(conf->sources[i].paths[n], &r->paths, err))
                return false;
    if (r->paths.count > 1)
        qsort(r->paths.items, r->paths.count, sizeof *r->paths.items, compare_names);
    return true;
}

static struct phrase time_text(const struct replay *r, const struct position *p)
{
    return clock_to_iso8601(
        stck_to_unix_micros(stck_from_ordered(p->clock), r->conf->clock_ahead_micros));
}

static bool is_early(const struct replay *r, const struct position *p)
{
    const struct capture_conf *const conf = r->conf;

    return position_compare_units(p, &r->floor) < 0 ||
           position_compare_units(p, &conf->from) < (conf->follow ? 0 : 1);
}

static bool is_late(const struct replay *r, const struct position *p)
{
    return !position_is_zero(&r->conf->until) && position_compare_units(p, &r->conf->until) > 0;
}

/* Whether all that is wanted follows this position. */
static bool is_early_enough(const struct replay *r, const struct position *after)
{
    return (r->conf->follow ? position_compare : position_compare_units)(after, &r->conf->from) <=
           0;
}

/* The newest receiver that starts no later than `from`. Older ones are not even opened. */
static bool find_first(struct replay *r, size_t *first, struct error *err)
{
    const struct position *const from = &r->conf->from;

    *first = position_is_zero(from) ? 0 : r->paths.count;
    while (*first > 0) {
        const enum retained_result result = retained_open(&r->file, r->paths.items[--*first], err);
        const struct position after = r->file.head.after;

        retained_close(&r->file);
        if (result == RETAINED_FAILED)
            return false;
        if (result == RETAINED_FOUND && is_early_enough(r, &after))
            break;
        if (*first == 0 && result == RETAINED_FOUND)
            return error_set(err, ERROR_INPUT, where_file(r->paths.items[0]),
                             "Restore the earlier receivers, or give a later --from.",
                             "the receivers do not reach back to %s: the earliest starts after %s",
                             time_text(r, from).text, time_text(r, &after).text);
    }
    while (*first > 0 && compare_names(&r->paths.items[*first - 1], &r->paths.items[*first]) == 0)
        --*first; /* Namesakes may prove to differ. */
    return true;
}

static bool check_link(const struct replay *r, struct error *err)
{
    const struct retained_head *const head = &r->file.head;
    const struct where at = where_file(r->file.file.path);

    if (r->number == 0)
        return true;
    if (head->number == r->number)
        return error_set(err, ERROR_INPUT, at, "Give the receivers of one cab at a time.",
                         "two different receivers have the number %" PRIu64, head->number);
    if (head->number > r->number + 1)
        error_fill(err, ERROR_INPUT, at, NULL,
                   "a receiver is missing: this is number %" PRIu64
                   ", but the one before it is number %" PRIu64,
                   head->number, r->number);
    else if (position_compare(&head->after, &r->reached) != 0)
        error_fill(err, ERROR_INPUT, at, NULL,
                   "the chain is broken: this receiver starts after %s, but the one before it "
                   "ends at %s",
                   position_text(&head->after).text, position_text(&r->reached).text);
    else
        return true;
    error_hint(err, "Restore what is missing, or start after it, with --from %s.",
               position_text(&head->after).text);
    return false;
}

/* Leaves only the units that are wanted. */
static void trim(struct replay *r, struct block *b)
{
    const struct unit *first = block_first_unit(b);

    while (is_early(r, &first->first) && unit_next(first) != block_end(b))
        first = unit_next(first);

    const struct unit *end = first;
    b->change_count = 0;
    for (; end != block_end(b) && (r->conf->follow || !is_late(r, &end->first));
         end = unit_next(end))
        b->change_count += end->flags & UNIT_PREVIEW ? 0 : end->change_count;
    b->size_bytes = (uint32_t)((const uint8_t *)end - (const uint8_t *)first);
    memmove(b->entries, first, b->size_bytes);
}

/* No part of a unit is sent unless all of it can be, so the rest of a split one is read twice. */
static enum retained_result check_rest_of_unit(struct replay *r, struct error *err)
{
    struct retained_file *const f = &r->file;
    const uint64_t offset = f->offset;
    struct retained_label label = {.ends_inside_unit = true};

    while (label.ends_inside_unit) {
        const enum retained_result result = retained_next(f, &label, err);

        if (result == RETAINED_END && !f->is_attached) {
            error_fill(err, ERROR_INPUT, where_byte(f->file.path, f->offset),
                       "Restore the receiver from where it was saved.",
                       "the receiver is cut short, inside a unit");
            return RETAINED_FAILED;
        }
        if (result != RETAINED_FOUND)
            return result;

        struct block *const b = retained_block(f, &label, r->conf->pool, err);
        if (b == NULL)
            return RETAINED_FAILED;
        free(b);
    }
    f->offset = offset;
    return RETAINED_FOUND;
}

static enum retained_result send_block(struct replay *r, const struct retained_label *label,
                                       struct error *err)
{
    const enum retained_result rest =
        label->ends_inside_unit && !r->inside_unit ? check_rest_of_unit(r, err) : RETAINED_FOUND;

    if (rest != RETAINED_FOUND)
        return rest;
    /* Fresh memory would cost a page fault for every few changes. */
    if (r->file.codec.spare == NULL)
        r->file.codec.spare = stream_new_block(r->stream, 0);

    struct block *const b = retained_block(&r->file, label, r->conf->pool, err);
    if (b == NULL)
        return RETAINED_FAILED;
    if (is_early(r, &block_first_unit(b)->first) || is_late(r, &label->last))
        trim(r, b);
    if (b->size_bytes == 0)
        stream_free_block(r->stream, b);
    else if (!stream_append(r->stream, b))
        r->finished = true;
    return RETAINED_FOUND;
}

static void pass(struct replay *r, const struct position *last, bool inside_unit)
{
    const struct position *const until = &r->conf->until;

    r->reached = *last;
    r->inside_unit = inside_unit;
    r->finished |= !inside_unit && !position_is_zero(until) && position_compare(last, until) >= 0;
}

/* Zero if it has no block that can be read. */
static struct position opening_of(struct retained_file *f)
{
    const uint64_t offset = f->offset;
    struct retained_label label = {0};
    struct error ignored; /* Sending it will say. */

    (void)retained_next(f, &label, &ignored);
    f->offset = offset;
    return label.last;
}

/* A receiver that is given twice, or was listed under both of its names. */
static bool is_repeated(const struct replay *r, const struct position *opening)
{
    return r->file.head.number == r->number &&
           position_compare(&r->file.head.after, &r->floor) == 0 &&
           position_compare(opening, &r->opening) == 0;
}

static bool send_receiver(struct replay *r, struct error *err)
{
    enum retained_result result = RETAINED_FOUND;
    const struct position opening = opening_of(&r->file);
    struct retained_label label;

    if (is_repeated(r, &opening))
        return true;
    if (!check_link(r, err))
        return false;
    r->opening = opening;
    r->number = r->file.head.number;
    r->floor = r->file.head.after;
    pass(r, &r->floor, false);
    while (!r->finished && (result = retained_next(&r->file, &label, err)) == RETAINED_FOUND) {
        if (!is_early(r, &label.last) && (result = send_block(r, &label, err)) != RETAINED_FOUND)
            break;
        pass(r, &label.last, label.ends_inside_unit);
    }
    return result != RETAINED_FAILED;
}

static bool send_all(struct replay *r, struct error *err)
{
    size_t next;
    bool ok = find_first(r, &next, err);

    for (; ok && !r->finished && next < r->paths.count; next++) {
        const enum retained_result result = retained_open(&r->file, r->paths.items[next], err);

        ok = result == RETAINED_END || (result == RETAINED_FOUND && send_receiver(r, err));
        retained_close(&r->file);
    }
    return ok && (r->finished || !r->conf->follow ||
                  error_set(err, ERROR_INPUT, where_file(r->conf->receiver_folder),
                            "Restore the newest receivers from where they were saved.",
                            "a receiver is missing: they end at %s, but were written up to %s",
                            position_text(&r->reached).text, position_text(&r->conf->until).text));
}

static void run_replay(void *context)
{
    struct replay *const r = context;
    struct error err;

    board_end(r->board, NULL, send_all(r, &err) ? NULL : &err);
    stream_end(r->stream);
}

struct replay *replay_start(const struct capture_conf *conf, struct board *board,
                            struct stream *stream, struct error *err)
{
    struct replay *const r = NEW(struct replay);

    *r = (struct replay){.conf = conf, .board = board, .stream = stream};
    if (list_receivers(r, err) && thread_start(&r->thread, "replay", run_replay, r, err))
        return r;
    replay_destroy(r);
    return NULL;
}

void replay_destroy(struct replay *r)
{
    if (r == NULL)
        return;
    thread_join(&r->thread);
    path_list_free(&r->paths);
    free(r);
}
