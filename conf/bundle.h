/* bundle.h - the text files that one engine is described by, and all that is parsed from them.
 *
 * Every script, DBD, copybook and included member is read through a bundle, which remembers it.
 * So a server can store the bundle, and later parse the very same text whatever became of the
 * files.
 *
 * Ownership: texts and descriptions live in the bundle's arena, and go when it does.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/map.h"

#define SOURCE_BYTES_MAX (16 * MIB)

struct bundle_file {
    const char *path;
    struct span bytes;
};

/* Zero is an empty bundle that reads from disk. */
struct bundle {
    struct arena arena;
    LIST(struct bundle_file *) files; /* In the order first read. */
    struct map by_path;
    bool sealed;           /* Only the files already in it exist. */
    bool quiet;            /* Warnings were given when it was first parsed. */
    uint16_t source_ccsid; /* --source-ccsid: of the files that are in EBCDIC, or 0. */
};

struct source_line {
    const char *text; /* Ends in a NUL, without its line end. Tabs are kept. */
    size_t size;
};

/* A text, the same however it was saved: no BOM, no CR, no final Ctrl-Z, not EBCDIC. Bytes that
 * are not UTF-8 are kept, and count as a character each. */
struct source {
    const char *path;
    uint32_t first_line; /* The number of lines[0]: not 1 for text inside another file. */
    const struct source_line *lines;
    size_t line_count;
};

void bundle_add(struct bundle *b, const char *path, struct span bytes);
bool bundle_has(const struct bundle *b, const char *path);
/* The bytes as they are, for a file that is not text. */
MUST_USE bool bundle_bytes(struct bundle *b, const char *path, struct span *bytes,
                           struct error *err);
MUST_USE bool bundle_source(struct bundle *b, const char *path, struct source *source,
                            struct error *err);
/* Splits text that was found inside the file `path`. */
struct source bundle_inline(struct bundle *b, const char *path, uint32_t first_line,
                            struct span text);
void bundle_free(struct bundle *b);

/* The offset of a column, counted in characters from 1; the line's size if it is shorter. */
size_t source_column_offset(const struct source_line *line, size_t column);
