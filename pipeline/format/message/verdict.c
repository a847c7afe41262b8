#include "pipeline/format/message/verdict.h"

static const struct listed_field *list_fault(struct verdict *v, const struct court *court,
                                             const struct part *part, const struct walk *w,
                                             const struct fault *fault)
{
    const struct span bytes = walk_bytes(w, fault->at);
    struct listed_field *const listed = LIST_ADD(&v->listed);

    listed->path_at = v->text.size;
    buffer_add_text(&v->text, section_names[part->section]);
    if (section_is_of_ancestors(part->section)) {
        buffer_add_byte(&v->text, '.');
        buffer_add_text(&v->text, court->plans[part->description->index].name);
    }
    node_path(fault->at.node, fault->at.ordinal, &v->text);
    listed->hex_at = v->text.size;
    if (fault_is_concealed(w->plan, fault))
        memset(buffer_extend(&v->text, 2 * bytes.size), '*', 2 * bytes.size);
    else
        buffer_add_hex(&v->text, bytes);
    listed->end = v->text.size;
    return listed;
}

static void describe_stop(const struct record *r, const struct walk *w, const struct fault *fault,
                          struct span path, struct error *err)
{
    const struct field *const f = fault->at.node->field;
    const struct description *const d = r->description;
    const struct position position = unit_position(r->unit, r->index);
    const bool is_concealed = fault_is_concealed(w->plan, fault);

    error_fill(err, ERROR_INPUT, f->where,
               "Check the layout against the data with `weir check`. To go on past such values, "
               "leave out --strict (in a server, weir modify --unset=strict), or give the script "
               "an INVALID rule.",
               "invalid field %s (%.*s) of %s at position %s: %s%s%s %s%s", f->name,
               SPAN_ARGS(path), d->segment != NULL ? d->segment->name : d->layout->name,
               position_text(&position).text, is_concealed ? "its concealed bytes" : "X'",
               is_concealed ? "" : text_hex(walk_bytes(w, fault->at)).text, is_concealed ? "" : "'",
               fault->is_lost
                   ? "cannot be placed, as a DEPENDING ON count is invalid or out of range"
                   : "cannot be read as ",
               fault->is_lost ? "" : field_type_name(f).text);
}

void verdict_add(struct verdict *v, const struct court *court, const struct record *r,
                 const struct part *part, const struct walk *w, struct error *err)
{
    for (size_t i = 0; i < w->faults.count && v->result != FORMAT_STOPPED; i++) {
        const struct fault *const fault = &w->faults.items[i];
        const enum invalid_action action = fault->at.node->rule.on_invalid;

        v->invalid_count++;
        if (fault->is_replaced)
            continue;

        const struct listed_field *const listed = list_fault(v, court, part, w, fault);
        if (action == INVALID_STOP) {
            describe_stop(r, w, fault, verdict_path(v, listed), err);
            v->result = FORMAT_STOPPED;
        } else if (action == INVALID_EXCEPTION && !court->holds_rejects) {
            v->result = FORMAT_REJECTED;
        }
    }
}

void verdict_free(struct verdict *v)
{
    free(v->listed.items);
    buffer_free(&v->text);
    *v = (struct verdict){0};
}
