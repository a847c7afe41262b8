#include "conf/mixup.h"

#include "base/text.h"

static enum text_kind kind_of_line(const char *line)
{
    const char *const words = line + strspn(line, " \t");
    const size_t digits = strspn(words, "0123456789");

    if (text_starts_with(line, "# A Weir capture agent"))
        return TEXT_CAB;
    if (text_starts_with(words, "DATASTORE ") || text_starts_with(words, "DESCRIPTION "))
        return TEXT_SCRIPT;
    if (text_starts_with(words, "DBDGEN") && strchr(" \t", words[strlen("DBDGEN")]) != NULL)
        return TEXT_DBD;
    return digits > 0 && strstr(words, " PIC ") != NULL ? TEXT_COPYBOOK : TEXT_UNKNOWN;
}

/* A cab holds the others, and a script may hold DBDs and copybooks: the outermost counts. */
enum text_kind mixup_kind(const struct source *source)
{
    enum text_kind kind = TEXT_UNKNOWN;

    for (size_t i = 0; i < source->line_count; i++) {
        const enum text_kind seen = kind_of_line(source->lines[i].text);

        kind = seen > kind ? seen : kind;
    }
    return kind;
}

void mixup_explain(const struct source *source, enum text_kind wanted, struct error *err)
{
    static const char *const hints[] = {
        [TEXT_COPYBOOK] = "It looks like a COBOL copybook, which goes with --copybook.",
        [TEXT_DBD] = "It looks like a DBD, which goes with --dbd.",
        [TEXT_SCRIPT] = "It looks like an engine script, which goes with --script.",
        [TEXT_CAB] = "It looks like a cab, which is for weir run and weir display.",
    };
    const enum text_kind kind = mixup_kind(source);

    if (kind != TEXT_UNKNOWN && kind != wanted)
        error_hint(err, "%s", hints[kind]);
}
