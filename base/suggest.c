#include "base/suggest.h"

#include <stdio.h>

bool suggest_nearest(struct error *err, const struct nearest *n)
{
    if (n->best != NULL)
        error_hint(err, "Did you mean %s?", n->best);
    return n->best != NULL;
}

bool suggest_among(struct error *err, const char *word, const char *choices)
{
    struct nearest nearest = {.word = word};
    char list[512];
    char *rest = list;

    snprintf(list, sizeof list, "%s", choices);
    for (const char *choice; (choice = strtok_r(rest, " ,|", &rest)) != NULL;)
        nearest_offer(&nearest, choice);
    return suggest_nearest(err, &nearest);
}
