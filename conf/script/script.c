#include "conf/script/script.h"

#include "conf/script/parser.h"

#include <stdlib.h>

static void parse_job_name(struct parser *p)
{
    parser_expect(p, "JOBNAME");
    p->conf->job_name = parser_word(p, "the job's name").text;
}

static void parse_report(struct parser *p)
{
    parser_expect(p, "REPORT EVERY");
    p->conf->report_every = parser_number(p, "the number of changes", 0, INT64_MAX);
}

static void parse_begin(struct parser *p)
{
    if (p->group != NULL)
        parser_fail(p, parser_where(p), "Put END GROUP; before this line.",
                    "the group %s is still open", p->group);
    parser_expect(p, "BEGIN GROUP");
    p->group = parser_word(p, "the group's name").text;
}

static void parse_end(struct parser *p)
{
    if (p->group == NULL)
        parser_fail(p, parser_where(p), "Take it out, or begin one.", "no group is open");
    parser_expect(p, "END GROUP");
    parser_accept(p, p->group);
    p->group = NULL;
}

static const struct command {
    const char *keyword;
    void (*parse)(struct parser *p);
} commands[] = {
    {"JOBNAME", parse_job_name},
    {"REPORT", parse_report},
    {"OPTIONS", script_options_parse},
    {"BEGIN", parse_begin},
    {"END", parse_end},
    {"DESCRIPTION", description_parse},
    {"DATASTORE", datastore_parse},
    {"INVALID", fields_parse_invalid},
    {"REDEFINE", fields_parse_redefine},
    {"DROP", fields_parse_hiding},
    {"MASK", fields_parse_hiding},
    {"HASH", fields_parse_hiding},
    {"DECLARE", syntax_parse_declare},
    {"CREATE", syntax_parse_procedure},
    {"PROCESS", syntax_parse_process},
};

static void parse_command(struct parser *p)
{
    struct nearest nearest = {.word = p->lexer.token.text};

    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (parser_at(p, commands[i].keyword)) {
            commands[i].parse(p);
            parser_expect(p, ";");
            return;
        }
        nearest_offer(&nearest, commands[i].keyword);
    }
    if (p->lexer.token.kind != TOKEN_WORD)
        parser_unexpected(p, "a command");
    parser_refuse_unsupported(p, p->lexer.token);
    parser_unknown(p, parser_where(p), "command", &nearest,
                   "A title or a remark needs -- in front of it.");
}

static void parse_commands(struct parser *p)
{
    while (p->lexer.token.kind != TOKEN_END)
        if (!parser_accept(p, ";"))
            parse_command(p);
    if (p->group != NULL)
        parser_fail(p, parser_where(p), "Close it with END GROUP;", "the group %s never ends",
                    p->group);
    if (p->process == NULL)
        parser_fail(p, parser_where(p),
                    "End it with PROCESS INTO target SELECT { REPLICATE(target) } FROM source;",
                    "the script has no PROCESS command");
}

static void parser_free(struct parser *p)
{
    lexer_free(&p->lexer);
    free(p->declared.items);
    free(p->databases.items);
    free(p->source.described_by.items);
    free(p->redefinitions.items);
    free(p->hidings.items);
    free(p->disclosures.items);
    free(p->variables.items);
    free(p->names.items);
    free(p->name_tests.items);
    free(p->procedure_names.items);
    map_free(&p->procedures);
    map_free(&p->field_owners);
    map_free(&p->arms);
    map_free(&p->namesakes);
    map_free(&p->by_path);
    map_free(&p->by_ims_name);
    map_free(&p->by_alias);
    binder_free(&p->binder);
}

const struct engine_conf *script_parse(struct bundle *bundle, const struct source *source,
                                       const struct shorthand *flags, struct error *err)
{
    static void (*const passes[])(struct parser *) = {
        script_options_preset,
        parse_commands,
        options_finish,
        datastores_finish,
        names_resolve,
        descriptions_choose,
        steps_build,
        descriptions_check_bound,
        fields_finish,
        hiding_resolve,
        datastores_check_topics,
        typos_warn,
    };
    struct parser p = {
        .lexer = {bundle, &flags->parameters, err},
        .arena = &bundle->arena,
        .flags = flags,
        .conf = ARENA_NEW(&bundle->arena, struct engine_conf),
        .targets = ARENA_ARRAY(&bundle->arena, struct datastore, DATASTORES_MAX),
    };

    p.conf->targets = p.targets;
    lexer_start(&p.lexer, source);
    for (size_t i = 0; i < COUNT_OF(passes) && !parser_failed(&p); i++)
        passes[i](&p);
    parser_free(&p);
    return parser_failed(&p) ? NULL : p.conf;
}
