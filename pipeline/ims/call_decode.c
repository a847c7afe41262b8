/* Reads the elements of a whole call:  { CAPD [version] [key] { CAPD_DATA [segment | before] } }
 * Whatever is checked here must be part of a shape: see call_shapes.h. */
#include "pipeline/ims/call_parts.h"

#define ANCESTORS_MAX 14
#define EXIT_CHOICES_MAX 1024 /* Four for each segment type that a database can have. */
#define NO_OPERATION UINT8_MAX
#define NO_DATA_TYPE UINT8_MAX

static const char out_of_order[] = "its elements are not in the documented order";

static bool is_physical_function(uint32_t function)
{
    return function == FUNCTION_ISRT || function == FUNCTION_REPL || function == FUNCTION_DLET ||
           function == FUNCTION_SSPU || function == FUNCTION_DLPP || function == FUNCTION_REIN;
}

bool call_function_is_known(uint32_t function)
{
    return is_physical_function(function) || function == FUNCTION_CASC ||
           function == FUNCTION_FLD || function == FUNCTION_DLLP ||
           function >> 24 == FUNCTION_GET_INITIAL;
}

static bool looks_like_function(const uint8_t *word)
{
    uint8_t name[IMS_NAME_BYTES];

    memset(name, EBCDIC_BLANK, sizeof name);
    memcpy(name, word, sizeof(uint32_t));
    return ims_name_is_valid(name);
}

/* 0 if the CAPD names a function that is unknown. */
COLD static uint32_t search_physical_function(struct call_reader *r, struct span capd)
{
    const uint32_t call = load_be32(capd.data + CAPD_CALL_FUNCTION_AT);
    const size_t first = ASSUMED_PHYSICAL_FUNCTION_AT;

    for (size_t at = first; at + sizeof call <= capd.size; at += sizeof call) {
        if (is_physical_function(load_be32(capd.data + at))) {
            r->physical_function_at = at;
            return load_be32(capd.data + at);
        }
    }
    if (r->physical_function_at != 0 ||
        (first + sizeof call <= capd.size && looks_like_function(capd.data + first)))
        return 0;

    r->guessed_functions++;
    if (call == FUNCTION_CASC || call == FUNCTION_DLLP)
        return FUNCTION_DLET;
    if (call == FUNCTION_FLD)
        return FUNCTION_REPL;
    return is_physical_function(call) ? call : FUNCTION_SSPU;
}

static uint32_t physical_function(struct call_reader *r, struct span capd)
{
    const size_t at = r->physical_function_at;

    if (LIKELY(at != 0 && at + sizeof(uint32_t) <= capd.size &&
               is_physical_function(load_be32(capd.data + at))))
        return load_be32(capd.data + at);
    return search_physical_function(r, capd);
}

static uint8_t operation_of(uint32_t call, uint32_t physical)
{
    if (physical == FUNCTION_ISRT || physical == FUNCTION_REIN)
        return OPERATION_INSERT;
    if (physical == FUNCTION_REPL)
        return OPERATION_UPDATE;
    /* The segment's delete was logged when it left its physical path. */
    return physical == FUNCTION_SSPU || call == FUNCTION_DLLP ? NO_OPERATION : OPERATION_DELETE;
}

/* The same few pairs of names come again and again, so each is checked once. */
static bool names_are_valid(struct call_reader *r, const struct logged_change *c)
{
    const uint64_t database = load_be64(c->database.bytes);
    const uint64_t mixed = (database * 3 + load_be64(c->segment.bytes)) * 0x9E3779B97F4A7C15;
    struct ims_name *const known = r->valid_names[mixed / (UINT64_MAX / KNOWN_NAMES + 1)];

    if (LIKELY(ims_name_equal(known[0], c->database) && ims_name_equal(known[1], c->segment) &&
               database != 0))
        return true;
    if (!ims_name_is_valid(c->database.bytes) || !ims_name_is_valid(c->segment.bytes))
        return false;
    known[0] = c->database;
    known[1] = c->segment;
    return true;
}

static const char *read_capd(struct call_reader *r, struct element e, struct logged_change *c)
{
    struct span capd;

    if (!element_contents(e, e.compressed ? call_room(r) : NULL, &capd))
        return CALL_BAD_RUNS;
    if (capd.size < CAPD_KNOWN_BYTES)
        return "a CAPD element is too short";
    memcpy(&c->exit, capd.data + CAPD_EXIT_AT, sizeof c->exit);
    memcpy(&c->database, capd.data + CAPD_DATABASE_AT, sizeof c->database);
    memcpy(&c->segment, capd.data + CAPD_SEGMENT_AT, sizeof c->segment);
    if (!names_are_valid(r, c))
        return "a CAPD element has no valid database and segment names";

    const uint32_t call = load_be32(capd.data + CAPD_CALL_FUNCTION_AT);
    const uint32_t physical = call_function_is_known(call) ? physical_function(r, capd) : 0;
    if (physical == 0)
        return "a CAPD element has an unknown function";
    c->wanted = capd.data[CAPD_FLAGS_AT];
    c->operation = operation_of(call, physical);
    c->cascade = call == FUNCTION_CASC;
    c->path_count = 0;
    c->version = c->key = c->image = c->before = (struct element){0};
    return NULL;
}

static const char *read_capd_data(struct call_reader *r, struct element e,
                                  const struct logged_change *c, uint8_t *type)
{
    struct span data;

    if (!element_contents(e, e.compressed ? call_room(r) : NULL, &data))
        return CALL_BAD_RUNS;
    return call_read_data_type(data, &c->segment, type);
}

/* Field by field: a wider load of what was just stored would stall. */
ALWAYS_INLINE const char *set_once(struct element *slot, struct element e)
{
    if (slot->data != NULL)
        return out_of_order;
    slot->data = e.data;
    slot->size = e.size;
    slot->kind = e.kind;
    slot->compressed = e.compressed;
    return NULL;
}

ALWAYS_INLINE const char *read_image(struct element e, uint8_t type, struct logged_change *c)
{
    if (type == DATA_BEFORE)
        return set_once(&c->before, e);
    if (type == NO_DATA_TYPE || e.kind == ELEMENT_BEFORE)
        return out_of_order;
    if (type == DATA_NEXT_TWIN)
        return NULL;
    if (type == DATA_PATH)
        return ++c->path_count > ANCESTORS_MAX ? "a path has more than 15 levels" : NULL;
    c->cascade |= type == DATA_CASCADE;
    return set_once(&c->image, e);
}

/* Takes elements off the front, up to the next CAPD. */
static const char *read_change(struct call_reader *r, struct span *rest, struct logged_change *c)
{
    uint8_t type = NO_DATA_TYPE;
    const char *fault = NULL;
    struct element e;

    c->path.data = rest->data;
    while (fault == NULL && rest->size > 0 && rest->data[0] != ELEMENT_CAPD) {
        if (!element_next(rest, &e))
            return "an element is longer than what is left of its call";
        if (e.kind == ELEMENT_CAPD_DATA) {
            fault = read_capd_data(r, e, c, &type);
        } else if (e.kind == ELEMENT_SEGMENT || e.kind == ELEMENT_BEFORE) {
            fault = read_image(e, type, c);
            type = NO_DATA_TYPE;
        } else if (e.kind == ELEMENT_KEY) {
            fault = set_once(&c->key, e);
        } else if (e.kind == ELEMENT_VERSION) {
            fault = set_once(&c->version, e);
        } else {
            r->unknown_elements++;
        }
    }
    c->path.size = (size_t)(rest->data - c->path.data);
    return fault;
}

/* ---- Several logging exits on one segment ---- */

static unsigned richness(const struct logged_change *c)
{
    return (c->image.data != NULL) * 8U + (c->key.data != NULL) * 4U +
           (c->before.data != NULL) * 2U + (c->path_count > 0);
}

static bool same_event(const struct logged_change *a, const struct logged_change *b)
{
    return ims_name_equal(a->segment, b->segment) && ims_name_equal(a->database, b->database) &&
           a->operation == b->operation && a->cascade == b->cascade;
}

static bool same_element(struct element a, struct element b)
{
    return span_equal(span_of(a.data, a.size), span_of(b.data, b.size));
}

/* Of the exits that logged one kind of event in a call, the one that tells most. */
struct exit_choice {
    struct logged_change best;
    size_t kept_at;       /* The last change kept from it, plus one. */
    bool has_fewer_exits; /* Than the segment whose delete cascaded. */
};

static struct exit_choice *choice_for(struct exit_choice *choices, size_t count,
                                      const struct logged_change *c)
{
    for (size_t i = count; i-- > 0;)
        if (same_event(&choices[i].best, c))
            return &choices[i];
    return NULL;
}

/* Exits may have no name to tell them apart. But only a cascade can do the same thing twice in one
 * call, to twins that are alike. */
static bool repeats(const struct logged_change *a, const struct logged_change *b)
{
    return !a->cascade && same_element(a->key, b->key) && same_element(a->image, b->image);
}

static void keep_chosen(struct call_reader *r, struct exit_choice *choices, size_t choice_count)
{
    struct logged_change *const changes = r->changes.items;
    size_t kept = 0;

    for (size_t i = 0; i < r->changes.count; i++) {
        const struct logged_change *const c = &changes[i];
        struct exit_choice *const choice = choice_for(choices, choice_count, c);

        if (!ims_name_equal(c->exit, choice->best.exit) || c->wanted != choice->best.wanted)
            continue;
        if (choice->kept_at == 0 || !repeats(c, &changes[choice->kept_at - 1]))
            choice->kept_at = ++kept;
        else if (richness(c) <= richness(&changes[choice->kept_at - 1]))
            continue;
        changes[choice->kept_at - 1] = *c;
    }
    r->changes.count = kept;
}

/* How many changes from `at` on cannot be told apart, up to `end`. */
static size_t count_alike(const struct logged_change *at, const struct logged_change *end)
{
    const struct logged_change *c = at + 1;

    while (c < end && same_event(at, c) && ims_name_equal(at->exit, c->exit) &&
           at->wanted == c->wanted && same_element(at->key, c->key) &&
           same_element(at->image, c->image))
        c++;
    return (size_t)(c - at);
}

/* A cascade ends with the segment that the program deleted: once for each exit. */
static size_t count_nameless_exits(const struct call_reader *r)
{
    const struct logged_change *const last = &r->changes.items[r->changes.count - 1];
    size_t count = 0;

    if (last->operation != OPERATION_DELETE || last->cascade)
        return 0;
    for (size_t i = 0; i < r->changes.count; i++)
        count += same_event(&r->changes.items[i], last) &&
                 ims_name_equal(r->changes.items[i].exit, last->exit);
    return count;
}

/* Cascaded deletes that are alike are twins, or one segment seen by exits with no name. They are
 * taken for the latter only if every delete of their segment type came once for each such exit. */
COLD static void thin_cascades(struct call_reader *r, struct exit_choice *choices,
                               size_t choice_count, size_t exit_count)
{
    struct logged_change *const changes = r->changes.items;
    const struct logged_change *const end = changes + r->changes.count;
    size_t kept = 0;
    size_t alike;

    for (const struct logged_change *c = changes; c < end; c += alike) {
        alike = count_alike(c, end);
        choice_for(choices, choice_count, c)->has_fewer_exits |= alike % exit_count != 0;
    }
    for (const struct logged_change *c = changes; c < end; c += alike) {
        const bool is_thinned =
            c->cascade && !choice_for(choices, choice_count, c)->has_fewer_exits;

        alike = count_alike(c, end);

        const size_t count = is_thinned ? alike / exit_count : alike;
        memmove(changes + kept, c, count * sizeof *c);
        kept += count;
    }
    r->changes.count = kept;
}

static const char *choose_exits(struct call_reader *r)
{
    struct exit_choice *const choices =
        (void *)buffer_reserve(&r->room, EXIT_CHOICES_MAX * sizeof *choices);
    size_t count = 0;

    for (size_t i = 0; i < r->changes.count; i++) {
        const struct logged_change *const c = &r->changes.items[i];
        struct exit_choice *const choice = choice_for(choices, count, c);

        if (choice == NULL && count == EXIT_CHOICES_MAX)
            return "its call changes more than 1,024 segment types";
        if (choice == NULL)
            choices[count++] = (struct exit_choice){.best = *c};
        else if (richness(c) > richness(&choice->best))
            choice->best = *c;
    }

    const size_t exit_count = count_nameless_exits(r);
    if (exit_count > 1)
        thin_cascades(r, choices, count, exit_count);
    keep_chosen(r, choices, count);
    return NULL;
}

const char *call_decode(struct call_reader *r, struct span elements)
{
    r->changes.count = 0;
    do {
        struct logged_change *const c = LIST_ADD(&r->changes);
        const char *fault;
        struct element e;

        if (!element_next(&elements, &e) || e.kind != ELEMENT_CAPD)
            return "a change does not start with a whole CAPD element";
        if ((fault = read_capd(r, e, c)) != NULL || (fault = read_change(r, &elements, c)) != NULL)
            return fault;
        r->changes.count -= c->operation == NO_OPERATION;
    } while (elements.size > 0);
    return r->changes.count > 1 ? choose_exits(r) : NULL;
}
