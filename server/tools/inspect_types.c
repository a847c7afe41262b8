/* The names of log record types. */
#include "server/tools/inspect_units.h"

#define USER_CODE_LEAST 0xA0

/* A code alone names the subcodes that are not listed before it. */
static const struct {
    uint16_t type;
    const char *name;
} names[] = {
    {0x0100, "input message"},
    {0x0200, "command"},
    {0x0300, "output message"},
    {0x0600, "IMS started or stopped"},
    {0x0700, "program ended"},
    {0x0800, "program scheduled"},
    {0x0A07, "CPI-C program ended"},
    {0x0A00, "CPI-C program"},
    {0x1000, "security violation"},
    {0x1600, "sign on or off"},
    {0x1800, "program checkpoint data"},
    {0x2000, "database opened"},
    {0x2100, "database closed"},
    {0x2400, "database I/O error"},
    {0x3100, "message read"},
    {0x3300, "message freed"},
    {0x3500, "message queued"},
    {0x3600, "message dequeued"},
    {0x3700, "message transfer"},
    {0x3800, "abort"},
    {0x4000, "system checkpoint"},
    {0x4100, "batch or BMP checkpoint"},
    {0x4200, "log data set switch or checkpoint"},
    {0x4500, "statistics"},
    {0x4700, "active databases"},
    {0x4800, "padding"},
    {0x4C01, "backout ended"},
    {0x4C00, "program or database status"},
    {0x5000, "database update"},
    {0x5607, "unit of recovery started"},
    {0x5610, "phase 1 started"},
    {0x5611, "phase 1 ended"},
    {0x5612, "phase 2 ended"},
    {0x5613, "unit in doubt"},
    {0x5614, "unit no longer in doubt"},
    {0x5600, "sync point or external subsystem"},
    {0x5937, "Fast Path commit"},
    {0x5938, "Fast Path abort"},
    {0x5900, "Fast Path"},
    {0x6700, "trace"},
    {0x9904, "changed data"},
    {0x9928, "end of job"},
    {0x9930, "SETS"},
    {0x9934, "ROLS"},
    {0x9900, "data capture, of another product"},
};

const char *record_type_name(uint16_t type)
{
    if (type >> 8 == LOG_COMMIT && (type & COMMIT_FLAGS) == COMMIT_FLAGS)
        return "commit";
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].type == type || names[i].type == (type & 0xFF00))
            return names[i].name;
    return type >> 8 >= USER_CODE_LEAST ? "user record" : "other";
}

json_t *record_type_code(uint16_t type)
{
    return (type & 0xFF) != 0 ? json_sprintf("%04X", type) : json_sprintf("%02X", type >> 8);
}
