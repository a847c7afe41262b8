#include "pipeline/target/kafka/patience.h"

#include "base/clock.h"

#include <unistd.h>

#define STOP_GRACE_MICROS (3 * MICROS_PER_SECOND)
#define FIRST_WARNING_MICROS (2 * MICROS_PER_SECOND)
#define NEXT_WARNING_MICROS (60 * MICROS_PER_SECOND)
#define REST_MICROS_MIN (20 * MICROS_PER_MS)
#define REST_MICROS_MAX (2 * MICROS_PER_SECOND)

bool patience_lasts(struct patience *p, const char *reason, struct error *err)
{
    const int64_t now = clock_steady_micros();

    if (p->since_micros == 0)
        p->since_micros = now;
    if (p->stop_seen_micros == 0 && *p->stopping)
        p->stop_seen_micros = now;
    if (p->stop_seen_micros != 0 && now - p->stop_seen_micros >= STOP_GRACE_MICROS)
        return error_set(err, ERROR_SYSTEM, where_file(p->service), PATIENCE_STOP_HINT,
                         "stopped while waiting: %s", reason);
    if (p->limit_micros != 0 && now - p->since_micros >= p->limit_micros)
        return error_set(err, ERROR_SYSTEM, where_file(p->service),
                         "Check the address and the security settings, and that it is up.",
                         "gave up after %d seconds: %s", (int)(p->limit_micros / MICROS_PER_SECOND),
                         reason);
    if (p->warned_micros == 0 ? now - p->since_micros >= FIRST_WARNING_MICROS
                              : now - p->warned_micros >= NEXT_WARNING_MICROS) {
        report_warning(where_file(p->service), "waiting: %s", reason);
        p->warned_micros = now;
    }
    return true;
}

void patience_rest(struct patience *p)
{
    p->rest_micros = MIN(MAX(2 * p->rest_micros, REST_MICROS_MIN), REST_MICROS_MAX);
    usleep((useconds_t)p->rest_micros);
}

void patience_renew(struct patience *p)
{
    if (p->warned_micros != 0)
        report_info(
            "%s: going on after %s", p->service,
            text_count((uint64_t)((clock_steady_micros() - p->since_micros) / MICROS_PER_SECOND),
                       "second")
                .text);
    *p = (struct patience){p->service, p->stopping};
}
