#include "server/print.h"

#include "base/file.h"

bool print_text(struct buffer *text, struct error *err)
{
    struct file out;
    const bool ok = file_open(&out, "-", FILE_OVERWRITE, err) &&
                    file_write(&out, IO_CURRENT, buffer_span(text), err);

    file_close(&out);
    text->size = 0;
    return ok;
}
