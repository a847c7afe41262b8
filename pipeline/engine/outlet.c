#include "pipeline/engine/outlet.h"

#include "pipeline/engine/succession.h"
#include "pipeline/target/avro_files.h"
#include "pipeline/target/kafka/kafka.h"
#include "pipeline/target/text_files.h"

static struct target *open_target(const struct target_conf *conf, struct error *err)
{
    const bool is_avro = conf->store->format == FORMAT_AVRO;

    switch (conf->store->kind) {
    case TARGET_FILE:
        return is_avro ? avro_file_open(conf, err) : text_file_open(conf, err);
    case TARGET_CHAIN:
        return is_avro ? avro_chains_open(conf, err) : text_chain_open(conf, err);
    case TARGET_KAFKA:
        break;
    }
    return kafka_open(conf, err);
}

/* A chain can go on in a new receiver, but only between units. */
static bool check_form(const struct datastore *store, const struct inheritance *inherited,
                       struct error *err)
{
    if (!inherited->is_reformatted || inherited->state.size == 0)
        return true;
    if (store->kind == TARGET_FILE)
        return error_set(err, ERROR_INPUT, where_file(store->location),
                         "Put the format back, or name a new file.",
                         "the file was begun in another format");
    return !inherited->inside_unit ||
           error_set(err, ERROR_INPUT, where_file(store->location),
                     "Put the format back, and change it after a stop that detaches the receiver.",
                     "the attached receiver ends inside a unit, and was begun in another format");
}

bool outlet_open(struct outlet *o, const struct engine_setup *setup, struct target_conf conf,
                 const struct checkpoint *c, struct error *err)
{
    if (o->target != NULL)
        return true;

    const struct inheritance inherited = succession_of(conf.engine, conf.store, c);
    conf.name = o->section_name = inherited.name;
    conf.state = inherited.state;
    conf.is_handed_on = inherited.is_handed_on;
    conf.is_reformatted = inherited.is_reformatted;
    conf.is_first_run = conf.identity != NULL && c->generation == 0;
    o->last = inherited.last;
    o->last_number = inherited.last_number;
    o->inside_unit = inherited.inside_unit;
    witness_init(&o->witness, setup, conf.store);
    if (!witness_check(&o->witness, c, err) || !check_form(conf.store, &inherited, err))
        return false;
    o->target = open_target(&conf, err);
    return o->target != NULL;
}

void outlet_close(struct outlet *o)
{
    if (o->target != NULL)
        o->target->operations->close(o->target);
    free(o->section_name);
    witness_free(&o->witness);
    *o = (struct outlet){0};
}

static bool is_written(const struct outlet *o, const struct message *m)
{
    const struct position position = message_position(m);
    const int order = position_compare(&position, &o->last);

    return order < 0 || (order == 0 && m->number <= o->last_number);
}

void outlet_begin(struct outlet *o, const struct output *output)
{
    o->next = 0;
    while (o->next < output->messages.count && is_written(o, &output->messages.items[o->next]))
        o->next++;
}

size_t outlet_rest_of_unit(const struct outlet *o, const struct output *output)
{
    size_t end = o->next;

    while (end < output->messages.count &&
           position_compare_units(&output->messages.items[end].unit->first, &o->last) == 0)
        end++;
    return end - o->next;
}

size_t outlet_step(const struct outlet *o, const struct output *output, size_t most)
{
    const struct message *const messages = output->messages.items;
    size_t end = o->next + MIN(most, output->messages.count - o->next);

    while (o->target->keeps_units_whole && end > o->next && end < output->messages.count &&
           messages[end].unit == messages[end - 1].unit)
        end++;
    return end - o->next;
}

bool outlet_write(struct outlet *o, const struct output *output, size_t most, uint64_t *changes,
                  struct error *err)
{
    const struct message *const messages = output->messages.items;
    const struct slice slice = {
        .output = output,
        .first = o->next,
        .count = MIN(most, output->messages.count - o->next),
        .continues_unit = position_compare_units(&messages[o->next].unit->first, &o->last) == 0,
    };
    size_t taken;

    if (!o->target->operations->write(o->target, &slice, &taken, err))
        return false;
    ASSERT(taken == slice.count || o->target->wishes.checkpoint);
    if (taken == 0)
        return true;

    *changes += taken;
    for (size_t i = 0; output->has_repeats && i < taken; i++)
        *changes -= slice_message(&slice, i)->number > 0;
    o->next += taken;

    const struct message *const last = &messages[o->next - 1];
    o->last = message_position(last);
    o->last_number = last->number;
    o->inside_unit = o->next < output->messages.count ? messages[o->next].unit == last->unit
                                                      : (last->unit->flags & UNIT_CONTINUES) != 0;
    return true;
}

bool outlet_between_units(struct outlet *o, enum change_reason asked, struct error *err)
{
    const struct target_operations *const operations = o->target->operations;

    return o->inside_unit || operations->between_units == NULL ||
           operations->between_units(o->target, asked, err);
}

bool outlet_save(struct outlet *o, struct checkpoint *c, struct error *err)
{
    struct buffer *const section = checkpoint_add_section(c, o->section_name);

    position_save(&o->last, section);
    buffer_add_be16(section, o->last_number);
    buffer_add_byte(section, o->inside_unit);
    o->target->wishes.checkpoint = false;
    return o->target->operations->save(o->target, section, err);
}

bool outlet_confirm(struct outlet *o, const struct checkpoint *c, struct error *err)
{
    const struct target_operations *const operations = o->target->operations;

    return witness_record(&o->witness, c, o->target->detaches, err) &&
           (operations->confirm == NULL || operations->confirm(o->target, err));
}
