/* kernel.h - what JSON asks of an instruction set. */
#pragma once

#include "pipeline/format/json/image.h"
#include "pipeline/format/message/encoding.h"

/* NULL if the line can have none. */
typedef const struct sheet *sheet_compiler(struct arena *arena, const struct line *line);

struct json_kernel {
    const void *(*compile)(struct arena *arena, const struct json_plan *p); /* Or NULL. */
    slot_writer *put_slots;
    value_writer *write_record; /* Its copy of json_write_record(). */
    /* Both or neither: a quicker way to a whole line of a file, in UTF-8. */
    sheet_compiler *compile_sheet;
    message_writer *write_by_sheet;
};
