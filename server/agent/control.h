/* control.h - the socket that verbs reach a running server by.
 *
 * It lies in the state folder, for its owner alone. A connection carries one request and one
 * reply, each a JSON object in a single packet.
 */
#pragma once

#include "server/agent/site.h"

#include <jansson.h>

enum verb {
    VERB_DISPLAY,
    VERB_START,
    VERB_STOP,
    VERB_UNMOUNT,
    VERB_PAUSE,
    VERB_RESUME,
    VERB_CHANGE_RECEIVER,
    VERB_ATTACH_RECEIVER,
    VERB_SWITCH,   /* Its result is true if the server ends, for a standby to take over. */
    VERB_STAND_BY, /* See standby.h. */
};

struct request {
    enum verb verb;
    ssize_t engine; /* Indexes in the cab, or -1. */
    ssize_t source;
    pid_t session; /* The client's, which tells whether it is inside an exit; or 0. */
};

/* The server's end. The site must be locked. Returns the descriptor, or -1. */
int control_listen(struct site *site, struct error *err);
MUST_USE bool control_receive(int fd, const struct site *site, struct request *request,
                              struct error *err);
/* Never waits. Takes `result` away; sends `failure` instead, unless that is NULL. */
void control_reply(int fd, json_t *result, const struct error *failure);

/* Always false. */
bool control_refuse_from_exit(struct error *err);

enum control_outcome { CONTROL_DONE, CONTROL_DOWN, CONTROL_FAILED };

/* The client's end. Waits until the request has taken effect. `result` may be NULL. */
enum control_outcome control_call(struct site *site, const struct request *request, json_t **result,
                                  struct error *err);

/* The same in two steps. `*fd` is -1 if the server is down; the second step closes it. */
MUST_USE bool control_send(struct site *site, const struct request *request, int *fd,
                           struct error *err);
enum control_outcome control_await(int fd, json_t **result, struct error *err);

json_t *json_error(const struct error *err); /* null for ERROR_NONE. */
