/* endpoint.h - a HOST:PORT to listen on. */
#pragma once

#include "base/error.h"

/* Zero is none. */
struct endpoint {
    const char *text; /* As it was given, and still its giver's. */
    char host[256];
    uint16_t port;
};

/* Looks nothing up, so a cab can be edited away from its server. `text` may be NULL. */
MUST_USE bool endpoint_parse(const char *text, struct endpoint *e, struct error *err);
/* Listens on one address of the host, IPv4 if it has one. Returns the descriptor, or -1. */
int endpoint_listen(const struct endpoint *e, struct error *err);
