#include "server/cli/print.h"

#include "base/file.h"

#include <unicode/utf8.h>
#include <unistd.h>

#define CLEAR_SCREEN "\033[H\033[2J"

static bool write_out(struct span bytes, struct error *err)
{
    struct file out;
    const bool ok =
        file_open(&out, "-", FILE_OVERWRITE, err) && file_write(&out, IO_CURRENT, bytes, err);

    file_close(&out);
    return ok;
}

bool print_text(struct buffer *text, struct error *err)
{
    for (size_t i = 0; i < text->size; i++)
        if (text->data[i] < ' ' && text->data[i] != '\n')
            text->data[i] = '?';

    const bool ok = write_out(buffer_span(text), err);
    buffer_free(text);
    return ok;
}

bool print_new_screen(struct error *err)
{
    return write_out(span_of_text(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "\n"), err);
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
    if (json_dump_callback(value, add_json_text, to, flags) != 0)
        memory_exhausted();
}

void print_add_json_line(struct buffer *to, const json_t *value, size_t flags)
{
    print_add_json(to, value, flags);
    buffer_add_byte(to, '\n');
}
