#include "server/cli/idle.h"

#include "pipeline/engine/edition.h"

/* What the targets are, in any version of the descriptions. */
struct outputs {
    bool has_chain;
    bool has_kafka;
    bool has_avro_files;
};

void idle_warn(const char *flag, const char *reason)
{
    report_warning(NOWHERE, "%s, so --%s does nothing", reason, flag);
}

static void note_outputs(const struct engine_conf *conf, struct outputs *found)
{
    for (const struct datastore *t = conf->targets; t < conf->targets + conf->target_count; t++) {
        found->has_chain |= t->kind == TARGET_CHAIN;
        found->has_kafka |= t->kind == TARGET_KAFKA;
        found->has_avro_files |= t->kind != TARGET_KAFKA && t->format == FORMAT_AVRO;
    }
}

static void warn_if_given(const struct arguments *given, const char *flag, const char *reason)
{
    if (arguments_have(given, flag))
        idle_warn(flag, reason);
}

static void warn_without_chain(const struct engine_conf *conf, const char *flag)
{
    const struct datastore *const only = conf->target_count == 1 ? conf->targets : NULL;

    if (only != NULL && only->kind == TARGET_FILE && strcmp(only->location, "-") != 0)
        report_warning(where_file(only->location),
                       "the target is one file, so --%s does nothing; for a folder of receivers, "
                       "end its name with a slash",
                       flag);
    else
        idle_warn(flag, "no target is a folder of receivers");
}

static void warn_of_exits(const struct chain_rules *rules, const struct arguments *given)
{
    static const char *const of_deletion[] = {"delete-check-exit", "pre-delete-exit",
                                              "post-delete-exit"};
    bool has_exit = false;

    for (size_t i = 0; !rules_delete(rules) && i < COUNT_OF(of_deletion); i++)
        warn_if_given(given, of_deletion[i],
                      "nothing is deleted without --keep-receivers, --keep-days or --keep-unsaved");
    for (size_t point = 0; point < EXIT_POINT_COUNT; point++)
        has_exit |= rules->exits[point] != NULL;
    if (!has_exit)
        warn_if_given(given, "exit-timeout", "there is no exit");
    if (!rules_delete(rules) && rules->exits[EXIT_PRE_CHANGE] == NULL)
        warn_if_given(given, "retry-after", "no change can be prevented, and nothing is deleted");
}

void idle_warn_of_engine(const struct engine_setup *setup, const struct arguments *given)
{
    struct outputs outputs = {0};

    note_outputs(setup->conf, &outputs);
    for (const struct edition *later = setup->later; later != NULL; later = later->next)
        note_outputs(later->conf, &outputs);
    if (!outputs.has_avro_files)
        warn_if_given(given, "avro-codec", "no target is an Avro file, or a folder of them");
    if (!outputs.has_kafka)
        warn_if_given(given, "kafka-config", "no target is Kafka");
    if (outputs.has_chain)
        warn_of_exits(&setup->targets.chain, given);
    for (const struct option *o = chain_options; !outputs.has_chain && o->name != NULL; o++)
        if (arguments_have(given, o->name))
            warn_without_chain(setup->conf, o->name);
}
