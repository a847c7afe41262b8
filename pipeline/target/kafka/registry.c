#include "pipeline/target/kafka/registry.h"

#include "base/file.h"
#include "base/text.h"

#include <curl/curl.h>
#include <jansson.h>
#include <pthread.h>
#include <stdio.h>

#define MEDIA_TYPE "application/vnd.schemaregistry.v1+json"
#define DEFAULT_TIMEOUT_MS 15000
#define REPLY_BYTES_MAX (64 * MIB) /* A look-up's reply repeats the schema. */

enum http_status {
    HTTP_OK = 200,
    HTTP_REDIRECTS = 300,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_TIMEOUT = 408,
    HTTP_CONFLICT = 409,
    HTTP_TOO_MANY_REQUESTS = 429,
    HTTP_SERVER_ERRORS = 500,
};

struct registry {
    const char *url;
    const struct registry_settings *settings;
    struct patience patience;
    CURL *curl;
    struct curl_slist *headers;

    /* Of the last request. */
    long status;
    struct buffer body;
    json_t *reply; /* NULL if the body is not JSON. */
    char curl_error[CURL_ERROR_SIZE];
    struct buffer reason;
};

static void start_curl(void)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        memory_exhausted();
}

static size_t take_body(const char *data, size_t size, size_t count, void *context)
{
    struct buffer *const body = context;

    if (size * count > REPLY_BYTES_MAX - body->size)
        return 0;
    buffer_add(body, span_of(data, size * count));
    return size * count;
}

/* Cuts short a request that hangs while the engine is stopping. */
static int watch_request(void *context, curl_off_t down_total, curl_off_t down, curl_off_t up_total,
                         curl_off_t up)
{
    struct registry *const r = context;
    struct error ignored;

    (void)down_total, (void)down, (void)up_total, (void)up;
    return *r->patience.stopping && !patience_lasts(&r->patience, "no answer yet", &ignored);
}

static void set_security(CURL *curl, const struct registry_settings *s)
{
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    /* Else libcurl would hand the password to whatever proxy the environment happens to name. */
    curl_easy_setopt(curl, CURLOPT_PROXY, s->proxy_host != NULL ? s->proxy_host : "");
    curl_easy_setopt(curl, CURLOPT_PROXYPORT, (long)s->proxy_port);
    curl_easy_setopt(curl, CURLOPT_NOPROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BASIC);
    curl_easy_setopt(curl, CURLOPT_USERPWD, s->user_info);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, s->certificate_path);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, s->key_path);
    curl_easy_setopt(curl, CURLOPT_KEYPASSWD, s->key_password != NULL ? s->key_password : "");
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, s->trusts_anyone ? 0L : 1L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, s->trusts_anyone ? 0L : 2L);
    if (s->ca_path != NULL) {
        const bool is_folder = path_kind(s->ca_path) == PATH_FOLDER;

        curl_easy_setopt(curl, CURLOPT_CAINFO, is_folder ? NULL : s->ca_path);
        curl_easy_setopt(curl, CURLOPT_CAPATH, is_folder ? s->ca_path : NULL);
    }
}

struct registry *registry_create(const char *url, const struct registry_settings *settings,
                                 const atomic_bool *stopping, bool is_one_shot)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct registry *const r = NEW(struct registry);

    pthread_once(&once, start_curl);
    r->url = url;
    r->settings = settings;
    r->patience = (struct patience){url, stopping, is_one_shot ? PATIENCE_ONE_SHOT_MICROS : 0};
    r->curl = curl_easy_init();
    r->headers = curl_slist_append(NULL, "Content-Type: " MEDIA_TYPE);
    if (r->curl == NULL || r->headers == NULL ||
        curl_slist_append(r->headers, "Accept: " MEDIA_TYPE ", application/json") == NULL)
        memory_exhausted();
    curl_easy_setopt(r->curl, CURLOPT_HTTPHEADER, r->headers);
    curl_easy_setopt(r->curl, CURLOPT_USERAGENT, "weir/" WEIR_VERSION);
    curl_easy_setopt(r->curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(r->curl, CURLOPT_PATH_AS_IS, 1L); /* A subject may be "..". */
    curl_easy_setopt(r->curl, CURLOPT_TIMEOUT_MS,
                     (long)(settings->timeout_ms > 0 ? settings->timeout_ms : DEFAULT_TIMEOUT_MS));
    curl_easy_setopt(r->curl, CURLOPT_ERRORBUFFER, r->curl_error);
    curl_easy_setopt(r->curl, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(r->curl, CURLOPT_WRITEDATA, &r->body);
    curl_easy_setopt(r->curl, CURLOPT_XFERINFOFUNCTION, watch_request);
    curl_easy_setopt(r->curl, CURLOPT_XFERINFODATA, r);
    curl_easy_setopt(r->curl, CURLOPT_NOPROGRESS, 0L);
    set_security(r->curl, settings);
    return r;
}

void registry_free(struct registry *r)
{
    if (r == NULL)
        return;
    curl_easy_cleanup(r->curl);
    curl_slist_free_all(r->headers);
    json_decref(r->reply);
    buffer_free(&r->body);
    buffer_free(&r->reason);
    free(r);
}

/* Makes the request once, and puts its outcome in words. */
static CURLcode perform(struct registry *r)
{
    r->body.size = r->reason.size = 0;

    const CURLcode code = curl_easy_perform(r->curl);
    const struct span body = buffer_span(&r->body);

    curl_easy_getinfo(r->curl, CURLINFO_RESPONSE_CODE, &r->status);
    json_decref(r->reply);
    r->reply = json_loadb((const char *)body.data, body.size, 0, NULL);

    const char *const message = json_string_value(json_object_get(r->reply, "message"));
    if (code == CURLE_WRITE_ERROR) /* Only take_body() gives that. */
        buffer_printf(&r->reason, "the reply is over the limit of %s",
                      text_size(REPLY_BYTES_MAX).text);
    else if (code != CURLE_OK)
        buffer_add_text(&r->reason,
                        r->curl_error[0] != '\0' ? r->curl_error : curl_easy_strerror(code));
    else if (message != NULL)
        buffer_printf(&r->reason, "HTTP %ld, %s", r->status, message);
    else
        buffer_printf(&r->reason, "HTTP %ld", r->status);
    return code;
}

static bool may_pass(const struct registry *r, CURLcode code)
{
    switch (code) {
    case CURLE_OK:
        return r->status >= HTTP_SERVER_ERRORS || r->status == HTTP_TIMEOUT ||
               r->status == HTTP_TOO_MANY_REQUESTS;
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SSL_CONNECT_ERROR: /* Also a connection that is cut during the handshake. */
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
    case CURLE_ABORTED_BY_CALLBACK:
        return true;
    default:
        return false;
    }
}

static void aim(struct registry *r, const char *subject, const char *suffix)
{
    char *const escaped = curl_easy_escape(r->curl, subject, 0);

    if (escaped == NULL)
        memory_exhausted();

    char *const url = memory_printf("%s%ssubjects/%s%s", r->url,
                                    text_ends_with(r->url, "/") ? "" : "/", escaped, suffix);
    curl_easy_setopt(r->curl, CURLOPT_URL, url);
    free(url);
    curl_free(escaped);
}

/* True once the registry has answered for good, whatever it said. Both of our requests may be
 * repeated: a schema that is already there is not registered again. */
static bool post(struct registry *r, const char *subject, const char *suffix, struct error *err)
{
    CURLcode code;

    aim(r, subject, suffix);
    while (may_pass(r, code = perform(r))) {
        if (!patience_lasts(&r->patience, buffer_text(&r->reason), err))
            return false;
        patience_rest(&r->patience);
    }
    if (code == CURLE_OK)
        return true;
    return error_set(err, ERROR_SYSTEM, where_file(r->url),
                     code == CURLE_PEER_FAILED_VERIFICATION
                         ? "Name its authority with schema.registry.ssl.ca.location in the file "
                           "of --kafka-config."
                         : "Check the URL, and the schema.registry settings of --kafka-config.",
                     "could not ask the schema registry: %s", buffer_text(&r->reason));
}

static const char *hint_for(const struct registry *r)
{
    switch (r->status) {
    case HTTP_UNAUTHORIZED:
    case HTTP_FORBIDDEN:
        return "Check basic.auth.user.info in the file of --kafka-config, and that user's rights.";
    case HTTP_CONFLICT:
        return "Make the layout compatible, relax the subject's compatibility, or name another "
               "SUBJECT.";
    case HTTP_NOT_FOUND:
        return r->settings->only_looks_up
                   ? "Register what `weir schema` prints, or set auto.register.schemas=true."
                   : "Check the URL of CONFLUENT REPOSITORY.";
    default:
        return r->status >= HTTP_REDIRECTS && r->status < HTTP_BAD_REQUEST
                   ? "Redirects are not followed: name the registry's own URL."
                   : "Check the URL of CONFLUENT REPOSITORY, and the registry's log.";
    }
}

static bool read_id(struct registry *r, const char *subject, uint32_t *id, struct error *err)
{
    const json_t *const number = json_object_get(r->reply, "id");
    const json_int_t value = json_integer_value(number);

    if (r->status != HTTP_OK)
        return error_set(err, ERROR_INPUT, where_file(r->url), hint_for(r),
                         "the registry refused the schema of subject %.200s: %s", subject,
                         buffer_text(&r->reason));
    if (!json_is_integer(number) || value < 0 || value > INT32_MAX)
        return error_set(err, ERROR_SYSTEM, where_file(r->url), hint_for(r),
                         "the reply for subject %.200s holds no schema id", subject);
    *id = (uint32_t)value;
    patience_renew(&r->patience);
    return true;
}

bool registry_schema_id(struct registry *r, const char *subject, const char *schema, uint32_t *id,
                        struct error *err)
{
    json_t *const request = json_pack("{s:s}", "schema", schema);
    char *const text = json_dumps(request, JSON_COMPACT);

    if (text == NULL)
        memory_exhausted();
    curl_easy_setopt(r->curl, CURLOPT_COPYPOSTFIELDS, text);
    free(text);
    json_decref(request);

    /* Looking up comes first, since that takes only the right to read. */
    if (!post(r, subject, "", err))
        return false;
    if (r->status == HTTP_NOT_FOUND && !r->settings->only_looks_up &&
        !post(r, subject, "/versions", err))
        return false;
    return read_id(r, subject, id, err);
}
