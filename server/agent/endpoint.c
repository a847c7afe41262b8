#include "server/agent/endpoint.h"

#include "base/clock.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

/* A server that was killed may let go of its state a moment before its port. */
#define PATIENCE_MICROS (2 * MICROS_PER_SECOND)
#define RETRY_MS 5

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789.-_"
#define CHOOSE_ANOTHER "choose another with weir modify --metrics=HOST:PORT."

bool endpoint_parse(const char *text, struct endpoint *e, struct error *err)
{
    *e = (struct endpoint){.text = text};
    if (text == NULL)
        return true;

    const bool is_bracketed = text[0] == '[';
    const char *const host = text + is_bracketed;
    const size_t length = strspn(host, is_bracketed ? NAME_CHARACTERS ":%" : NAME_CHARACTERS);
    const char *const separator = is_bracketed ? "]:" : ":";
    uint64_t port;

    if (length == 0 || length >= sizeof e->host || !text_starts_with(host + length, separator) ||
        !text_to_number(span_of_text(host + length + strlen(separator)), 10, &port) || port == 0 ||
        port > UINT16_MAX)
        return error_set(err, ERROR_USAGE, NOWHERE,
                         "Give 127.0.0.1:9464 or [::1]:9464 for this machine alone, or "
                         "0.0.0.0:9464 for all its networks.",
                         "--metrics takes HOST:PORT, with a port from 1 to 65535, not '%s'", text);
    memcpy(e->host, host, length);
    e->port = (uint16_t)port;
    return true;
}

static bool turn_on(int fd, int level, int option)
{
    return setsockopt(fd, level, option, &(int){1}, sizeof(int)) == 0;
}

/* Returns the socket, or the negated errno. */
static int open_listener(const struct addrinfo *a)
{
    const int fd = socket(a->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return -errno;
    /* The last server's connections may linger; and [::] must not open IPv4 as well. */
    if (turn_on(fd, SOL_SOCKET, SO_REUSEADDR) &&
        (a->ai_family != AF_INET6 || turn_on(fd, IPPROTO_IPV6, IPV6_V6ONLY)) &&
        bind(fd, a->ai_addr, a->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;

    const int code = errno;
    close(fd);
    return -code;
}

static int open_patiently(const struct addrinfo *a)
{
    const int64_t deadline = clock_steady_micros() + PATIENCE_MICROS;
    int result;

    while ((result = open_listener(a)) == -EADDRINUSE && clock_steady_micros() < deadline)
        (void)poll(NULL, 0, RETRY_MS);
    return result;
}

static const struct addrinfo *prefer_ipv4(const struct addrinfo *all)
{
    for (const struct addrinfo *a = all; a != NULL; a = a->ai_next)
        if (a->ai_family == AF_INET)
            return a;
    return all;
}

static void explain(const struct endpoint *e, int code, struct error *err)
{
    error_fill_errno(err, code, NULL, "listen for --metrics");
    error_fill(err, ERROR_SYSTEM, NOWHERE, err->hint, "%s: %s", e->text, err->cause);
    if (code == EADDRINUSE)
        error_hint(err, "Stop the program that has the port, or " CHOOSE_ANOTHER);
    else if (code == EACCES)
        error_hint(err, "A port below 1024 needs privileges, so " CHOOSE_ANOTHER);
    else if (code == EADDRNOTAVAIL || code == EAFNOSUPPORT)
        error_hint(err, "That is no address of this machine, so " CHOOSE_ANOTHER);
}

int endpoint_listen(const struct endpoint *e, struct error *err)
{
    const struct addrinfo wanted = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    char port[sizeof "65535"];

    snprintf(port, sizeof port, "%u", e->port);

    const int code = getaddrinfo(e->host, port, &wanted, &found);
    if (code != 0) {
        error_fill(err, ERROR_SYSTEM, NOWHERE, "Check the name, or " CHOOSE_ANOTHER,
                   "%s: could not find the host of --metrics: %s", e->text, gai_strerror(code));
        return -1;
    }

    const int fd = open_patiently(prefer_ipv4(found));
    freeaddrinfo(found);
    if (fd < 0)
        explain(e, -fd, err);
    return MAX(fd, -1);
}
