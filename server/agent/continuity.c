/* Keeps the cab that was last accepted, and holds the next one against it. */
#include "server/agent/continuity_parts.h"

#define ACCEPTED_CAB "accepted.cab"

/* Appends the stored cab to `text`. `is_accepted` is false also if there is no copy. */
static bool load_cab(struct site *s, struct buffer *text, bool *is_accepted, struct error *err)
{
    const char *const path = site_state_path(s, ACCEPTED_CAB);
    struct buffer copy = {0};
    const bool ok = file_load(s->name, SIZE_MAX, text, err) &&
                    (path_kind(path) != PATH_FILE || file_load(path, SIZE_MAX, &copy, err));

    *is_accepted = copy.size > 0 && span_equal(buffer_span(text), buffer_span(&copy));
    buffer_free(&copy);
    return ok;
}

bool continuity_accept_cab(struct site *s, struct error *err)
{
    struct buffer text = {0};
    bool is_accepted;
    const bool ok =
        load_cab(s, &text, &is_accepted, err) &&
        (is_accepted || file_replace(site_state_path(s, ACCEPTED_CAB), buffer_span(&text), err));

    buffer_free(&text);
    return ok;
}

static bool check_against(const char *path, struct site *s, const struct edited_engine *engine,
                          bool is_by_hand, struct error *err)
{
    struct site was = {.given_path = s->given_path, .name = memory_text(path)};
    struct error ignored; /* The edit may be making the cab, or mending it. */
    bool ok = true;

    if (site_read(&was, NULL, &ignored)) {
        was.state_folder = s->state_folder;
        ok = !site_interpret(&was, &ignored) ||
             (continuity_check_sources(&was, s, err) &&
              continuity_check_engines(&was, s, engine, is_by_hand, err));
    }
    site_close(&was);
    return ok;
}

static bool check_changes(struct site *s, const struct edited_engine *engine, bool is_verb,
                          struct error *err)
{
    const char *const copy = site_state_path(s, ACCEPTED_CAB);
    struct buffer text = {0};
    bool is_accepted = true;
    const bool ok = path_kind(copy) != PATH_FILE || path_kind(s->name) != PATH_FILE ||
                    load_cab(s, &text, &is_accepted, err);

    buffer_free(&text);
    if (!ok || is_accepted)
        return ok && (!is_verb || check_against(s->name, s, engine, false, err));
    if (check_against(copy, s, engine, true, err))
        return true;
    report_warning(where_file(copy),
                   "the cab has been changed by hand or restored; to go back, copy this over it");
    return false;
}

bool continuity_check_edit(struct site *s, const struct edited_engine *engine, struct error *err)
{
    return check_changes(s, engine, true, err);
}

bool continuity_check_start(struct site *s, const struct subscriber_conf *engines,
                            struct error *err)
{
    return continuity_check_source_names(s, err) && continuity_check_cab_age(s, engines, err) &&
           check_changes(s, NULL, false, err) &&
           (!file_is_open(&s->lock) || continuity_accept_cab(s, err));
}
