#include "base/http_client.h"

static size_t keep_reply(char *bytes, size_t one, size_t size, void *context)
{
    struct cistern_http_client *client = context;
    bool fits = !client->longest_reply || client->reply.size + size <= client->longest_reply;

    return fits && cistern_buffer_append(&client->reply, bytes, size) ? one * size : 0;
}

bool cistern_http_client_open(struct cistern_http_client *client, const char *key,
                              const char *trusted)
{
    CURL *curl = client->curl = curl_easy_init();

    if (!curl)
        return false;
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, client);
    if (key)
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);

    /* Options that are strings are copied, which can fail. */
    return curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https") == CURLE_OK &&
           (!key || curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, key) == CURLE_OK) &&
           (!trusted || curl_easy_setopt(curl, CURLOPT_CAINFO, trusted) == CURLE_OK);
}

void cistern_http_client_close(struct cistern_http_client *client)
{
    curl_easy_cleanup(client->curl);
    cistern_buffer_free(&client->reply);
}
