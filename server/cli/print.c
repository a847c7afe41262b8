#include "server/cli/print.h"

#include "base/file.h"

#include <unicode/utf8.h>

bool print_text(struct buffer *text, struct error *err)
{
    struct file out;
    const bool ok = file_open(&out, "-", FILE_OVERWRITE, err) &&
                    file_write(&out, IO_CURRENT, buffer_span(text), err);

    file_close(&out);
    text->size = 0;
    return ok;
}

json_t *print_json_string(const char *text)
{
    if (text == NULL)
        return NULL;

    struct buffer clean = {0};
    buffer_add_text(&clean, text);
    for (int32_t next = 0; (size_t)next < clean.size;) {
        const int32_t start = next;
        UChar32 c;

        U8_NEXT(clean.data, next, (int32_t)clean.size, c);
        if (c < 0)
            memset(clean.data + start, '?', (size_t)(next - start));
    }

    json_t *const string = json_string(buffer_text(&clean));
    buffer_free(&clean);
    return string;
}

static int add_json_text(const char *text, size_t size, void *to)
{
    buffer_add(to, span_of(text, size));
    return 0;
}

void print_add_json(struct buffer *to, const json_t *value, size_t flags)
{
    json_dump_callback(value, add_json_text, to, flags);
    buffer_add_byte(to, '\n');
}
