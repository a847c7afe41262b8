/* The messages that a change becomes on Kafka: their keys, and tombstones. */
#include "pipeline/format/message/encoding.h"

static COLD enum format_result refuse_keyless(const struct record *r, const struct key_plan *p,
                                              struct error *err)
{
    const struct position position = unit_position(r->unit, r->index);

    error_fill(err, ERROR_INPUT, r->description->segment->where,
               p->is_named ? "Capture it with DATA in the DBD's EXIT=, in CASCADE too, or leave "
                             "KEY IS out."
                           : "Capture it with KEY in the DBD's EXIT=, or name fields of its data "
                             "with KEY IS in a script.",
               "the change to %s at position %s does not carry the fields of its Kafka key",
               r->description->segment->name, position_text(&position).text);
    return FORMAT_STOPPED;
}

static bool keeps_usual_key(const struct datastore *target, const struct record *r)
{
    return !target->is_keyed || !r->has_given_key;
}

/* Ends the message whose value was just written, if it has one, with its keys. */
static enum format_result add_keyed(struct formatter *f, const struct record *r,
                                    enum section section, uint16_t flags, struct output *out,
                                    struct error *err)
{
    const struct datastore *const target = f->format->target;
    const struct keys *const keys = &f->format->keys[r->description->index];
    const struct key_plan *const own =
        target->kafka.keying == KEYING_ROOT_KEY ? keys->root : keys->own;
    const size_t start = out->keys.size;
    uint16_t root_key_bytes = 0;

    if (UNLIKELY(keys->refusal != NULL) && keeps_usual_key(target, r)) {
        *err = *keys->refusal;
        return FORMAT_STOPPED;
    }
    if (target->kafka.keying == KEYING_DEFAULT && keys->root != own && !key_is_empty(keys->root) &&
        key_add(&f->key_writer, keys->root, r, section, &out->keys)) {
        root_key_bytes = (uint16_t)MIN(out->keys.size - start, (size_t)UINT16_MAX);
        out->keys.size = start + root_key_bytes;
    }
    if (!key_is_empty(own) && key_add(&f->key_writer, own, r, section, &out->keys))
        flags |= MESSAGE_KEYED;
    else if (!key_is_empty(own) && keeps_usual_key(target, r) && !target->holds_rejects)
        return refuse_keyless(r, own, err);

    struct message *const m = format_end_message(r, out);
    m->flags = flags;
    m->root_key_bytes = root_key_bytes;
    return FORMAT_WRITTEN;
}

static enum format_result add_change(struct formatter *f, const struct record *r,
                                     enum section section, struct output *out, struct error *err)
{
    f->format->write(f, r, &out->values, err);
    return f->verdict.result == FORMAT_WRITTEN ? add_keyed(f, r, section, 0, out, err)
                                               : f->verdict.result;
}

/* Debezium sends the delete and then a tombstone; Avro, the tombstone alone. */
static enum format_result add_removal(struct formatter *f, const struct record *r,
                                      struct output *out, struct error *err)
{
    const enum format_result result = f->format->target->format == FORMAT_DEBEZIUM
                                          ? add_change(f, r, SECTION_BEFORE, out, err)
                                          : FORMAT_WRITTEN;

    return result == FORMAT_WRITTEN ? add_keyed(f, r, SECTION_BEFORE, MESSAGE_TOMBSTONE, out, err)
                                    : result;
}

/* IMS never lets an update change a sequence field, but it may change those of KEY IS. */
static bool changes_key(struct formatter *f, const struct record *r, struct buffer *scratch)
{
    const struct datastore *const target = f->format->target;
    const struct key_plan *const own = f->format->keys[r->description->index].own;
    const size_t start = scratch->size;
    bool differs = false;

    if (r->change->operation != OPERATION_UPDATE || !own->is_named || !keeps_usual_key(target, r) ||
        !key_add(&f->key_writer, own, r, SECTION_BEFORE, scratch))
        return false;

    const size_t middle = scratch->size;
    if (key_add(&f->key_writer, own, r, SECTION_AFTER, scratch))
        differs = !span_equal(span_slice(buffer_span(scratch), start, middle - start),
                              span_from(buffer_span(scratch), middle));
    scratch->size = start;
    return differs;
}

/* A compacted topic refuses a message with no key; but Debezium's consumers expect none. */
static COLD enum format_result add_truncation(struct formatter *f, const struct record *r,
                                              struct output *out, struct error *err)
{
    const bool is_keyed = f->format->target->format != FORMAT_DEBEZIUM;

    f->format->write(f, r, &out->values, err);
    if (is_keyed)
        buffer_printf(&out->keys, "{\"truncate\":\"%s.%s\"}", r->description->dbd->name,
                      r->description->segment->name);
    format_end_message(r, out)->flags = MESSAGE_EVERYWHERE | (is_keyed ? MESSAGE_KEYED : 0);
    return FORMAT_WRITTEN;
}

static enum format_result add_messages(struct formatter *f, const struct record *r,
                                       struct output *out, struct error *err)
{
    const struct datastore *const target = f->format->target;
    const bool has_tombstones = target->tombstones && !target->holds_rejects;

    if (UNLIKELY(r->change->flags & CHANGE_TRUNCATE))
        return add_truncation(f, r, out, err);
    if (has_tombstones && r->change->operation == OPERATION_DELETE)
        return add_removal(f, r, out, err);
    if (!has_tombstones || !changes_key(f, r, &out->keys))
        return add_change(f, r, SECTION_AFTER, out, err);

    f->half = HALF_DELETE;
    enum format_result result = add_removal(f, r, out, err);
    f->half = HALF_INSERT;
    f->verdict.listed.count = 0;
    if (result == FORMAT_WRITTEN)
        result = add_change(f, r, SECTION_AFTER, out, err);
    f->half = HALF_NONE;
    return result;
}

enum format_result formatter_write_keyed(struct formatter *f, struct record *r, struct output *out,
                                         uint64_t *invalid_count, struct error *err)
{
    const size_t first = out->messages.count;

    verdict_begin(&f->verdict);

    const enum format_result result = add_messages(f, r, out, err);
    if (result == FORMAT_WRITTEN)
        *invalid_count += f->verdict.invalid_count;
    else
        output_cut(out, first);
    return result;
}
