#include "server/agent/control.h"

#include "server/cli/print.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_NAME "control"
#define REQUEST_BYTES_MAX 1024

static const char *const verb_names[] = {
    [VERB_DISPLAY] = "display",
    [VERB_START] = "start",
    [VERB_STOP] = "stop",
    [VERB_UNMOUNT] = "unmount",
    [VERB_PAUSE] = "pause",
    [VERB_RESUME] = "resume",
    [VERB_CHANGE_RECEIVER] = "change-receiver",
    [VERB_ATTACH_RECEIVER] = "attach-receiver",
    [VERB_SWITCH] = "switch",
    [VERB_STAND_BY] = "stand-by",
};

json_t *json_error(const struct error *err)
{
    if (err->kind == ERROR_NONE)
        return json_null();
    return json_pack("{so so so}", "place", print_json_string(err->place), "cause",
                     print_json_string(err->cause), "hint", print_json_string(err->hint));
}

/* Binds or connects by way of /proc, since an address is too short for many a folder's path.
 * Returns the socket, or the negated errno. */
static int open_socket(const struct site *site, bool listening)
{
    const int folder = open(site->state_folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (folder < 0)
        return -errno;
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME, folder);

    const struct sockaddr *const generic = (const struct sockaddr *)&address;
    const int fd =
        socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | (listening ? SOCK_NONBLOCK : 0), 0);
    const bool ok = fd >= 0 && (listening ? bind(fd, generic, sizeof address) == 0 &&
                                                chmod(address.sun_path, S_IRUSR | S_IWUSR) == 0 &&
                                                listen(fd, SOMAXCONN) == 0
                                          : connect(fd, generic, sizeof address) == 0);
    const int result = ok ? fd : -errno;
    if (!ok && fd >= 0)
        close(fd);
    close(folder);
    return result;
}

int control_listen(struct site *site, struct error *err)
{
    const char *const path = site_state_path(site, SOCKET_NAME);

    if (!path_remove(path, err))
        return -1;

    const int fd = open_socket(site, true);
    if (fd < 0)
        error_fill_errno(err, -fd, path, "open the control socket");
    return MAX(fd, -1);
}

/* Takes the message away. */
static bool send_json(int fd, json_t *message, int flags)
{
    struct buffer text = {0};

    print_add_json(&text, message, JSON_COMPACT);
    (void)setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){(int)text.size}, sizeof(int));

    const bool ok = send(fd, text.data, text.size, flags | MSG_NOSIGNAL) == (ssize_t)text.size;
    buffer_free(&text);
    json_decref(message);
    return ok;
}

/* NULL if the other end has gone, or sent anything else. */
static json_t *receive_json(int fd, size_t most_bytes)
{
    const ssize_t size = TEMP_FAILURE_RETRY(recv(fd, NULL, 0, MSG_PEEK | MSG_TRUNC));

    if (size <= 0)
        return NULL;

    const size_t room = MIN((size_t)size, most_bytes);
    char *const text = memory_resize(NULL, room, 1);
    json_t *const message =
        recv(fd, text, room, 0) == size ? json_loadb(text, (size_t)size, 0, NULL) : NULL;
    free(text);
    return message;
}

static bool decode_request(json_t *message, const struct site *site, struct request *request,
                           struct error *err)
{
    const char *verb = "";
    const char *engine = NULL;
    const char *source = NULL;
    size_t known = 0;

    if (json_unpack(message, "{ss s?s s?s}", "verb", &verb, "engine", &engine, "source", &source))
        verb = "";
    while (known < COUNT_OF(verb_names) && strcmp(verb, verb_names[known]) != 0)
        known++;
    if (known == COUNT_OF(verb_names))
        return error_set(err, ERROR_INPUT, NOWHERE, "Use the same weir as the server runs.",
                         "the server does not understand the request");
    *request = (struct request){(enum verb)known, -1, -1};
    return (engine == NULL || (request->engine = site_find_engine(site, engine, err)) >= 0) &&
           (source == NULL || (request->source = site_find_source(site, source, err)) >= 0);
}

bool control_receive(int fd, const struct site *site, struct request *request, struct error *err)
{
    json_t *const message = receive_json(fd, REQUEST_BYTES_MAX);
    const bool ok = decode_request(message, site, request, err);
    struct ucred peer;
    socklen_t peer_bytes = sizeof peer;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_bytes) == 0 && peer.pid > 0)
        request->session = getsid(peer.pid);
    json_decref(message);
    return ok;
}

void control_reply(int fd, json_t *result, const struct error *failure)
{
    if (failure != NULL)
        json_decref(result);
    /* A client that has gone needs no reply. */
    (void)send_json(fd,
                    failure != NULL ? json_pack("{so}", "error", json_error(failure))
                                    : json_pack("{so?}", "result", result),
                    MSG_DONTWAIT);
}

bool control_refuse_from_exit(struct error *err)
{
    return error_set(err, ERROR_INPUT, NOWHERE,
                     "A pre-change exit can make its change with weir attach-receiver.",
                     "this cannot be done from inside an exit, or by a job that one started: the "
                     "engine waits for its exits, and would wait for itself");
}

static json_t *encode_request(const struct site *site, const struct request *r)
{
    return json_pack("{ss ss* ss*}", "verb", verb_names[r->verb], "engine",
                     r->engine >= 0 ? site->cab.engines.items[r->engine].name : NULL, "source",
                     r->source >= 0 ? site->cab.sources.items[r->source].name : NULL);
}

static enum control_outcome decode_reply(json_t *reply, json_t **result, struct error *err)
{
    const char *place;
    const char *cause;
    const char *hint;

    if (json_unpack(reply, "{s{ss ss ss}}", "error", "place", &place, "cause", &cause, "hint",
                    &hint) == 0) {
        error_fill(err, ERROR_INPUT, where_file(place), hint, "%s", cause);
        return CONTROL_FAILED;
    }
    if (result != NULL)
        *result = json_incref(json_object_get(reply, "result"));
    return CONTROL_DONE;
}

bool control_send(struct site *site, const struct request *request, int *fd, struct error *err)
{
    const int opened = open_socket(site, false);

    *fd = MAX(opened, -1);
    if (opened == -ENOENT || opened == -ECONNREFUSED)
        return true;
    if (opened < 0) {
        error_fill_errno(err, -opened, site->state_folder, "reach the server");
        return site_explain_denial(site->state_folder, err);
    }
    if (!send_json(opened, encode_request(site, request), 0)) {
        close(opened);
        *fd = -1;
    }
    return true;
}

enum control_outcome control_await(int fd, json_t **result, struct error *err)
{
    if (fd < 0)
        return CONTROL_DOWN;

    json_t *const reply = receive_json(fd, SIZE_MAX);
    const enum control_outcome outcome =
        reply != NULL ? decode_reply(reply, result, err) : CONTROL_DOWN;
    json_decref(reply);
    close(fd);
    return outcome;
}

enum control_outcome control_call(struct site *site, const struct request *request, json_t **result,
                                  struct error *err)
{
    int fd;

    return control_send(site, request, &fd, err) ? control_await(fd, result, err) : CONTROL_FAILED;
}
