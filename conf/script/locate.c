/* locate.c - finds the files that a script names.
 *
 * Only the bundle is asked what exists, so a sealed one gives the same answers from any folder.
 */
#include "conf/script/lexer.h"

#include "base/file.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* Beside the file that names it, else beside the main script, else from the working folder. */
static const char *find(struct lexer *l, const char *named_in, const char *path)
{
    const char *const neighbours[] = {named_in, l->files[0].source.path, ""};
    const char *found = NULL;

    for (size_t i = 0; i < COUNT_OF(neighbours) && found == NULL; i++) {
        char *const folder = path_folder(neighbours[i]);
        char *const joined = path_join(folder, path);

        if (bundle_has(l->bundle, joined))
            found = arena_copy(&l->bundle->arena, span_of_text(joined));
        free(joined);
        free(folder);
    }
    return found;
}

/* A library's members get extensions, and often lower case, on their way to Linux. */
static const char *find_member(struct lexer *l, const char *named_in, const char *library,
                               struct span member)
{
    static const char *const extensions[] = {"", ".cpy", ".cob", ".cbl", ".dbd", ".sqd", ".txt"};
    const char *found = NULL;

    for (size_t i = 0; i < 2 * COUNT_OF(extensions) && found == NULL; i++) {
        char *const path =
            memory_printf("%s/%.*s%s", library, SPAN_ARGS(member), extensions[i / 2]);

        for (char *c = path + strlen(library); i % 2 == 1 && *c != '\0'; c++)
            *c = (char)tolower((unsigned char)*c);
        found = find(l, named_in, path);
        free(path);
    }
    return found;
}

/* A DD name is the file or folder that the parameter of that name gives, else the one so named. */
static const char *find_dd(struct lexer *l, struct token location)
{
    const char *const text = location.text + strlen("DD:");
    const struct span name = span_of(text, strcspn(text, "("));
    const char *const given = lexer_parameter(l, name);
    const char *const path = given != NULL ? given : arena_copy(&l->bundle->arena, name);
    const char *const member = text + name.size + 1;
    const char *const found =
        text[name.size] == '(' && text_ends_with(text, ")")
            ? find_member(l, location.where.file, path, span_of(member, strlen(member) - 1))
            : find(l, location.where.file, path);

    if (found == NULL) {
        lexer_fail(l, location.where, "", "found no file for %s", location.text);
        error_hint(l->err, "Give its file, or the folder of its members, as %.*s=PATH.",
                   SPAN_ARGS(name));
    }
    return found;
}

bool lexer_load(struct lexer *l, struct token location, struct source *source)
{
    const bool is_dd = strncasecmp(location.text, "DD:", strlen("DD:")) == 0;
    const char *path = is_dd ? find_dd(l, location) : find(l, location.where.file, location.text);

    if (path == NULL && !is_dd && !l->bundle->sealed && path_kind(location.text) != PATH_MISSING)
        path = location.text; /* A pipe is read; a folder gets its own message. */
    if (path == NULL)
        lexer_fail(l, location.where,
                   "A relative path is tried beside the script, then from the working folder.",
                   "found no file %s", location.text);
    return !l->failed && lexer_check(l, bundle_source(l->bundle, path, source, l->err));
}
