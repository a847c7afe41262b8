#include "conf/copybook/copy.h"

#include "base/file.h"
#include "base/place.h"
#include "base/text.h"
#include "conf/copybook/replacing.h"
#include "conf/copybook/words.h"

#include <ctype.h>
#include <stdlib.h>

#define MEMBER_NAME_BYTES_MAX 255

struct expander {
    struct bundle *bundle;
    struct arena *scratch;
    struct error *err;
    struct text_budget budget;
    const char *open_paths[COPY_DEPTH_MAX + 1]; /* The copybook, then each member in the last. */
    size_t depth;
    size_t statement_count;
};

struct copy_statement {
    struct where where;
    const char *member;
    const char *library; /* Or NULL. */
    replacement_list pairs;
};

static bool expand(struct expander *x, const struct source *source, bool in_entry, token_list *to);

static struct token_run run_of(const token_list *tokens)
{
    return (struct token_run){tokens->items, tokens->count};
}

/* COPY and REPLACE are statements only as whole words, unlike in :TAG:COPY. */
static bool accept_statement(struct token_cursor *c, const char *verb)
{
    const bool touches_next = c->next + 1 < c->count && c->tokens[c->next + 1].touches &&
                              c->tokens[c->next + 1].kind == TOKEN_WORD;

    return !tokens_peek(c)->touches && !touches_next && tokens_accept(c, verb);
}

static bool parse_file_name(struct expander *x, struct token_cursor *c, const char **name)
{
    const struct token *const t = tokens_peek(c);
    const bool is_quoted = t->kind == TOKEN_LITERAL && t->text.size > 2;

    if ((t->kind != TOKEN_WORD && !is_quoted) || t->text.size > MEMBER_NAME_BYTES_MAX)
        return tokens_expected(c, "the name of a member", "Write COPY NAME.");
    *name = arena_copy(x->scratch, is_quoted ? span_slice(t->text, 1, t->text.size - 2) : t->text);
    tokens_take(c);
    return true;
}

static bool parse_copy(struct expander *x, struct token_cursor *c, struct copy_statement *s)
{
    s->where = token_where(tokens_peek(c));
    if (!parse_file_name(x, c, &s->member) ||
        (tokens_accept(c, "OF IN") && !parse_file_name(x, c, &s->library)))
        return false;
    tokens_accept(c, "SUPPRESS");
    if (tokens_accept(c, "REPLACING") && !replacing_parse(c, &s->pairs))
        return false;
    return tokens_accept_kind(c, TOKEN_PERIOD) ||
           tokens_expected(c, "the period that ends COPY",
                           "Write COPY NAME. or COPY NAME REPLACING ==OLD== BY ==NEW==.");
}

static int as_written(int letter)
{
    return letter;
}

/* Members lose their letter case and gain an extension on their way from the host. */
static const char *find_in(struct expander *x, const char *folder, const char *member)
{
    static const char *const extensions[] = {"",     ".cpy", ".CPY", ".cbl",
                                             ".CBL", ".cob", ".COB", ".copy"};
    static int (*const spellings[])(int) = {as_written, toupper, tolower};
    const char *found = NULL;

    for (size_t i = 0; i < COUNT_OF(spellings) * COUNT_OF(extensions) && found == NULL; i++) {
        char *const name = memory_printf("%s%s", member, extensions[i % COUNT_OF(extensions)]);

        for (size_t j = 0; member[j] != '\0'; j++)
            name[j] = (char)spellings[i / COUNT_OF(extensions)]((uint8_t)name[j]);

        char *const path = path_join(folder, name);
        if (bundle_has(x->bundle, path))
            found = arena_copy(x->scratch, span_of_text(path));
        free(path);
        free(name);
    }
    return found;
}

static const char *find_member(struct expander *x, const struct copy_statement *s)
{
    char *const folder = path_folder(s->where.file);
    char *const library = s->library != NULL ? path_join(folder, s->library) : NULL;
    const char *path = library != NULL ? find_in(x, library, s->member) : NULL;

    if (path == NULL)
        path = find_in(x, folder, s->member);
    if (path == NULL) {
        const struct shown_place shown = place_of_path(folder);

        error_fill(x->err, ERROR_INPUT, s->where, "", "the member %s is not found", s->member);
        error_hint(x->err, "Put it in the folder %.*s%s, as %s or %s.cpy.", SHOWN_ARGS(shown),
                   s->member, s->member);
    }
    free(library);
    free(folder);
    return path;
}

static bool check_nesting(struct expander *x, const struct copy_statement *s, const char *path)
{
    for (size_t i = 0; i < x->depth; i++)
        if (strcmp(x->open_paths[i], path) == 0)
            return error_set(x->err, ERROR_INPUT, s->where, "Remove this COPY.",
                             "the member %s copies itself", s->member);
    if (x->depth > COPY_DEPTH_MAX)
        return error_set(x->err, ERROR_INPUT, s->where, "Merge some of the members.",
                         "COPY is nested deeper than the limit of %d", COPY_DEPTH_MAX);
    return ++x->statement_count <= COPY_STATEMENTS_MAX ||
           error_set(x->err, ERROR_INPUT, s->where, "Merge some of the members.",
                     "the copybook has more than the limit of %s",
                     text_count(COPY_STATEMENTS_MAX, "COPY statement").text);
}

static bool copy_member(struct expander *x, const struct copy_statement *s, token_list *to)
{
    const char *const path = find_member(x, s);
    const bool in_entry = to->count > 0 && to->items[to->count - 1].kind != TOKEN_PERIOD;
    token_list member = {0};
    struct source source;
    struct span bytes;
    const bool ok = path != NULL && check_nesting(x, s, path) &&
                    bundle_bytes(x->bundle, path, &bytes, x->err) &&
                    budget_spend(&x->budget, bytes.size, s->where, x->err) &&
                    bundle_source(x->bundle, path, &source, x->err) &&
                    expand(x, &source, in_entry, &member) &&
                    replacing_apply(&s->pairs, run_of(&member), &x->budget, to, x->err);

    free(member.items);
    return ok;
}

static bool obey_copies(struct expander *x, const token_list *tokens, token_list *to)
{
    struct token_cursor c = tokens_cursor(tokens, x->err);
    bool ok = true;

    while (ok && tokens_peek(&c)->kind != TOKEN_END) {
        struct copy_statement statement = {0};

        if (accept_statement(&c, "COPY"))
            ok = parse_copy(x, &c, &statement) && copy_member(x, &statement, to);
        else
            *LIST_ADD(to) = *tokens_take(&c);
        free(statement.pairs.items);
    }
    return ok;
}

static bool expand(struct expander *x, const struct source *source, bool in_entry, token_list *to)
{
    code_line_list lines = {0};
    token_list tokens = {0};

    x->open_paths[x->depth++] = source->path;
    const bool ok = lines_read(source, in_entry, x->bundle->quiet, x->scratch, &lines, x->err) &&
                    tokens_read(&lines, &tokens, x->err) && obey_copies(x, &tokens, to);
    x->depth--;
    free(tokens.items);
    free(lines.items);
    return ok;
}

/* Each REPLACE holds until the next, across members. */
static bool obey_replaces(struct expander *x, const token_list *tokens, token_list *to)
{
    struct token_cursor c = tokens_cursor(tokens, x->err);
    replacement_list pairs = {0};
    bool ok = true;

    while (ok && tokens_peek(&c)->kind != TOKEN_END) {
        struct token_run text = {tokens_peek(&c), 0};
        bool is_last = false;

        while (!is_last && !accept_statement(&c, "REPLACE")) {
            is_last = tokens_take(&c)->kind == TOKEN_END;
            text.count += !is_last;
        }
        ok = replacing_apply(&pairs, text, &x->budget, to, x->err);
        pairs.count = 0;
        if (ok && !is_last)
            ok = (tokens_accept(&c, "OFF") || replacing_parse(&c, &pairs)) &&
                 (tokens_accept_kind(&c, TOKEN_PERIOD) ||
                  tokens_expected(&c, "the period that ends REPLACE", "Write REPLACE OFF."));
    }
    free(pairs.items);
    return ok;
}

bool copy_expand(struct bundle *bundle, const struct source *source, struct arena *scratch,
                 token_list *words, struct error *err)
{
    struct expander x = {bundle, scratch, err, .budget = {SOURCE_BYTES_MAX}};
    token_list copied = {0};
    const bool ok = expand(&x, source, false, &copied) && obey_replaces(&x, &copied, words);

    free(copied.items);
    tokens_join(words, scratch);
    return ok;
}
