/* The EXIT= operand of DBD and SEGM statements. */
#include "base/suggest.h"
#include "conf/dbd_parser.h"

#define AT(member) offsetof(struct capture_exit, member)
#define NOT_IN_CASCADE SIZE_MAX

/* Each is turned off by its name with NO in front. */
static const struct exit_option {
    const char *name;
    size_t offset;
    size_t cascade_offset; /* Of what it sets inside a cascade group. */
} options[] = {
    {"LOG", AT(log), NOT_IN_CASCADE},
    {"KEY", AT(content.key), AT(cascade_content.key)},
    {"DATA", AT(content.data), AT(cascade_content.data)},
    {"PATH", AT(content.path), AT(cascade_content.path)},
    {"CASCADE", AT(cascade), AT(cascade)},
    {"BEFORE", AT(before), AT(before)},
    {"DLET", AT(dlet), AT(dlet)},
    {"SSPCMD", AT(sspcmd), NOT_IN_CASCADE},
    {"INPOS", AT(inpos), NOT_IN_CASCADE},
    {"FLD", AT(fld), NOT_IN_CASCADE},
};

static bool is_cascade_group(const struct operand *o)
{
    return operand_is_list(o) && !operand_is_list(o->first_item) &&
           (operand_is(o, "CASCADE") || operand_is(o, "NOCASCADE"));
}

static bool refuse_option(struct dbd_parser *p, const struct operand *o, bool in_cascade)
{
    struct nearest nearest = {.word = o->text};

    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (in_cascade && options[i].cascade_offset == NOT_IN_CASCADE)
            continue;
        nearest_offer(&nearest, options[i].name);
        nearest_offer(&nearest, arena_printf(&p->scratch, "NO%s", options[i].name));
    }
    error_fill(p->err, ERROR_INPUT, o->where,
               in_cascade
                   ? "Use KEY, DATA, PATH, BEFORE or DLET, with or without NO."
                   : "Use LOG, KEY, DATA, PATH, CASCADE, BEFORE, DLET, SSPCMD, INPOS or FLD, "
                     "with or without NO.",
               "unknown %s option %.40s", in_cascade ? "cascade" : "exit", o->text);
    suggest_nearest(p->err, &nearest);
    return false;
}

static bool refuse_list(struct dbd_parser *p, const struct operand *list)
{
    error_fill(p->err, ERROR_INPUT, list->where,
               "Only (CASCADE,...) or (NOCASCADE) may stand here.",
               "unexpected list among the options of an exit");
    suggest_among(p->err, operand_word(list)->text, "CASCADE NOCASCADE");
    return false;
}

static bool set_option(struct dbd_parser *p, const struct operand *o, bool in_cascade,
                       struct capture_exit *exit)
{
    const bool on = !text_starts_with(o->text, "NO");

    if (operand_is_list(o))
        return refuse_list(p, o);
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const size_t offset = in_cascade ? options[i].cascade_offset : options[i].offset;

        if (offset != NOT_IN_CASCADE && strcmp(options[i].name, on ? o->text : o->text + 2) == 0) {
            *(bool *)((char *)exit + offset) = on;
            return true;
        }
    }
    return o->text[0] == '\0' || refuse_option(p, o, in_cascade);
}

static bool read_cascade_group(struct dbd_parser *p, const struct operand *group,
                               struct capture_exit *exit)
{
    struct capture_exit changed = *exit;

    for (const struct operand *o = group->first_item; o != NULL; o = o->next)
        if (!set_option(p, o, true, &changed))
            return false;
    if (changed.cascade)
        *exit = changed;
    else
        exit->cascade = false; /* IMS ignores what follows NOCASCADE. */
    return true;
}

static bool read_exit(struct dbd_parser *p, const struct operand *spec, struct capture_exit *exit)
{
    const struct operand *const name = operand_is_list(spec) ? spec->first_item : spec;
    const bool only_logs = operand_is(name, "*");

    *exit = (struct capture_exit){
        .name = "*",
        .where = spec->where,
        .log = only_logs,
        .content = {.key = true, .data = true},
        .before = true,
        .dlet = true,
        .cascade = true,
        .cascade_content = {.key = true, .data = true},
    };
    if (!only_logs && !dbd_read_name(p, name, &exit->name))
        return false;
    exit->ims_name = ims_name_from_text(exit->name);
    for (const struct operand *o = name != spec ? name->next : NULL; o != NULL; o = o->next)
        if (!(is_cascade_group(o) ? read_cascade_group(p, o, exit) : set_option(p, o, false, exit)))
            return false;
    return true;
}

static bool read_exit_list(struct dbd_parser *p, const struct operand *list,
                           struct capture_exit *exits, size_t *count)
{
    for (const struct operand *o = list->first_item; o != NULL; o = o->next) {
        if (*count > 0 && is_cascade_group(o)) {
            if (!read_cascade_group(p, o, &exits[*count - 1]))
                return false;
        } else if (operand_is_list(o)) {
            if (*count == DBD_EXITS_MAX)
                return dbd_refuse(p, o->where, "Remove the exits that are not needed.",
                                  "EXIT lists more than the limit of %d exits", DBD_EXITS_MAX);
            if (!read_exit(p, o, &exits[(*count)++]))
                return false;
        } else if (o->text[0] != '\0') {
            return dbd_refuse(p, o->where, "Put each exit, with its options, in parentheses.",
                              "%.40s stands alone in a list of exits", o->text);
        }
    }
    return true;
}

bool dbd_read_exits(struct dbd_parser *p, const struct operand *value,
                    const struct capture_exit **exits, size_t *count)
{
    struct capture_exit *const read = ARENA_ARRAY(p->arena, struct capture_exit, DBD_EXITS_MAX);
    const bool is_list_of_exits = operand_is_list(value) && operand_is_list(value->first_item);

    *exits = read;
    *count = 0;
    if (operand_is(value, "NONE"))
        return true;
    if (!(is_list_of_exits ? read_exit_list(p, value, read, count)
                           : read_exit(p, value, &read[(*count)++])))
        return false;
    for (size_t i = 0; i < *count; i++)
        if (!read[i].cascade)
            read[i].cascade_content = (struct exit_content){0};
    return true;
}
