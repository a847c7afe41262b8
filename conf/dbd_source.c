/* Which statements and keywords a DBD may hold, and the plain kinds of value in them. */
#include "base/suggest.h"
#include "conf/dbd_parser.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@#$"

static const struct macro {
    const char *operation;
    const char *keywords; /* NULL if none of them matters. */
} macros[] = {
    {"DBD", "NAME ACCESS EXIT VERSION ENCODING DBVER RMNAME PASSWD DATXEXIT REMARKS PSNAME FPINDEX "
            "HALDB"},
    {"SEGM", "NAME EXTERNALNAME PARENT BYTES RULES SOURCE COMPRTN EXIT ENCODING POINTER PTR FREQ "
             "TYPE SSPTR DSGROUP REMARKS"},
    {"FIELD", "NAME EXTERNALNAME START RELSTART STARTAFTER BYTES MAXBYTES TYPE DATATYPE PARENT "
              "REDEFINES MINOCCURS MAXOCCURS DEPENDSON CASENAME REMARKS"},
    {"DFSMARSH", "INTERNALTYPECONVERTER USERTYPECONVERTER PATTERN ENCODING ISSIGNED PROPERTIES URL "
                 "OVERFLOW REMARKS"},
    {"DFSMAP", "NAME DEPENDINGON REMARKS"},
    {"DFSCASE", "NAME MAPNAME CASEID CASEIDTYPE REMARKS"},
    {"DATASET", NULL},
    {"AREA", NULL},
    {"LCHILD", NULL},
    {"XDFLD", NULL},
};

static const char listing_controls[] = "TITLE PRINT EJECT SPACE CEJECT PUSH POP";
static const char endings[] = "DBDGEN FINISH END";
static const char psb_macros[] = "PCB SENSEG SENFLD PSBGEN";
static const char macro_language[] = "COPY MACRO MEND MEXIT MNOTE AIF AGO ANOP ACTR SETA SETB SETC "
                                     "GBLA GBLB GBLC LCLA LCLB LCLC ICTL EQU";

/* Takes the first of some words that are separated by blanks. */
static struct span take_word(const char **words)
{
    const struct span word = span_of(*words, strcspn(*words, " "));

    *words += word.size + ((*words)[word.size] == ' ');
    return word;
}

static bool is_among(const char *word, const char *words)
{
    while (*words != '\0')
        if (span_equal(take_word(&words), span_of_text(word)))
            return true;
    return false;
}

static const char *nearest_among(struct dbd_parser *p, const char *word, const char *words)
{
    struct nearest nearest = {.word = word};

    while (*words != '\0')
        nearest_offer(&nearest, arena_copy(&p->scratch, take_word(&words)));
    return nearest.best;
}

static const struct macro *find_macro(const char *operation)
{
    for (size_t i = 0; i < COUNT_OF(macros); i++)
        if (strcmp(macros[i].operation, operation) == 0)
            return &macros[i];
    return NULL;
}

static void warn_of_keyword(struct dbd_parser *p, const struct macro *macro,
                            const struct operand *o)
{
    const char *const meant = p->quiet ? NULL : nearest_among(p, o->keyword, macro->keywords);

    if (meant != NULL)
        dbd_warn(p, o->where, "ignoring the unknown keyword %.40s of %s; did you mean %s?",
                 o->keyword, macro->operation, meant);
    else
        dbd_warn(p, o->where, "ignoring the unknown keyword %.40s of %s", o->keyword,
                 macro->operation);
}

static bool check_keywords(struct dbd_parser *p, const struct macro *macro,
                           const struct statement *s)
{
    for (const struct operand *o = s->operands; o != NULL; o = o->next) {
        if (o->keyword == NULL) {
            if (o->text[0] != '\0' || o->first_item != NULL)
                return dbd_refuse(p, o->where,
                                  "Write KEYWORD=value, with no blanks around the equals sign and "
                                  "several values in parentheses.",
                                  "an operand of %s has no keyword", s->operation);
        } else if (!is_among(o->keyword, macro->keywords)) {
            warn_of_keyword(p, macro, o);
        } else {
            for (const struct operand *later = o->next; later != NULL; later = later->next)
                if (later->keyword != NULL && strcmp(later->keyword, o->keyword) == 0)
                    return dbd_refuse(p, later->where, "Keep one of them.", "%s is given twice",
                                      o->keyword);
        }
    }
    return true;
}

static bool refuse_statement(struct dbd_parser *p, const struct assembler *a,
                             const struct statement *s)
{
    struct nearest nearest = {.word = s->operation};

    if (is_among(s->operation, psb_macros))
        return dbd_refuse(p, s->where,
                          "Give the source of each DBD that its PCB statements name in DBDNAME.",
                          "this is a PSB, not a DBD: it has a %s statement", s->operation);
    if (is_among(s->operation, macro_language))
        return dbd_refuse(p, s->where,
                          "Give Weir the source with members, macros and symbols expanded.",
                          "the assembler's %s statement is not supported", s->operation);
    if (strpbrk(s->operation, "=,()") != NULL)
        return dbd_refuse(p, s->where, assembler_continuation_hint(a),
                          "this line holds operands, but the line before it is not continued");
    for (size_t i = 0; i < COUNT_OF(macros); i++)
        nearest_offer(&nearest, macros[i].operation);
    error_fill(p->err, ERROR_INPUT, s->where, "A comment needs an asterisk in column 1.",
               "unknown statement %.40s", s->operation);
    suggest_nearest(p->err, &nearest);
    return false;
}

/* Before the DBD statement: a heading, or the JCL that runs DBDGEN. */
static bool is_preamble(const struct statement *s)
{
    return s->is_prose ||
           (find_macro(s->operation) == NULL && !is_among(s->operation, psb_macros) &&
            !is_among(s->operation, macro_language));
}

/* NULL, with the error set, if the source does not start as a DBD does. */
static struct statement *find_dbd(struct dbd_parser *p, struct assembler *a, const char *path)
{
    struct where first_skipped = NOWHERE;
    struct statement *s;

    while ((s = assembler_next(a)) != NULL && is_preamble(s))
        if (first_skipped.line == 0 && !is_among(s->operation, listing_controls))
            first_skipped = s->where;
    if (s != NULL && statement_is(s, "DBD")) {
        if (first_skipped.line != 0)
            dbd_warn(p, first_skipped, "ignoring the text before the DBD statement");
        return s;
    }
    if (s != NULL && find_macro(s->operation) == NULL)
        refuse_statement(p, a, s);
    else
        error_fill(p->err, ERROR_INPUT, s != NULL ? s->where : where_line(path, 1, 1),
                   "Name the source that DBDGEN assembles, which starts with DBD NAME=.",
                   "the source does not start with a DBD statement");
    return NULL;
}

static bool refuse_second_dbd(struct dbd_parser *p, const struct statement *s)
{
    return dbd_refuse(p, s->where, "Put each DBD in a file of its own.",
                      "the source has a second DBD statement");
}

/* The assembler reads nothing after END, but a definition there was surely meant to count. */
static bool check_rest(struct dbd_parser *p, struct assembler *a)
{
    for (const struct statement *s; (s = assembler_next(a)) != NULL;) {
        if (s->is_prose || find_macro(s->operation) == NULL)
            continue;
        if (statement_is(s, "DBD"))
            return refuse_second_dbd(p, s);
        return dbd_refuse(p, s->where, "Move it before DBDGEN.",
                          "%s comes after the end of the DBD", s->operation);
    }
    return true;
}

static bool read_all(struct dbd_parser *p, struct assembler *a, struct statement *s,
                     statement_list *statements)
{
    struct where last = s->where;

    for (; s != NULL; s = assembler_next(a)) {
        const struct macro *const macro = find_macro(s->operation);

        last = s->where;
        if (is_among(s->operation, listing_controls))
            continue;
        if (is_among(s->operation, endings))
            return check_rest(p, a);
        if (macro == NULL)
            return refuse_statement(p, a, s);
        if (statements->count > 0 && statement_is(s, "DBD"))
            return refuse_second_dbd(p, s);
        if (!assembler_operands(a, s, p->err) ||
            (macro->keywords != NULL && !check_keywords(p, macro, s)))
            return false;
        *LIST_ADD(statements) = s;
    }
    return dbd_refuse(p, last,
                      "Check that the whole member was copied: it ends with DBDGEN and END.",
                      "the source ends without DBDGEN");
}

bool dbd_read_statements(struct dbd_parser *p, const struct source *source,
                         statement_list *statements)
{
    struct assembler *const a = assembler_open(source, &p->scratch, p->quiet);
    struct statement *const first = find_dbd(p, a, source->path);
    const bool ok = first != NULL && read_all(p, a, first, statements);

    assembler_close(a);
    return ok;
}

const struct operand *dbd_require(struct dbd_parser *p, const struct statement *s,
                                  const char *keyword)
{
    const struct operand *const o = statement_get(s, keyword);

    if (o == NULL)
        error_fill(p->err, ERROR_INPUT, s->where,
                   "Add it. If it is there, look for a blank before it, which ends the operands, "
                   "or a missing mark in column 72.",
                   "%s has no %s", s->operation, keyword);
    return o;
}

bool dbd_read_name(struct dbd_parser *p, const struct operand *o, const char **name)
{
    const struct operand *const word = operand_word(o);
    const size_t length = strlen(word->text);

    if (length == 0 || length > IMS_NAME_BYTES || strspn(word->text, NAME_CHARACTERS) != length)
        return dbd_refuse(p, word->where, "A name has 1 to 8 of A-Z, 0-9, @, # and $.",
                          "invalid name '%.40s'", word->text);
    *name = dbd_keep(p, word->text);
    return true;
}

bool dbd_read_number(struct dbd_parser *p, const struct operand *o, const char *what, uint32_t min,
                     uint32_t max, uint32_t *number)
{
    const struct operand *const word = operand_word(o);
    uint64_t value;

    if (!text_to_number(span_of_text(word->text), 10, &value) || value < min || value > max) {
        error_fill(p->err, ERROR_INPUT, word->where, "", "invalid %s '%.40s'", what, word->text);
        error_hint(p->err, "Give a whole number from %u to %u.", min, max);
        return false;
    }
    *number = (uint32_t)value;
    return true;
}

bool dbd_check_choice(struct dbd_parser *p, const struct operand *o, const char *what,
                      const char *choices)
{
    if (o == NULL || is_among(operand_word(o)->text, choices))
        return true;
    o = operand_word(o);
    error_fill(p->err, ERROR_INPUT, o->where, "", "unknown %s '%.40s'", what, o->text);
    if (!suggest_among(p->err, o->text, choices))
        error_hint(p->err, "Use one of: %s.", choices);
    return false;
}
