#include "server/agent/exporter.h"

#include "server/agent/figures.h"
#include "server/agent/metrics.h"

#include <microhttpd.h>
#include <sys/socket.h>
#include <unistd.h>

/* Clients can take only so many of the server's descriptors, and one host cannot take them all. */
#define CONNECTIONS_MAX 64U
#define CONNECTIONS_PER_HOST_MAX 32U
#define SILENCE_SECONDS_MAX 10U

struct page {
    unsigned status;
    const char *media_type;
    struct buffer text;
};

static void say(struct page *page, unsigned status, const char *text)
{
    page->status = status;
    buffer_add_text(&page->text, text);
}

static void write_metrics(struct page *page, const json_t *figures)
{
    page->media_type = METRICS_MEDIA_TYPE;
    metrics_write(&page->text, figures);
}

static void write_health(struct page *page, const json_t *figures)
{
    if (!metrics_judge_health(&page->text, figures))
        page->status = MHD_HTTP_SERVICE_UNAVAILABLE;
}

/* Takes the figures away. */
static void fill(struct page *page, void (*writer)(struct page *, const json_t *), json_t *figures)
{
    if (figures != NULL)
        writer(page, figures);
    else
        say(page, MHD_HTTP_SERVICE_UNAVAILABLE, "the server does not answer\n");
    json_decref(figures);
}

static enum MHD_Result send_page(struct MHD_Connection *connection, const struct page *page)
{
    struct MHD_Response *const response =
        MHD_create_response_from_buffer(page->text.size, page->text.data, MHD_RESPMEM_MUST_COPY);

    if (response == NULL)
        return MHD_NO;

    const bool ok =
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, page->media_type) &&
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD") &&
        MHD_queue_response(connection, page->status, response);
    MHD_destroy_response(response);
    return ok ? MHD_YES : MHD_NO;
}

/* Answering at the first call makes the library ignore any body, and close the connection. */
static enum MHD_Result on_request(void *site, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version UNUSED,
                                  const char *body UNUSED, size_t *body_bytes UNUSED,
                                  void **state UNUSED)
{
    struct page page = {MHD_HTTP_OK, "text/plain; charset=utf-8"};

    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        say(&page, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are served\n");
    else if (strcmp(path, "/metrics") == 0)
        fill(&page, write_metrics, figures_for_metrics(site));
    else if (strcmp(path, "/health") == 0)
        fill(&page, write_health, figures_of_server(site));
    else
        say(&page, MHD_HTTP_NOT_FOUND, "Weir serves /metrics and /health\n");

    const enum MHD_Result result = send_page(connection, &page);
    buffer_free(&page.text);
    return result;
}

bool exporter_open(struct exporter *x, struct site *site, struct error *err)
{
    if (site->metrics.text == NULL)
        return true;
    x->listener = endpoint_listen(&site->metrics, err);
    x->site = x->listener >= 0 ? site : NULL;
    return x->site != NULL;
}

bool exporter_start(struct exporter *x, struct error *err)
{
    if (x->site == NULL)
        return true;
    json_object_seed(0); /* Jansson asks for this before a second thread makes objects. */
    x->http = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
                               on_request, x->site, MHD_OPTION_LISTEN_SOCKET, x->listener,
                               MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
                               MHD_OPTION_PER_IP_CONNECTION_LIMIT, CONNECTIONS_PER_HOST_MAX,
                               MHD_OPTION_CONNECTION_TIMEOUT, SILENCE_SECONDS_MAX, MHD_OPTION_END);
    if (x->http == NULL) {
        x->site = NULL; /* The library may have closed the listener. */
        return error_set(err, ERROR_SYSTEM, NOWHERE,
                         "Check the limits on threads and open files, then start again.",
                         "could not start serving --metrics");
    }
    report_info("serving metrics at http://%s/metrics", x->site->metrics.text);
    return true;
}

void exporter_free_port(struct exporter *x)
{
    /* The library's thread may still have the descriptor in hand, so it is closed later. */
    if (x->http != NULL && MHD_quiesce_daemon(x->http) != MHD_INVALID_SOCKET)
        (void)shutdown(x->listener, SHUT_RDWR);
}

void exporter_close(struct exporter *x)
{
    exporter_free_port(x); /* Which makes the listener ours again. */
    if (x->http != NULL)
        MHD_stop_daemon(x->http);
    if (x->site != NULL)
        close(x->listener);
    *x = (struct exporter){0};
}
