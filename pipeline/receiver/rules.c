#include "pipeline/receiver/rules.h"

#include "base/clock.h"
#include "pipeline/receiver/user_exit.h"

#include <time.h>

#define DURATION_MICROS_MAX (UINT64_C(3660) * 86400 * MICROS_PER_SECOND)

static bool parse_time_of_day(const char *text, struct tm *t)
{
    const char *const end = strptime(text, "%H:%M", t);

    return end != NULL && *end == '\0';
}

bool rules_check(const struct chain_rules *rules, struct error *err)
{
    uint64_t micros;

    if (rules->change_time != NULL && !parse_time_of_day(rules->change_time, &(struct tm){0}) &&
        !(text_to_duration(rules->change_time, &micros) && micros > 0 &&
          micros <= DURATION_MICROS_MAX))
        return error_set(err, ERROR_USAGE, NOWHERE, NULL,
                         "--change-time takes a time of day such as 23:30, or a duration such as "
                         "15m, not '%s'",
                         rules->change_time);
    for (size_t point = 0; point < EXIT_POINT_COUNT; point++)
        if (rules->exits[point] != NULL && !user_exit_check(rules->exits[point], err))
            return false;
    return true;
}

int64_t rules_change_due_micros(const struct chain_rules *rules, int64_t begun_micros)
{
    const time_t begun = begun_micros / MICROS_PER_SECOND;
    uint64_t micros;

    if (rules->change_time == NULL)
        return INT64_MAX;
    if (text_to_duration(rules->change_time, &micros))
        return begun_micros + (int64_t)micros;
    for (int days = 0;; days++) {
        struct tm t;

        (void)parse_time_of_day(rules->change_time, localtime_r(&begun, &t));
        t.tm_mday += days;
        t.tm_sec = 0;
        t.tm_isdst = -1;

        const time_t due = mktime(&t);
        if (due > begun)
            return due * MICROS_PER_SECOND;
    }
}

bool rules_delete(const struct chain_rules *rules)
{
    return rules->keep_receivers != RULE_UNSET || rules->keep_days != RULE_UNSET ||
           rules->keep_unsaved;
}

const char *change_reason_name(enum change_reason reason)
{
    static const char *const names[] = {
        [REASON_NONE] = "",         [REASON_SIZE] = "size",
        [REASON_TIME] = "time",     [REASON_SEQUENCE] = "sequence",
        [REASON_SWITCH] = "switch", [REASON_COMMAND] = "command",
        [REASON_STOP] = "stop",
    };

    return reason < COUNT_OF(names) ? names[reason] : "";
}

const char *exit_point_name(enum exit_point point)
{
    static const char *const names[EXIT_POINT_COUNT] = {"C1", "C2", "D0", "D1", "D2"};

    return names[point];
}
