#include "pipeline/capture-exit/call.h"

static const char mend_call[] = "Mend the call; if the DBD has changed, run `weir spool` again.";

static const struct function {
    char name[4];
    uint32_t code;
    bool is_call;
    bool is_physical;
} functions[] = {
    {"ISRT", FUNCTION_ISRT, true, true},  {"REPL", FUNCTION_REPL, true, true},
    {"DLET", FUNCTION_DLET, true, true},  {"CASC", FUNCTION_CASC, true, false},
    {"FLD ", FUNCTION_FLD, true, false},  {"DLLP", FUNCTION_DLLP, true, false},
    {"DLPP", FUNCTION_DLPP, false, true}, {"REIN", FUNCTION_REIN, false, true},
};

/* 0 if it is unknown. */
static uint32_t function_code(const char name[4], bool physical)
{
    for (const struct function *f = functions; f < functions + COUNT_OF(functions); f++)
        if (memcmp(f->name, name, sizeof f->name) == 0)
            return (physical ? f->is_physical : f->is_call) ? f->code : 0;
    return 0;
}

#define REFUSE(rule, err, cause, ...)                                                              \
    error_set(err, ERROR_USAGE, NOWHERE, mend_call, "a call for %s.%s " cause, (rule)->dbd.name,   \
              (rule)->segment.name, ##__VA_ARGS__)

static bool read_functions(const struct xpcb *xpcb, const struct spool_rule *rule,
                           struct change_to_log *change, struct error *err)
{
    change->call_function = function_code(xpcb->call_function, false);
    change->physical_function = function_code(xpcb->physical_function, true);

    const bool deletes =
        change->physical_function == FUNCTION_DLET || change->physical_function == FUNCTION_DLPP;
    return (change->call_function != 0 && change->physical_function != 0 &&
            (deletes || change->call_function != FUNCTION_CASC)) ||
           REFUSE(rule, err, "has the call function '%.4s' and the physical function '%.4s'",
                  xpcb->call_function, xpcb->physical_function);
}

static bool check_version(const struct xpcb *xpcb, const struct spool_rule *rule, struct error *err)
{
    const char *const expected = rule->dbd.version;
    uint16_t length;

    if (xpcb->dbd_version_ptr == NULL || expected[0] == '\0')
        return true;
    memcpy(&length, xpcb->dbd_version_ptr, sizeof length);

    const char *const given = (const char *)xpcb->dbd_version_ptr + sizeof length;
    const size_t expected_length = strlen(expected);
    bool same = length <= VERSION_BYTES_MAX;
    for (size_t i = 0; same && i < MAX(length, expected_length); i++)
        same = (i < length ? given[i] : ' ') == (i < expected_length ? expected[i] : ' ');
    return same || REFUSE(rule, err, "has another DBD version than '%s'", expected);
}

static bool read_key(const struct xpcb *xpcb, const struct spool_rule *rule, struct span *key,
                     struct error *err)
{
    *key = span_of(xpcb->conc_key_ptr, xpcb->conc_key_ptr != NULL ? xpcb->conc_key_length : 0);
    return key->size == rule->segment.concatenated_key_bytes ||
           REFUSE(rule, err, "has a concatenated key of %zu bytes, and the DBD says %u", key->size,
                  rule->segment.concatenated_key_bytes);
}

static bool read_image(const struct xsdb *xsdb, const struct spool_rule *rule,
                       const struct spool_rule *of, const char *role, struct span *image,
                       struct error *err)
{
    const struct segment *const s = &of->segment;

    if (xsdb == NULL || memcmp(xsdb->eyecatcher, "XSDB", sizeof xsdb->eyecatcher) != 0 ||
        xsdb->segment_ptr == NULL || memcmp(xsdb->segment_name, of->names[1], IMS_NAME_BYTES) != 0)
        return REFUSE(rule, err, "has no %s XSDB of %s, which the DBD asks for", role, s->name);
    *image = span_of(xsdb->segment_ptr, xsdb->segment_length);
    if (image->size > s->max_bytes || (!s->is_variable && image->size < s->max_bytes))
        return REFUSE(rule, err, "has a %s segment of %zu bytes, and the DBD says %u for %s", role,
                      image->size, s->max_bytes, s->name);
    if (image->size > ELEMENT_EXPANDED_MAX)
        return REFUSE(rule, err, "has a %s segment over the limit of 32,767 bytes", role);
    if (s->is_variable && (image->size < MAX(sizeof(uint16_t), s->key_offset + s->key_bytes) ||
                           load_be16(image->data) != image->size))
        return REFUSE(rule, err,
                      "has a %s segment of %zu bytes that does not start with that size, "
                      "big-endian, or ends before its key does",
                      role, image->size);
    return true;
}

/* Reads the ancestors from the root down to `segment`, and leaves `*xsdb` at the one after. */
static bool read_path(const struct xsdb **xsdb, const struct spool_rule *rule,
                      const struct segment *segment, struct span *images, struct error *err)
{
    if (segment == NULL)
        return true;

    const struct spool_rule *const ancestor = rule - (rule->segment.code - segment->code);
    if (!read_path(xsdb, rule, segment->parent, images, err) ||
        !read_image(*xsdb, rule, ancestor, "path", &images[segment->level - 1], err))
        return false;
    *xsdb = (*xsdb)->next_ptr;
    return true;
}

static bool read_content(const struct xpcb *xpcb, const struct spool_rule *rule,
                         struct change_to_log *c, struct error *err)
{
    const struct exit_content *const content = exit_content_of(&rule->exit, c->call_function);
    const struct xsdb *path = xpcb->path_xsdb_ptr;

    return (!content->key || read_key(xpcb, rule, &c->key, err)) &&
           (!content->path || read_path(&path, rule, c->segment->parent, c->images, err)) &&
           (!content->data || read_image(xpcb->data_xsdb_ptr, rule, rule, "data",
                                         &c->images[c->segment->level - 1], err)) &&
           (!exit_takes_before(&rule->exit, c->physical_function) ||
            read_image(xpcb->before_xsdb_ptr, rule, rule, "before", &c->before, err));
}

bool call_read(const struct xpcb *xpcb, const struct spool_rules *rules,
               struct change_to_log *change, const struct capture_exit **exit, struct error *err)
{
    char names[2][IMS_NAME_BYTES];

    memcpy(names[0], xpcb->database_name, IMS_NAME_BYTES);
    memcpy(names[1], xpcb->segment_name, IMS_NAME_BYTES);
    *exit = NULL;

    const struct spool_rule *const rule = map_get(&rules->by_names, span_of(names, sizeof names));
    if (rule == NULL)
        return error_set(
            err, ERROR_USAGE, NOWHERE, "Pad names with blanks, and give every DBD to `weir spool`.",
            "the spool knows no segment '%.8s' of a database '%.8s'", names[1], names[0]);
    /* A move of subset pointers alters no segment. */
    if (!rule->is_covered ||
        memcmp(xpcb->physical_function, "SSPU", sizeof xpcb->physical_function) == 0)
        return true;

    *change = (struct change_to_log){
        .dbd = &rule->dbd, .segment = &rule->segment, .version = rule->version};
    if (!read_functions(xpcb, rule, change, err) || !check_version(xpcb, rule, err))
        return false;
    if (!exit_takes(&rule->exit, change->call_function))
        return true;
    *exit = &rule->exit;
    return read_content(xpcb, rule, change, err);
}
