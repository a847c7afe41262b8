#include "base/secret.h"

#include "base/map.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map names;

const char *secret_from_environment(const char *name)
{
    char *const value = getenv(name);

    pthread_mutex_lock(&lock);
    *map_slot(&names, span_of_text(name)) = value;
    pthread_mutex_unlock(&lock);
    return value;
}

bool secret_is_in(const char *entry)
{
    pthread_mutex_lock(&lock);
    const bool found = map_get(&names, span_of(entry, strcspn(entry, "="))) != NULL;
    pthread_mutex_unlock(&lock);
    return found;
}
