#include "conf/kafka_url.h"

#include "base/text.h"

#include <strings.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define URL_HINT "Write kafka://HOST:PORT/TOPIC, and then /key, /root_key or a partition if wanted."

static bool is_broker(struct span broker)
{
    const uint8_t *const colon = memrchr(broker.data, ':', broker.size);
    uint64_t port;

    if (colon == NULL || broker.data[broker.size - 1] == ']')
        return broker.size > 0;
    return colon > broker.data &&
           text_to_number(span_from(broker, (size_t)(colon - broker.data) + 1), 10, &port) &&
           port > 0 && port <= UINT16_MAX;
}

static bool are_brokers(const char *list)
{
    if (list[strspn(list, NAME_CHARACTERS ":,[]")] != '\0')
        return false;
    for (;;) {
        const size_t size = strcspn(list, ",");

        if (!is_broker(span_of(list, size)))
            return false;
        if (list[size] == '\0')
            return true;
        list += size + 1;
    }
}

/* Takes the text up to the next slash, and the slash. NULL if there is no text. */
static const char *take_part(const char **text, struct arena *arena)
{
    const struct span part = span_of(*text, strcspn(*text, "/"));

    *text += part.size + ((*text)[part.size] == '/');
    return part.size > 0 ? arena_copy(arena, part) : NULL;
}

static bool parse_keying(const char *word, struct kafka_url *url)
{
    uint64_t number;

    if (word == NULL) {
        url->keying = KEYING_DEFAULT;
    } else if (strcasecmp(word, "key") == 0) {
        url->keying = KEYING_KEY;
    } else if (strcasecmp(word, "root_key") == 0) {
        url->keying = KEYING_ROOT_KEY;
    } else if (text_to_number(span_of_text(word), 10, &number) && number < INT32_MAX) {
        url->keying = KEYING_FIXED;
        url->partition = (int32_t)number;
    } else {
        return false;
    }
    return true;
}

bool kafka_url_parse(const char *text, struct where at, struct arena *arena, struct kafka_url *url,
                     struct error *err)
{
    struct kafka_topic_name name;

    if (strpbrk(text, "@?") != NULL)
        return error_set(err, ERROR_INPUT, at,
                         "Put sasl.username, sasl.password and other settings in the file that "
                         "--kafka-config names.",
                         "a kafka:// URL cannot hold credentials or settings");
    *url = (struct kafka_url){.brokers = take_part(&text, arena)};
    if (url->brokers != NULL && !are_brokers(url->brokers))
        return error_set(err, ERROR_INPUT, at, URL_HINT,
                         "the URL's brokers are not a list of HOST or HOST:PORT");
    if ((url->topic = take_part(&text, arena)) == NULL)
        url->topic = "*";
    if (!kafka_url_topic(url, "a", &name))
        return error_set(err, ERROR_INPUT, at, KAFKA_TOPIC_HINT, "the URL's topic is not valid");
    if (!parse_keying(take_part(&text, arena), url) || text[0] != '\0')
        return error_set(err, ERROR_INPUT, at, URL_HINT,
                         "what follows the URL's topic is not key, root_key or a partition");
    return true;
}

bool kafka_url_topic(const struct kafka_url *url, const char *star, struct kafka_topic_name *name)
{
    size_t size = 0;

    for (const char *c = url->topic; *c != '\0'; c++) {
        const struct span piece = *c == '*' ? span_of_text(star) : span_of(c, 1);

        if (piece.size > KAFKA_TOPIC_BYTES_MAX - size)
            return false;
        memcpy(name->text + size, piece.data, piece.size);
        size += piece.size;
    }
    name->text[size] = '\0';
    return size > 0 && strspn(name->text, NAME_CHARACTERS) == size &&
           strcmp(name->text, ".") != 0 && strcmp(name->text, "..") != 0;
}
