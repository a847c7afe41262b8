#include "server/tools/simulate_words.h"

#include "base/codepage.h"

#include <ctype.h>

#define SHORT_TEXT_BYTES 4
#define CODE_TEXT_BYTES 12

#define LONG_TEXTS                                                                                 \
    "Card payment %%%%|Monthly fee|Salary, period %%|Rent for unit %%%|Transfer to savings|"       \
    "Invoice %%%%%%|Refund of order **%%%%%|Standing order|Cash withdrawal, branch %%%|"           \
    "Interest paid|Direct debit ***-%%%%|Reviewed by ** and found to be in good order|"            \
    "Customer called about the statement and asked for a copy by post, reference *%%%%%%%"
#define LONG_ACCENTED                                                                                                  \
    "Gebühr für März|Dépôt à terme|Pensión año %%|Överföring %%%%|Přeplatek|Перевод|Πληρωμή|" \
    "振込 %%%%|手数料|转账|송금"

enum { SHORT_TEXT, CODE_TEXT, LONG_TEXT, FIRST_NAMED_STYLE };

/* The first style with a word of the field's name wins. */
static const struct style {
    const char *names;
    enum look look;
    const char *plain;
    const char *accented;
} styles[] = {
    [SHORT_TEXT] = {"", LOOK_PLAIN, "****|*%%%|%%%%|**", ""},
    [CODE_TEXT] = {"", LOOK_PLAIN, "**%%%%%%%%%%|******|%%%%%%|***-%%%%", LONG_ACCENTED},
    [LONG_TEXT] = {"", LOOK_PLAIN, LONG_TEXTS, LONG_ACCENTED},
    {"DATE|DT|DOB|TS|TIMESTAMP", LOOK_DATE, "%%%%", ""},
    {"TIME|TM", LOOK_TIME, "%%%%", ""},
    {"COUNT|CNT|QTY|QUANTITY|AGE", LOOK_COUNT, "%|%%", ""},
    {"STATUS|FLAG|IND", LOOK_WORDS, "A|A|A|A|C|P|S", ""},
    {"KIND", LOOK_WORDS, "P|P|P|B", ""},
    {"TYPE", LOOK_WORDS, "CHK|SAV|STD|LON|PRM", ""},
    {"CHANNEL|SOURCE", LOOK_WORDS, "ATM|POS|WEB|APP|BRN", ""},
    {"CURRENCY|CCY", LOOK_WORDS, "USD|USD|EUR|EUR|GBP|CHF|JPY", ""},
    {"COUNTRY", LOOK_WORDS, "US|US|CA|GB|DE|FR|ES|BR", ""},
    {"STATE", LOOK_WORDS, "CA|NY|TX|WA|IL|OH|GA|DE|OR|MA", ""},
    {"ZIP|POSTCODE|ZIPCODE|POSTAL", LOOK_IDENTIFIER, "%%%%%", ""},
    {"PHONE|TEL|FAX|MOBILE", LOOK_IDENTIFIER, "2%%-555-01%%|4%%-555-01%%|7%%-555-01%%", ""},
    {"EMAIL", LOOK_WORDS, "ada%%@example.com|j.okafor%@example.org|info%%%@example.net", ""},
    {"CITY|TOWN", LOOK_WORDS,
     "Springfield|Riverton|Portland|Leeds|Lyon|Toronto|Austin|Salem|Dover|San Antonio|Hamburg|"
     "Wilmington|Fairview|Madison",
     "Zürich|São Paulo|Malmö|Besançon|Köln|Málaga|Łódź|Москва|Αθήνα|東京|大阪|北京|서울"},
    {"STREET|ADDRESS|ADDR", LOOK_WORDS,
     "1%% Main Street|2% Mill Lane|4%%% Harbor Boulevard|7% Station Road|3%% Oak Avenue|"
     "9% Queen's Square|5%% Lakeside Drive",
     "Mühlenstraße 1%|2% rue de l'Église|Calle Peñón 3%|Drottningvägen 4%|中央区 1-%|Тверская 1%"},
    {"ID|NO|KEY|SSN|CODE|CD|REF", LOOK_IDENTIFIER, "%%%%%%%%%%%%%%%%%%", ""},
    {"FIRST|FIRSTNAME|GIVEN|MIDDLE", LOOK_WORDS,
     "Ada|Ben|Carla|Dmitri|Elena|Farid|Grace|Hiro|Imani|Jonas|Katherine|Luis|Mei|Noor|Oliver|Priya",
     "Zoë|José|Søren|Françoise|Jürgen|Åsa|Łukasz|Ирина|Νίκος|太郎|花子|민준"},
    {"LAST|LASTNAME|SURNAME", LOOK_WORDS,
     "Abbott|Baker|Castillo|Dubois|Eriksen|Fischer|Gupta|Haddad|Ito|Johnson|Kowalski|Lee|"
     "MacAllister|Nguyen|O'Brien|Okafor",
     "Müller|Núñez|Lefèvre|Ångström|Gonçalves|Dvořák|Иванова|Παππάς|山田|佐藤|王|김"},
    {"COMPANY|MERCHANT|VENDOR|BANK", LOOK_WORDS,
     "Harbor Books|Northside Fuel %%%|Green & Sons|Blue Kettle Cafe|Metro Transit|"
     "Corner Market %%%%|Summit Outdoor Supply|Lakeview Pharmacy|Orbit Air",
     "Café Étoile|Bäckerei Groß|Panadería Muñoz|Smörgås AB|Книжный дом|山田商店|东方书店"},
    {"NAME", LOOK_WORDS,
     "Ada Abbott|Ben Castillo|Carla Dubois|Farid Haddad|Grace O'Brien|Hiro Ito|Imani Okafor|"
     "Jonas Eriksen|Katherine MacAllister|Luis Baker|Mei Lee|Priya Gupta",
     "Zoë Müller|José Núñez|Françoise Lefèvre|Søren Ångström|Ирина Иванова|山田 太郎|김민준"},
    {"NUM|NUMBER|NBR", LOOK_IDENTIFIER, "%%%%%%%%%%%%%%%%%%", ""},
};

static const struct guess card_number = {.look = LOOK_CARD};

/* Takes the next item of a list whose items are separated by '|'. */
static struct span next_item(const char **list)
{
    const struct span item = span_of(*list, strcspn(*list, "|"));

    *list += item.size + ((*list)[item.size] == '|');
    return item;
}

static struct words encode_words(struct arena *arena, uint16_t ccsid, const char *list)
{
    struct span *const items = ARENA_ARRAY(arena, struct span, strlen(list) / 2 + 1);
    struct buffer word = {0};
    uint32_t count = 0;

    for (; *list != '\0'; word.size = 0)
        if (codepage_from_utf8(ccsid, next_item(&list), &word))
            items[count++] = span_of(arena_copy(arena, buffer_span(&word)), word.size);
    buffer_free(&word);
    return (struct words){items, count};
}

const struct vocabulary *vocabulary_create(struct arena *arena, uint16_t ccsid)
{
    struct vocabulary *const v = ARENA_NEW(arena, struct vocabulary);
    struct buffer code = {0};

    v->ccsid = ccsid;
    for (uint8_t c = ' '; c <= '~'; c++, code.size = 0)
        v->from_ascii[c] = codepage_from_utf8(ccsid, span_of(&c, 1), &code) ? code.data[0] : 0;
    buffer_free(&code);
    v->digit_mark = v->from_ascii['%'];
    v->letter_mark = v->from_ascii['*'];
    v->guesses = ARENA_ARRAY(arena, struct guess, COUNT_OF(styles));
    for (size_t i = 0; i < COUNT_OF(styles); i++)
        v->guesses[i] = (struct guess){styles[i].look, encode_words(arena, ccsid, styles[i].plain),
                                       encode_words(arena, ccsid, styles[i].accented)};
    return v;
}

/* Whether the name has one of these words, with no letter on either side. */
static bool name_has(const char *name, const char *words)
{
    while (*words != '\0') {
        const struct span word = next_item(&words);

        for (const char *at = name; *at != '\0'; at++)
            if ((at == name || !isalpha((unsigned char)at[-1])) &&
                strncasecmp(at, (const char *)word.data, word.size) == 0 &&
                !isalpha((unsigned char)at[word.size]))
                return true;
    }
    return false;
}

static bool is_card_number(const struct field *f)
{
    const uint32_t width = f->type == FIELD_TEXT ? f->size_bytes : f->digits;

    return width >= CARD_DIGITS && name_has(f->name, "CARD|PAN|CARDNO") &&
           name_has(f->name, "NUM|NUMBER|NO|NBR|PAN|CARDNO");
}

const struct guess *vocabulary_guess(const struct vocabulary *v, const struct field *field)
{
    if (is_card_number(field))
        return &card_number;
    for (size_t i = FIRST_NAMED_STYLE; i < COUNT_OF(styles); i++)
        if (name_has(field->name, styles[i].names))
            return &v->guesses[i];
    if (field->size_bytes <= SHORT_TEXT_BYTES)
        return &v->guesses[SHORT_TEXT];
    return &v->guesses[field->size_bytes <= CODE_TEXT_BYTES ? CODE_TEXT : LONG_TEXT];
}
