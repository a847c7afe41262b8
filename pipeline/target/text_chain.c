/* A chain of receivers with one message a line. */
#include "pipeline/target/text_files.h"

struct text_chain {
    struct target target;
    struct chain *chain;
};

static struct chain *chain_of(struct target *t)
{
    return ((struct text_chain *)t)->chain;
}

static bool fills(const struct slice *slice, size_t count, struct chain_room room)
{
    return count >= room.entries ||
           output_values(slice->output, slice->first, count).size >= room.bytes;
}

/* The messages up to the first end of a unit at which no room is left. */
static size_t count_until_due(const struct slice *slice, struct chain_room room)
{
    size_t count = fills(slice, slice->count, room) ? 1 : slice->count;

    while (count < slice->count && !(fills(slice, count, room) && slice_starts_unit(slice, count)))
        count++;
    return count;
}

static bool chain_target_between_units(struct target *t, enum change_reason asked,
                                       struct error *err)
{
    return chain_review(chain_of(t), asked, &t->wishes, err);
}

static bool chain_target_write(struct target *t, const struct slice *slice, size_t *taken,
                               struct error *err)
{
    struct slice rest = *slice;

    for (*taken = 0; rest.count > 0;) {
        if (!rest.continues_unit && !chain_target_between_units(t, REASON_NONE, err))
            return false;
        if (t->wishes.checkpoint)
            break;

        const size_t count = count_until_due(&rest, chain_room(chain_of(t)));
        if (!chain_append(chain_of(t), output_values(rest.output, rest.first, count), count, err))
            return false;
        *taken += count;
        rest = (struct slice){rest.output, rest.first + count, rest.count - count, false};
    }
    return true;
}

static bool chain_target_save(struct target *t, struct buffer *state, struct error *err)
{
    t->detaches = chain_is_changing(chain_of(t));
    return chain_save(chain_of(t), state, err);
}

static bool chain_target_confirm(struct target *t, struct error *err)
{
    return chain_confirm(chain_of(t), err);
}

static void chain_target_close(struct target *t)
{
    chain_close(chain_of(t));
    free(t);
}

static const struct target_operations operations = {
    .write = chain_target_write,
    .between_units = chain_target_between_units,
    .save = chain_target_save,
    .confirm = chain_target_confirm,
    .close = chain_target_close,
};

struct target *text_chain_open(const struct target_conf *conf, struct error *err)
{
    char *const folder = path_join(conf->folder, conf->store->location);
    const struct chain_conf chain_conf = {.folder = folder,
                                          .name = conf->engine_name,
                                          .extension = "jsonl",
                                          .rules = &conf->settings->chain,
                                          .compressed = conf->settings->compress,
                                          .compressor_count = conf->settings->compressor_count,
                                          .sealed = conf->identity != NULL,
                                          .survey = conf->survey};
    struct chain *const chain = chain_open(&chain_conf, conf->state, err);

    free(folder);
    if (chain == NULL)
        return NULL;

    struct text_chain *const target = NEW(struct text_chain);
    *target = (struct text_chain){{.operations = &operations}, chain};
    if (conf->is_reformatted)
        chain_insist(chain, &target->target.wishes);
    return &target->target;
}
