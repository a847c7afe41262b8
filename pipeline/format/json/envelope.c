#include "pipeline/format/json/envelope.h"

#include "conf/layout_builder.h"

static void add_constant(struct buffer *b, const char *text)
{
    if (text != NULL)
        json_add_string(b, span_of_text(text));
    else
        buffer_add_text(b, "null");
    buffer_add_byte(b, ',');
}

struct envelope json_envelope_compile(struct arena *arena, const struct output_options *options,
                                      const struct description *d, enum operation operation,
                                      bool is_row)
{
    struct envelope_piece *const pieces =
        ARENA_ARRAY(arena, struct envelope_piece, options->tag_count + 1);
    struct envelope e = {.pieces = pieces, .room_bytes = JSON_SLACK_BYTES};
    struct buffer text = {0};

    buffer_add_byte(&text, '{');
    for (size_t i = 0; i < options->tag_count; i++) {
        const enum tag tag = options->tags[i].tag;
        const char *const quote = tag == TAG_SEQ ? "" : "\"";
        const char *constant;

        json_add_name(&text,
                      span_of_text(options->avro_names ? layout_label(arena, options->tags[i].name)
                                                       : options->tags[i].name));
        if (tag_is_constant(tag, options, d, operation, is_row, &constant)) {
            add_constant(&text, constant);
            continue;
        }
        buffer_add_text(&text, quote);
        pieces[e.piece_count++] =
            (struct envelope_piece){envelope_take_literal(arena, &text, &e), tag};
        buffer_printf(&text, "%s,", quote);
    }
    if (options->namespace_name != NULL) {
        json_add_name(&text, span_of_text("namespace"));
        add_constant(&text, options->namespace_name);
    }
    pieces[e.piece_count].tag = TAG_DATABASE;
    e.ending = envelope_take_literal(arena, &text, &e);
    buffer_free(&text);
    return e;
}
