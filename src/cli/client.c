/* The daemon's HTTP API through libcurl. */
#include "cli/client.h"

#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/util.h"
#include "cli/message.h"
#include "server/access.h"

enum {
    LONGEST_REPLY = 1 << 20,
    CONNECT_SECONDS = 20,
    SILENT_SECONDS = 600, /* A daemon that sends and takes nothing for so long is gone. */
    PATIENCE_SECONDS = 60,
    LONGEST_PAUSE_SECONDS = 5
};

/* ---- One exchange ---- */

static bool is_on_this_machine(const char *url)
{
    CURLU *parts = curl_url();
    char *host = nullptr;
    bool here = curl_url_set(parts, CURLUPART_URL, url, CURLU_GUESS_SCHEME) == CURLUE_OK &&
                curl_url_get(parts, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                access_names_loopback(host);

    curl_free(host);
    curl_url_cleanup(parts);
    return here;
}

static cistern_status begin(struct cli_client *client, cistern_error *err)
{
    client->http.longest_reply = LONGEST_REPLY;
    if (!cistern_http_client_open(&client->http, client->key, client->cacert))
        return cistern_no_memory(err);

    CURL *curl = client->http.curl;
    /* libcurl would hand even these requests, with the key and the records, to http_proxy. */
    if (is_on_this_machine(client->url))
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)SILENT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->curl_error);
    return CISTERN_OK;
}

static bool set_url(struct cli_client *client, const struct cli_request *request)
{
    struct cistern_buffer url = {};
    char *name = curl_easy_escape(client->http.curl, request->collection, 0);
    size_t base = strlen(client->url);

    while (base > 0 && client->url[base - 1] == '/')
        base--;
    bool set = name &&
               cistern_buffer_printf(&url, "%.*s/v1/collections/%s%s", (int)base, client->url, name,
                                     request->tail) &&
               curl_easy_setopt(client->http.curl, CURLOPT_URL, url.data) == CURLE_OK;
    curl_free(name);
    cistern_buffer_free(&url);
    return set;
}

static cistern_status exchange(struct cli_client *client, long *code,
                               const struct cli_request *request, cistern_error *err)
{
    char content_type[80];

    snprintf(content_type, sizeof content_type, "Content-Type: %s", request->content_type);
    struct curl_slist headers = { content_type };
    if (!set_url(client, request))
        return cistern_no_memory(err);
    curl_easy_setopt(client->http.curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(client->http.curl, CURLOPT_HTTPHEADER, &headers);
    curl_easy_setopt(client->http.curl, CURLOPT_POSTFIELDS, request->body.data);
    curl_easy_setopt(client->http.curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     (curl_off_t)request->body.size);
    cistern_buffer_clear(&client->http.reply);

    CURLcode result = curl_easy_perform(client->http.curl);
    curl_easy_setopt(client->http.curl, CURLOPT_HTTPHEADER, (struct curl_slist *)nullptr);
    if (result != CURLE_OK)
        return cistern_fail(err, CISTERN_EIO, "no answer from the daemon: %s%s",
                            client->curl_error[0] ? client->curl_error : curl_easy_strerror(result),
                            result == CURLE_COULDNT_CONNECT
                                ? "; start `cistern serve`, or give its address with --url"
                                : "");
    curl_easy_getinfo(client->http.curl, CURLINFO_RESPONSE_CODE, code);
    return CISTERN_OK;
}

/* ---- Replies ---- */

static uint64_t count_in(const json_t *reply, const char *key)
{
    const json_t *inner = json_object_get(json_object_get(reply, "error"), key);
    double count = json_number_value(inner ? inner : json_object_get(reply, key));

    return count > 0 && count < 1e18 ? (uint64_t)count : 0;
}

/* The daemon counts the lines of a request, which mean nothing to the user. */
static const char *without_line(const char *message)
{
    int end = 0;

    (void)sscanf(message, "line %*[0-9]: %n", &end);
    return message + end;
}

static cistern_status interpret(struct cli_refusal *refusal, long code, const json_t *reply,
                                cistern_error *err)
{
    const char *message =
        json_string_value(json_object_get(json_object_get(reply, "error"), "message"));

    if ((code == 200 || code == 201) &&
        (json_object_get(reply, "upserted") || json_object_get(reply, "type")))
        return CISTERN_OK;
    if (!message)
        return cistern_fail(err, CISTERN_EIO,
                            "the answer (status %ld) is not a Cistern daemon's; check --url", code);
    if (code == 401 || code == 403)
        return cistern_fail(err, CISTERN_EIO, "%s; set CISTERN_API_KEY to the daemon's key",
                            message);
    *refusal = (struct cli_refusal){ count_in(reply, "line"), count_in(reply, "upserted") };
    return cistern_fail(err, code == 400 || code == 413 ? CISTERN_EINVAL : CISTERN_EIO, "%s",
                        without_line(message));
}

static void pause_before_retry(struct cli_client *client, unsigned attempt)
{
    curl_off_t asked = 0;
    double seconds = 0.1 * (1 << CISTERN_MIN(attempt, 8));

    if (attempt == 0)
        cli_say("the daemon is busy (503); trying again");
    curl_easy_getinfo(client->http.curl, CURLINFO_RETRY_AFTER, &asked);
    seconds = CISTERN_MAX(seconds, (double)asked);
    usleep((useconds_t)(1e6 * CISTERN_MIN(seconds, LONGEST_PAUSE_SECONDS)));
}

cistern_status cli_client_send(struct cli_client *client, struct cli_refusal *refusal,
                               const struct cli_request *request, cistern_error *err)
{
    double deadline = cistern_now() + PATIENCE_SECONDS;
    long code;

    *refusal = (struct cli_refusal){};
    if (!client->http.curl)
        CISTERN_TRY(begin(client, err));
    for (unsigned attempt = 0;; attempt++) {
        CISTERN_TRY(exchange(client, &code, request, err));
        if (code != 503 || cistern_now() > deadline)
            break;
        pause_before_retry(client, attempt);
    }

    json_t *reply = json_loadb(client->http.reply.data, client->http.reply.size,
                               JSON_DECODE_INT_AS_REAL, nullptr);
    cistern_status status = interpret(refusal, code, reply, err);
    json_decref(reply);
    return status;
}

void cli_client_free(struct cli_client *client)
{
    cistern_http_client_close(&client->http);
}
