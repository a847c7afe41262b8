#include "server/tools/simulate_call.h"

#include "pipeline/ims/change_write.h"
#include "pipeline/ims/log_format.h"

#define PATH_CALL_PERCENT 50
#define TRIMMED_BEFORE_PERCENT 75
#define LEAF_DELETE_PERCENT 40
#define REVISIONS_MAX 8
#define IMAGE_ROOM (ELEMENT_EXPANDED_MAX + 1)
/* What DBDGEN puts where the source gives no VERSION=: its own date and time. */
#define GENERATED_VERSION "01/05/2608.30"

/* What EXIT=(*,LOG) stands for. */
static const struct capture_exit plain_exit = {
    .name = "*",
    .log = true,
    .content = {.key = true, .data = true},
    .before = true,
    .dlet = true,
    .cascade = true,
    .cascade_content = {.key = true, .data = true},
};

struct exit_list {
    const struct capture_exit *items;
    size_t count;
};

static struct exit_list exits_of(const struct segment *s)
{
    for (size_t i = 0; i < s->exit_count; i++)
        if (s->exits[i].log)
            return (struct exit_list){s->exits, s->exit_count};
    return (struct exit_list){&plain_exit, 1};
}

static bool exit_logs(const struct capture_exit *exit, uint32_t function)
{
    return exit->log && exit_takes(exit, function);
}

static bool is_chosen(const struct caller *c, const struct description *type)
{
    return c->conf->only == NULL || type == c->conf->only;
}

static struct span encode_version(struct arena *arena, const struct dbd *dbd)
{
    struct buffer text = {0};

    if (dbd->version == NULL ||
        !codepage_from_utf8(CCSID_DEFAULT, span_of_text(dbd->version), &text))
        ASSERT(codepage_from_utf8(CCSID_DEFAULT, span_of_text(GENERATED_VERSION), &text));

    const struct span version = span_of(arena_copy(arena, buffer_span(&text)), text.size);
    buffer_free(&text);
    return version;
}

void caller_prepare(struct caller *c)
{
    const struct engine_conf *const engine = c->conf->engine;
    const struct dbd *warned = NULL;

    c->scratch = ARENA_ARRAY(&c->arena, uint8_t, (DBD_LEVELS_MAX + 2) * IMAGE_ROOM);
    c->versions = ARENA_ARRAY(&c->arena, struct span, engine->description_count);
    for (size_t i = 0; i < engine->description_count; i++) {
        const struct description *const type = &engine->descriptions[i];
        const struct segment *const s = type->segment;

        c->versions[i] = encode_version(&c->arena, type->dbd);
        if (type->dbd == warned || s->is_virtual || !is_chosen(c, type) ||
            exits_of(s).items != &plain_exit)
            continue;
        report_warning(s->where,
                       "segment %s has no EXIT= that logs, so IMS would not capture it; every such "
                       "segment of %s is simulated as if it had EXIT=(*,LOG)",
                       s->name, type->dbd->name);
        warned = type->dbd;
    }
}

void caller_free(struct caller *c)
{
    arena_free(&c->arena);
}

/* The scratch area has a place for the key, one for each level, and one for an updated image. */
static struct span make_image(const struct caller *c, const struct row *row, size_t place)
{
    return image_make(c->images, row->type, row->serial, row->updates,
                      c->scratch + place * IMAGE_ROOM);
}

static void describe_row(const struct caller *c, const struct family *f, int row, bool with_path,
                         struct change_to_log *change)
{
    change->key = span_of(c->scratch, change->segment->concatenated_key_bytes);
    for (int at = row; at != NO_ROW; at = family_parent(f, at)) {
        const struct row *const r = &f->rows[at];
        const struct segment *const s = r->type->segment;

        image_make_key(c->images, r->type, r->serial,
                       c->scratch + s->concatenated_key_bytes - s->key_bytes);
        if (at == row || with_path)
            change->images[s->level - 1] = make_image(c, r, s->level);
    }
}

/* Updates the described row until it differs, since IMS seldom captures a replace that changes
 * nothing. A row may have no field that can. */
static void revise(const struct caller *c, struct row *row, struct change_to_log *change)
{
    struct span *const image = &change->images[change->segment->level - 1];

    change->before = *image;
    change->trims_before = random_percent(c->random, TRIMMED_BEFORE_PERCENT);
    for (int i = 0; i < REVISIONS_MAX && span_equal(*image, change->before); i++) {
        row->updates++;
        *image = make_image(c, row, DBD_LEVELS_MAX + 1);
    }
}

/* An insert is logged once it is made, a delete just before, and an update is made here. */
static void log_change(const struct caller *c, struct call *call, int at, uint32_t function)
{
    struct row *const row = &call->family->rows[at];
    const struct exit_list exits = exits_of(row->type->segment);
    struct change_to_log change = {
        .dbd = row->type->dbd,
        .segment = row->type->segment,
        .version = c->versions[row->type->index],
        .call_function = function,
        .physical_function = function == FUNCTION_CASC ? FUNCTION_DLET : function,
        .compresses = call->compresses,
    };
    bool is_logged = false;
    bool with_path = false;

    for (size_t i = 0; i < exits.count; i++) {
        is_logged |= exit_logs(&exits.items[i], function);
        with_path |= exits.items[i].content.path || exits.items[i].cascade_content.path;
    }
    if (!is_logged || !is_chosen(c, row->type))
        return;
    describe_row(c, call->family, at, with_path, &change);
    if (function == FUNCTION_REPL)
        revise(c, row, &change);
    for (size_t i = 0; i < exits.count; i++)
        if (exit_logs(&exits.items[i], function))
            change_write(&change, &exits.items[i], c->dialect, &call->elements);
    if (call->extract != NULL)
        record_writer_add_fixed(call->extract, change.images[change.segment->level - 1],
                                row->type->layout->size_bytes);
    call->changes++;
}

/* Missing ancestors come first, and a path call goes on from them to the segment itself. */
static bool insert_row(const struct caller *c, struct call *call)
{
    struct family *const f = call->family;
    const struct description *const type = database_pick_type(c->database, c->random, f);

    if (call->starts_family && f->count > 0)
        (void)database_retire(c->database, f);
    for (;;) {
        const int at = database_insert(c->database, c->random, f, type);

        if (at == NO_ROW && (call->changes > 0 || !database_retire(c->database, f)))
            return call->changes > 0;
        if (at == NO_ROW)
            continue;
        log_change(c, call, at, FUNCTION_ISRT);
        if (call->changes > 0 && (f->rows[at].type == type || call->changes == call->changes_max ||
                                  !random_percent(c->random, PATH_CALL_PERCENT)))
            return true;
    }
}

static bool update_row(const struct caller *c, struct call *call)
{
    const int at = family_pick(call->family, c->random, c->conf->only);

    if (at == NO_ROW)
        return false;
    log_change(c, call, at, FUNCTION_REPL);
    return true;
}

static bool delete_row(const struct caller *c, struct call *call)
{
    struct family *const f = call->family;
    int at = family_pick(f, c->random, c->conf->only);

    if (at == NO_ROW)
        return false;

    const int end = family_subtree_end(f, at);
    if (c->conf->only == NULL && ((uint64_t)(end - at) > call->changes_max ||
                                  random_percent(c->random, LEAF_DELETE_PERCENT)))
        at = end - 1;
    for (int dependent = end - 1; dependent > at; dependent--)
        log_change(c, call, dependent, FUNCTION_CASC);
    log_change(c, call, at, FUNCTION_DLET);
    family_delete(f, at);
    return true;
}

void caller_make(struct caller *c, struct call *call)
{
    call->elements.size = 0;
    call->changes = 0;
    if ((call->operation == OPERATION_UPDATE && update_row(c, call)) ||
        (call->operation == OPERATION_DELETE && delete_row(c, call)) || insert_row(c, call))
        return;
    if (!c->warned_of_keys && c->conf->mix[OPERATION_UPDATE] == 0) {
        const struct segment *const root = call->family->rows[0].type->segment;

        report_warning(root->where, "%s has run out of keys, so updates take the place of inserts",
                       root->name);
        c->warned_of_keys = true;
    }
    (void)update_row(c, call);
}
