#include "server/tools/check_exits.h"

#include "pipeline/ims/spool_rules.h"

/* In the order of `losses`. */
enum loss {
    LOSS_NO_LOG,
    LOSS_SPOOL_ONLY,
    LOSS_NO_KEY,
    LOSS_NO_DATA,
    LOSS_NO_DLET,
    LOSS_NO_BEFORE,
    LOSS_NO_CASCADE,
    LOSS_NO_CASCADE_KEY,
    LOSS_NO_CASCADE_DATA,
    LOSS_NO_FLD,
    LOSS_TWO_LOGS,
    LOSS_COUNT,
};

static const struct {
    const char *kind;
    const char *setting;
    const char *consequence;
} losses[LOSS_COUNT] = {
    {"not_logged", "no exit with LOG", "IMS logs no change at all"},
    {"spool_only", "the exit " SPOOL_EXIT_NAME " without LOG",
     "changes reach the spool of a rehosted application, but no IMS log"},
    {"nokey", "NOKEY", "changes lack the keys that tell which row they concern"},
    {"nodata", "NODATA", "changes hold only the key"},
    {"nodlet", "NODLET", "deletes are not captured"},
    {"nobefore", "NOBEFORE", "updates have no before image"},
    {"nocascade", "NOCASCADE",
     "rows that go with a deleted parent are not captured, and stay at the target as orphans"},
    {"cascade_nokey", "NOKEY in the CASCADE group", "cascaded deletes lack their keys"},
    {"cascade_nodata", "NODATA in the CASCADE group", "cascaded deletes hold only the key"},
    {"nofld", "NOFLD in a DEDB", "updates by FLD calls are not captured"},
    {"logged_twice", "more than one exit with LOG",
     "IMS logs duplicates of every change, which Weir must read and drop"},
};

static const char *negation(bool on)
{
    return on ? "" : "NO";
}

static void add_content(struct buffer *to, struct exit_content c)
{
    buffer_printf(to, ",%sKEY,%sDATA,%sPATH", negation(c.key), negation(c.data), negation(c.path));
}

/* The rarer options appear only where they differ from their defaults. */
static void add_exit(struct buffer *to, const struct capture_exit *e)
{
    buffer_printf(to, "(%s", e->name);
    add_content(to, e->content);
    buffer_printf(to, ",(%sCASCADE", negation(e->cascade));
    if (e->cascade)
        add_content(to, e->cascade_content);
    buffer_printf(to, ")%s%s%s%s%s,%sLOG)", e->before ? "" : ",NOBEFORE", e->dlet ? "" : ",NODLET",
                  e->sspcmd ? ",SSPCMD" : "", e->inpos ? ",INPOS" : "", e->fld ? ",FLD" : "",
                  negation(e->log));
}

static void add_exits(struct buffer *to, const struct capture_exit *exits, size_t count)
{
    if (count == 0)
        buffer_add_text(to, "NONE");
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(to, i > 0 ? "," : count > 1 ? "(" : "");
        add_exit(to, &exits[i]);
    }
    if (count > 1)
        buffer_add_byte(to, ')');
}

void exits_describe(const struct segment *segment, struct buffer *to)
{
    add_exits(to, segment->exits, segment->exit_count);
}

static bool is_dedb(const struct dbd *dbd)
{
    return strcmp(dbd->access, "DEDB") == 0;
}

/* Weir's own exit, if it is what captures the segment; else NULL. */
static const struct capture_exit *spooling_exit(const struct segment *segment)
{
    const struct capture_exit *e = NULL;

    return spool_coverage(segment, SPOOL_EXIT_NAME, &e) == COVERAGE_EXIT ? e : NULL;
}

/* Only Weir's exit changes: LOG would take the segment away from it. */
static void add_spool_remedy(struct buffer *to, const struct dbd *dbd,
                             const struct segment *segment)
{
    struct capture_exit exits[DBD_EXITS_MAX];
    struct capture_exit *const e = &exits[spooling_exit(segment) - segment->exits];

    memcpy(exits, segment->exits, segment->exit_count * sizeof *exits);
    e->content.key = e->content.data = e->cascade_content.key = e->cascade_content.data = true;
    e->before = e->dlet = e->cascade = true;
    e->fld = is_dedb(dbd);
    add_exits(to, exits, segment->exit_count);
}

/* The site's own routines stay as they are, but for LOG; one exit after them logs everything. */
static void add_remedy(struct buffer *to, const struct dbd *dbd, const struct segment *segment)
{
    struct capture_exit exits[DBD_EXITS_MAX + 1];
    struct capture_exit logger = {.name = "*", .content = {true, true}, .fld = is_dedb(dbd)};
    size_t count = 0;

    logger.log = logger.before = logger.dlet = logger.cascade = true;
    logger.cascade_content = logger.content;
    for (size_t i = 0; i < segment->exit_count; i++) {
        const struct capture_exit *const e = &segment->exits[i];

        logger.content.path |= e->log && e->content.path;
        logger.cascade_content.path |= e->log && e->cascade_content.path;
        logger.sspcmd |= e->log && e->sspcmd;
        logger.inpos |= e->log && e->inpos;
        if (strcmp(e->name, "*") != 0) {
            exits[count] = *e;
            exits[count++].log = false;
        }
    }
    exits[count++] = logger;
    add_exits(to, exits, count);
}

static bool suffers(const struct dbd *dbd, const struct segment *segment, enum loss loss)
{
    const bool is_dependent = segment->parent != NULL;
    const struct capture_exit *const spooling = spooling_exit(segment);
    bool has[LOSS_COUNT] = {[LOSS_NO_LOG] = true, [LOSS_SPOOL_ONLY] = spooling != NULL};

    for (size_t i = 0; i < segment->exit_count; i++) {
        const struct capture_exit *const e = &segment->exits[i];

        if (!e->log && e != spooling)
            continue;
        has[LOSS_TWO_LOGS] = !has[LOSS_NO_LOG];
        has[LOSS_NO_LOG] = false;
        has[LOSS_NO_KEY] |= !e->content.key;
        has[LOSS_NO_DATA] |= !e->content.data;
        has[LOSS_NO_DLET] |= !e->dlet;
        has[LOSS_NO_BEFORE] |= !e->before;
        has[LOSS_NO_CASCADE] |= is_dependent && !e->cascade;
        has[LOSS_NO_CASCADE_KEY] |= is_dependent && e->cascade && !e->cascade_content.key;
        has[LOSS_NO_CASCADE_DATA] |= is_dependent && e->cascade && !e->cascade_content.data;
        has[LOSS_NO_FLD] |= is_dedb(dbd) && !e->fld;
    }
    return has[loss];
}

/* One finding for segments that take their exits from the same statement. */
static void check_statement(const struct dbd *dbd, const struct segment *const *segments,
                            size_t count, enum loss loss, struct findings *findings)
{
    const struct segment *last = NULL;
    size_t affected = 0;
    struct buffer text = {0};

    for (size_t i = 0; i < count; i++) {
        if (suffers(dbd, segments[i], loss)) {
            last = segments[i];
            buffer_printf(&text, "%s%s", affected++ > 0 ? ", " : "", last->name);
        }
    }
    if (last == NULL)
        return;

    const struct where statement = last->has_own_exits ? last->where : dbd->where;
    struct finding *const f = findings_add(
        findings, loss == LOSS_SPOOL_ONLY ? SEVERITY_NOTE : SEVERITY_WARNING, losses[loss].kind,
        NULL, last->exit_count > 0 ? last->exits[0].where : statement, "%s %s %s: %s",
        buffer_text(&text), affected > 1 ? "have" : "has", losses[loss].setting,
        losses[loss].consequence);
    f->dbd = dbd;
    f->segment = affected == 1 ? last : NULL;
    text.size = 0;
    if (loss != LOSS_SPOOL_ONLY && spooling_exit(last) != NULL)
        add_spool_remedy(&text, dbd, last);
    else
        add_remedy(&text, dbd, last);
    f->hint = arena_printf(&findings->arena, "%s the %s statement, code EXIT=%s",
                           loss == LOSS_SPOOL_ONLY ? "Only to read IMS logs instead: on" : "On",
                           last->has_own_exits ? "SEGM" : "DBD", buffer_text(&text));
    buffer_free(&text);
}

static void check_key(const struct dbd *dbd, const struct segment *segment,
                      struct findings *findings)
{
    const struct segment *vague = segment;

    while (vague != NULL && vague->key_is_unique)
        vague = vague->parent;
    if (vague == NULL)
        return;

    struct finding *const f = findings_add(
        findings, SEVERITY_WARNING, "key_not_unique", NULL, segment->where,
        "a key does not identify one %s: %s has %s", segment->name,
        vague == segment ? "it" : vague->name,
        vague->key == NULL ? "no sequence field" : "a sequence field that is not unique");
    f->dbd = dbd;
    f->segment = segment;
    f->hint = vague == segment ? "At the target, match updates and deletes by their before images."
                               : "Code PATH in EXIT=, so that changes carry their ancestors' data.";
}

static bool can_be_captured(const struct dbd *dbd)
{
    static const char *const others[] = {"HSAM",  "SHSAM",   "GSAM",   "MSDB",
                                         "INDEX", "PSINDEX", "LOGICAL"};

    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcmp(dbd->access, others[i]) == 0)
            return false;
    return true;
}

static void check_database(const struct engine_conf *engine, const struct dbd *dbd,
                           struct findings *findings)
{
    bool is_delivered[DBD_SEGMENTS_MAX] = {false};
    const struct segment *heirs[DBD_SEGMENTS_MAX];
    size_t heir_count = 0;

    for (size_t i = 0; i < engine->description_count; i++)
        if (engine->descriptions[i].dbd == dbd && engine->descriptions[i].is_delivered)
            is_delivered[engine->descriptions[i].segment->code - 1] = true;
    for (size_t i = 0; i < dbd->segment_count; i++) {
        const struct segment *const segment = &dbd->segments[i];

        if (!is_delivered[i] || segment->is_virtual)
            continue;
        if (!segment->has_own_exits)
            heirs[heir_count++] = segment;
        for (enum loss loss = 0; loss < LOSS_COUNT && segment->has_own_exits; loss++)
            check_statement(dbd, &segment, 1, loss, findings);
        check_key(dbd, segment, findings);
    }
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
        check_statement(dbd, heirs, heir_count, loss, findings);
}

void exits_check(const struct engine_conf *engine, struct findings *findings)
{
    for (size_t i = 0; i < engine->dbd_count; i++) {
        const struct dbd *const dbd = engine->dbds[i];

        if (can_be_captured(dbd)) {
            check_database(engine, dbd, findings);
            continue;
        }

        struct finding *const f = findings_add(
            findings, SEVERITY_WARNING, "not_captured", NULL, dbd->where,
            "%s has ACCESS=%s, for which IMS captures no changes", dbd->name, dbd->access);
        f->dbd = dbd;
        f->hint = "Give the DBD of the physical database that holds the data.";
    }
}
