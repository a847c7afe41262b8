#include "pipeline/engine/ledger.h"

#include "base/map.h"

#include <inttypes.h>

#define TALLY_COUNTERS (sizeof(struct tally) / sizeof(uint64_t))

union counters {
    struct tally tally;
    uint64_t each[TALLY_COUNTERS];
};

static char *version_section(const struct ledger *l, size_t dbd)
{
    return memory_printf("version %016" PRIX64 " %s", l->edition, l->conf->dbds[dbd]->name);
}

static char *tally_section(const struct ledger *l, size_t index)
{
    if (index == l->conf->description_count)
        return memory_text("tally");

    const struct description *const d = &l->conf->descriptions[index];
    return d->dbd != NULL
               ? memory_printf("tally %s.%s %s", d->dbd->name, d->segment->name, d->alias)
               : memory_printf("tally %s", d->alias);
}

/* These two take the name away. */
static struct cursor read_section(const struct checkpoint *c, char *name)
{
    const struct span bytes = checkpoint_section(c, name);

    free(name);
    return cursor_over(bytes);
}

static void write_section(struct checkpoint *c, char *name, const uint64_t *numbers, size_t count)
{
    struct buffer *const bytes = checkpoint_add_section(c, name);

    for (size_t i = 0; i < count; i++)
        buffer_add_be64(bytes, numbers[i]);
    free(name);
}

static struct tally tally_load(struct cursor saved)
{
    union counters counters;

    for (size_t i = 0; i < TALLY_COUNTERS; i++)
        counters.each[i] = cursor_be64(&saved);
    return counters.tally;
}

bool ledger_read_tally(const struct section *s, struct span *segment, struct tally *tally)
{
    if (!text_starts_with(s->name, "tally"))
        return false;

    const char *const rest = strchrnul(s->name, ' ');
    const char *const alias = *rest != '\0' ? strchr(rest + 1, ' ') : NULL;
    *segment = alias != NULL ? span_of(rest + 1, (size_t)(alias - rest - 1)) : span_of_text("");
    *tally = tally_load(cursor_over(buffer_span(&s->bytes)));
    return true;
}

static void copy_section(const struct section *s, struct checkpoint *to)
{
    buffer_add(checkpoint_add_section(to, s->name), buffer_span(&s->bytes));
}

/* Takes the name away. */
static void claim(struct map *own, char *name)
{
    *map_slot(own, span_of_text(name)) = own;
    free(name);
}

static void keep_others(struct ledger *l, const struct checkpoint *c)
{
    struct map own = {0};

    for (size_t i = 0; i < l->conf->dbd_count; i++)
        claim(&own, version_section(l, i));
    for (size_t i = 0; i <= l->conf->description_count; i++)
        claim(&own, tally_section(l, i));
    for (size_t i = 0; i < c->sections.count; i++) {
        const struct section *const s = &c->sections.items[i];

        if ((text_starts_with(s->name, "version ") || text_starts_with(s->name, "tally")) &&
            map_get(&own, span_of_text(s->name)) == NULL)
            copy_section(s, &l->others);
    }
    map_free(&own);
}

void ledger_load(struct ledger *l, const struct engine_conf *conf, uint64_t edition,
                 const struct checkpoint *c)
{
    *l = (struct ledger){conf, edition, NEW_ARRAY(uint64_t, conf->dbd_count),
                         NEW_ARRAY(struct tally, conf->description_count + 1)};
    for (size_t i = 0; i < conf->dbd_count; i++) {
        struct cursor saved = read_section(c, version_section(l, i));

        l->versions[i] = cursor_be64(&saved);
    }
    for (size_t i = 0; i <= conf->description_count; i++)
        l->tallies[i] = tally_load(read_section(c, tally_section(l, i)));
    file_tallies_load(&l->by_file, checkpoint_section(c, SECTION_FILES));
    keep_others(l, c);
}

/* Those of the edition in force come first, which is how ledger_edition() knows it. */
void ledger_save(const struct ledger *l, struct checkpoint *c)
{
    for (size_t i = 0; i < l->conf->dbd_count; i++)
        write_section(c, version_section(l, i), &l->versions[i], 1);
    for (size_t i = 0; i <= l->conf->description_count; i++) {
        const union counters counters = {l->tallies[i]};

        if (memcmp(&counters.tally, &(struct tally){0}, sizeof counters.tally) != 0)
            write_section(c, tally_section(l, i), counters.each, TALLY_COUNTERS);
    }
    for (size_t i = 0; i < l->others.sections.count; i++)
        copy_section(&l->others.sections.items[i], c);
    file_tallies_save(&l->by_file, checkpoint_add_section(c, SECTION_FILES));
}

uint64_t ledger_edition(const struct checkpoint *c)
{
    const char *const first = c->sections.count > 0 ? c->sections.items[0].name : "";

    return text_starts_with(first, "version ") ? strtoull(strchr(first, ' '), NULL, 16) : 0;
}

void ledger_free(struct ledger *l)
{
    checkpoint_free(&l->others);
    free(l->versions);
    free(l->tallies);
    free(l->by_file.files.items);
    *l = (struct ledger){0};
}

bool ledger_agrees(const struct ledger *l, const struct script_job *job)
{
    for (size_t i = 0; i < l->conf->dbd_count; i++)
        if (l->versions[i] != 0 && job->versions[i] != 0 && l->versions[i] != job->versions[i])
            return false;
    return true;
}

static uint64_t changes_read(const struct ledger *l)
{
    struct tally all = {0};

    for (size_t i = 0; i <= l->conf->description_count; i++)
        tally_add(&all, &l->tallies[i]);
    return all.delivered[OPERATION_INSERT] + all.delivered[OPERATION_UPDATE] +
           all.delivered[OPERATION_DELETE] + all.filtered + all.rejected + all.skipped;
}

void ledger_add(struct ledger *l, const struct script_job *job)
{
    const uint64_t every = l->conf->report_every;
    const uint64_t reports = every > 0 ? changes_read(l) / every : 0;

    for (size_t i = 0; i < l->conf->dbd_count; i++)
        if (l->versions[i] == 0)
            l->versions[i] = job->versions[i];
    for (size_t i = 0; i <= l->conf->description_count; i++)
        tally_add(&l->tallies[i], &job->tallies[i]);
    file_tallies_add(&l->by_file, &job->by_file);
    if (every > 0 && changes_read(l) / every > reports)
        report_info("%s has read %s", l->conf->job_name != NULL ? l->conf->job_name : "the engine",
                    text_count(changes_read(l), "change").text);
}

void tally_add(struct tally *sum, const struct tally *more)
{
    union counters total = {*sum};
    const union counters added = {*more};

    for (size_t i = 0; i < TALLY_COUNTERS; i++)
        total.each[i] += added.each[i];
    *sum = total.tally;
}
