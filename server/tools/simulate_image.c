/* Makes the bytes of a row, by its plan and its seeds. */
#include "server/tools/simulate_image_plan.h"

#define SHORT_ROW_PERCENT 25

/* The seeds of one version of a row: one for each set of fields, and last one for the others. */
struct row_seeds {
    uint64_t of_set[UPDATE_SETS + 1];
};

static uint64_t row_seed(const struct image_maker *m, const struct description *type,
                         uint64_t serial)
{
    return random_mix(random_mix(m->conf.seed, type->index), serial);
}

static struct row_seeds seeds_of(uint64_t row, uint32_t updates)
{
    struct row_seeds seeds;

    for (uint32_t set = 0; set <= UPDATE_SETS; set++) {
        const uint64_t turn = updates + (row + set) % UPDATE_SETS;

        seeds.of_set[set] =
            random_mix(random_mix(row, set < UPDATE_SETS ? turn / UPDATE_SETS : 0), 0);
    }
    return seeds;
}

static struct random draw(const struct row_seeds *seeds, uint32_t salt)
{
    return (struct random){seeds->of_set[salt % (UPDATE_SETS + 1)] + salt};
}

static uint32_t count_of(const struct image_plan *p, const struct row_seeds *seeds,
                         const struct field *f)
{
    struct random r = draw(seeds, f->index);

    return random_between(&r, p->uses[f->index].min, p->uses[f->index].max);
}

/* Whether the row has the view. If so, and a control field tells of that, this sets it. */
static bool take_view(const struct image_plan *p, const struct fill_step *step,
                      const struct row_seeds *seeds, uint8_t *to)
{
    const struct view_choice *const choice = choice_of(p, step->source.field);
    struct random r = {seeds->of_set[UPDATE_SETS] + step->salt};

    if (random_below(&r, step->limit) != step->number)
        return false;
    if (choice != NULL)
        memcpy(to + choice->control->offset, choice->values[0].data, choice->values[0].size);
    return true;
}

/* Returns the size of the occurrences that the row lacks. */
static uint32_t run_steps(const struct image_plan *p, const struct row_seeds *seeds, uint8_t *to)
{
    uint32_t missing = 0;

    for (size_t i = 0; i < p->steps.count; i++) {
        const struct fill_step *const step = &p->steps.items[i];
        const struct field *const f = step->source.field;

        if (LIKELY(step->kind == FILL_VALUE)) {
            struct random r = draw(seeds, step->salt);

            value_put_random(&step->source, &r, to + step->offset - missing);
        } else if (step->kind == FILL_COUNT) {
            value_put_count(&step->source, count_of(p, seeds, f), to + step->offset - missing);
        } else if (step->kind == FILL_VIEW) {
            i += take_view(p, step, seeds, to) ? 0 : step->inner_steps;
        } else if (step->number >= count_of(p, seeds, f->depending_on)) {
            missing += f->size_bytes;
            i += step->inner_steps;
        }
    }
    return missing;
}

struct span image_make(const struct image_maker *m, const struct description *type, uint64_t serial,
                       uint32_t updates, uint8_t *to)
{
    const struct image_plan *const p = &m->plans[type->index];
    const struct segment *const s = type->segment;
    const struct row_seeds seeds = seeds_of(row_seed(m, type, serial), updates);

    memset(to, EBCDIC_BLANK, s->max_bytes);
    uint32_t size = type->layout->size_bytes - run_steps(p, &seeds, to);

    image_make_key(m, type, serial, to + s->key_offset);
    if (!s->is_variable)
        return span_of(to, s->max_bytes);

    struct random r = draw(&seeds, 0);
    if (p->short_sizes.count > 0 && random_percent(&r, SHORT_ROW_PERCENT))
        size = p->short_sizes.items[random_below(&r, (uint32_t)p->short_sizes.count)];
    size = MAX(MAX(size, s->min_bytes), s->key_offset + s->key_bytes);
    store_be16(to, (uint16_t)size);
    return span_of(to, size);
}

void image_make_key(const struct image_maker *m, const struct description *type, uint64_t serial,
                    uint8_t *to)
{
    const struct image_plan *const p = &m->plans[type->index];
    uint64_t rest = serial;

    for (size_t i = p->key_steps.count; i-- > 0;) {
        const struct fill_step *const step = &p->key_steps.items[i];

        if (step->kind == FILL_COUNT) {
            const uint64_t capacity = value_capacity(&step->source);

            value_put_ordinal(&step->source, rest % capacity, to + step->offset);
            rest /= capacity;
        } else {
            struct random r = {random_mix(row_seed(m, type, serial), step->salt)};

            value_put_random(&step->source, &r, to + step->offset);
        }
    }
}

uint64_t image_key_capacity(const struct image_maker *m, const struct description *type)
{
    return m->plans[type->index].key_capacity;
}
