#include "pipeline/receiver/prune.h"

#include "base/clock.h"
#include "pipeline/receiver/user_exit.h"

#include <stdlib.h>

#define SECONDS_PER_DAY 86400

enum verdict { DELETED, SPARED, HALTED };

static bool exit_agrees(const struct chain_rules *rules, enum exit_point point, const char *path)
{
    const struct exit_call call = {rules->exits[point], exit_point_name(point), path, "delete",
                                   rules->exit_timeout_micros};
    struct user_exit running;

    return call.program == NULL || user_exit_run(&running, &call) == EXIT_AGREED;
}

static bool is_old_enough(const struct chain_rules *rules, const char *path)
{
    struct stat status;

    return rules->keep_days == RULE_UNSET || stat(path, &status) != 0 ||
           status.st_mtime + (int64_t)rules->keep_days * SECONDS_PER_DAY <=
               clock_unix_micros() / MICROS_PER_SECOND;
}

static enum verdict judge(const struct chain_rules *rules, const char *path)
{
    struct error err;

    if (!is_old_enough(rules, path) || !exit_agrees(rules, EXIT_DELETE_CHECK, path) ||
        (rules->keep_unsaved && !receiver_is_saved(path)))
        return HALTED;
    if (!exit_agrees(rules, EXIT_PRE_DELETE, path))
        return SPARED;
    if (!receiver_remove(path, &err)) {
        report_error(&err);
        return HALTED;
    }
    return exit_agrees(rules, EXIT_POST_DELETE, path) ? DELETED : HALTED;
}

bool prune_receivers(const struct shelf *shelf, const struct chain_rules *rules, uint64_t needed,
                     size_t *count)
{
    const uint64_t kept_count = rules->keep_receivers != RULE_UNSET ? rules->keep_receivers : 0;
    enum verdict worst = DELETED;
    shelf_items items = {0};
    struct error err;

    const bool is_listed = shelf_list(shelf, &items, &err);
    *count = items.count;
    if (!is_listed) {
        report_error(&err);
        return true;
    }
    while (items.count > 0 && items.items[items.count - 1].attached)
        items.count--;
    for (size_t i = 0; worst != HALTED && i + kept_count < items.count; i++) {
        char *const path = shelf_path(shelf, items.items[i].number, false);
        const enum verdict verdict = items.items[i].number < needed ? judge(rules, path) : HALTED;

        worst = MAX(worst, verdict);
        free(path);
    }
    free(items.items);
    return worst != DELETED;
}
