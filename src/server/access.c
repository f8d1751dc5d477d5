/* Keys, and the checks of Host and Origin that stand in for them. */
#include "server/access.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <nettle/memops.h>
#include <nettle/sha2.h>

#include "base/util.h"
#include "server/routes.h"

static bool is_loopback_ipv4(struct in_addr address)
{
    return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool access_is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return is_loopback_ipv4(((const struct sockaddr_in *)address)->sin_addr);
    return address->sa_family == AF_INET6 &&
           IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

static bool fits_in_header(const char *key)
{
    while (key && *key)
        if (!isgraph((unsigned char)*key++))
            return false;
    return true;
}

cistern_status access_check_options(const struct server_options *options, bool loopback,
                                    cistern_error *err)
{
    if (!options->api_key && !loopback)
        return cistern_fail(err, CISTERN_EINVAL,
                            "other machines could reach %s; set CISTERN_API_KEY, or listen on "
                            "loopback",
                            options->listen);
    if (options->read_key && (!options->api_key || !strcmp(options->api_key, options->read_key)))
        return cistern_fail(err, CISTERN_EINVAL,
                            "CISTERN_READ_KEY needs a different CISTERN_API_KEY beside it");
    if (!fits_in_header(options->api_key) || !fits_in_header(options->read_key))
        return cistern_fail(err, CISTERN_EINVAL,
                            "a key must be printable ASCII, without spaces or line breaks");
    return CISTERN_OK;
}

/* ---- With keys ---- */

static void digest_of(uint8_t *out, cistern_text text)
{
    struct sha256_ctx hash;

    sha256_init(&hash);
    sha256_update(&hash, text.size, (const uint8_t *)text.data);
    sha256_digest(&hash, SHA256_DIGEST_SIZE, out);
}

/* Digests are compared, so that the time tells nothing of the key, whatever the lengths. */
static bool is_key(const uint8_t *offered, const char *key)
{
    uint8_t digest[SHA256_DIGEST_SIZE];

    if (!key)
        return false;
    digest_of(digest, cistern_text_of(key));
    return memeql_sec(offered, digest, sizeof digest);
}

/* libmicrohttpd leaves blanks at the end of a header's value, though they are no part of it. */
static cistern_text without_blanks(const char *value)
{
    cistern_text text = cistern_text_of(value + strspn(value, " "));

    while (text.size > 0 && isblank((unsigned char)text.data[text.size - 1]))
        text.size--;
    return text;
}

static cistern_status check_key(struct request *request, const char *authorization)
{
    static const char scheme[] = "Bearer ";
    const struct server_options *options = &request->service->options;
    uint8_t offered[SHA256_DIGEST_SIZE];

    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return request_refuse(request, REFUSAL_UNAUTHORIZED,
                              "this needs a key, sent as \"Authorization: Bearer KEY\"");
    digest_of(offered, without_blanks(authorization + strlen(scheme)));
    request->may_write = is_key(offered, options->api_key);
    if (!request->may_write && !is_key(offered, options->read_key))
        return request_refuse(request, REFUSAL_UNAUTHORIZED, "the key is wrong");
    return CISTERN_OK;
}

/* ---- Without ---- */

bool access_names_loopback(const char *host)
{
    const char *port = strrchr(host, ':');
    size_t size =
        port && !port[1 + strspn(port + 1, "0123456789")] ? (size_t)(port - host) : strlen(host);
    struct in_addr address;
    char name[INET_ADDRSTRLEN] = "";

    if (size >= sizeof name)
        return false;
    memcpy(name, host, size);
    return strcasecmp(name, "localhost") == 0 || strcmp(name, "[::1]") == 0 ||
           (inet_pton(AF_INET, name, &address) == 1 && is_loopback_ipv4(address));
}

static bool is_own_origin(const struct request *request, const struct request_head *head)
{
    const char *scheme = request->service->options.tls_cert ? "https://" : "http://";

    return head->host && strncmp(head->origin, scheme, strlen(scheme)) == 0 &&
           strcasecmp(head->origin + strlen(scheme), head->host) == 0;
}

/* Browsers send no Origin for an image or a script, but they do say where the page came from. */
static bool is_from_other_site(const struct request *request, const struct request_head *head)
{
    if (head->origin)
        return !is_own_origin(request, head);
    return head->fetch_site && strcmp(head->fetch_site, "same-origin") != 0 &&
           strcmp(head->fetch_site, "none") != 0 && request->route->access != ACCESS_OPEN;
}

static cistern_status check_local(struct request *request, const struct request_head *head)
{
    /* Any other name could be one that a web page has pointed at this machine. */
    if (head->host && !access_names_loopback(head->host))
        return request_refuse(request, REFUSAL_FORBIDDEN,
                              "without a key the Host must be localhost or a loopback address, "
                              "not \"%.80s\"; set CISTERN_API_KEY to use other names",
                              head->host);
    if (is_from_other_site(request, head))
        return request_refuse(request, REFUSAL_FORBIDDEN,
                              "a web page from another Origin may not use a daemon without a key");
    request->may_write = true;
    return CISTERN_OK;
}

cistern_status access_check_write(struct request *request)
{
    if (!request->may_write)
        return request_refuse(request, REFUSAL_FORBIDDEN,
                              "the read key cannot change anything; use the API key");
    return CISTERN_OK;
}

cistern_status access_check(struct request *request, const struct request_head *head)
{
    if (!request->service->options.api_key)
        return check_local(request, head);
    if (request->route->access == ACCESS_OPEN)
        return CISTERN_OK;
    CISTERN_TRY(check_key(request, head->authorization));
    return request->route->access == ACCESS_WRITE ? access_check_write(request) : CISTERN_OK;
}
