/* Starting and stopping: the listening socket, the TLS files, and the wait for requests to end. */
#include "server/server.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/util.h"
#include "format/number.h"
#include "server/access.h"
#include "server/http.h"

struct server {
    struct service service;
    struct http http;
    int listener;
    char *cert, *key;
    char host[NI_MAXHOST], url[NI_MAXHOST + 48];
};

/* ---- The socket ---- */

/* HOST:PORT or [HOST]:PORT. Without a host, it is loopback. */
static cistern_status resolve(struct server *server, struct addrinfo **out, cistern_error *err)
{
    const char *listen = server->service.options.listen;
    const char *colon = strrchr(listen, ':'), *port = colon ? colon + 1 : listen;
    int size = colon ? (int)(colon - listen) : 0;
    bool bracketed = size >= 2 && listen[0] == '[' && listen[size - 1] == ']';
    char *host = server->host;
    uint64_t number;

    if (!cistern_parse_integer(&number, cistern_text_of(port)) || number > UINT16_MAX)
        return cistern_fail(err, CISTERN_EINVAL,
                            "cannot listen on \"%s\": give HOST:PORT, such as 127.0.0.1:7411",
                            listen);
    snprintf(host, sizeof server->host, "127.0.0.1");
    if (size > 0)
        snprintf(host, sizeof server->host, "%.*s", size - 2 * bracketed, listen + bracketed);

    int failure = getaddrinfo(host, port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, out);
    if (failure)
        return cistern_fail(err, CISTERN_EINVAL, "cannot listen on %s: %s", listen,
                            gai_strerror(failure));
    return CISTERN_OK;
}

/* Of a name's addresses, such as localhost's, more clients try the IPv4 one. */
static const struct addrinfo *preferred(const struct addrinfo *addresses)
{
    for (const struct addrinfo *address = addresses; address; address = address->ai_next)
        if (address->ai_family == AF_INET)
            return address;
    return addresses;
}

static cistern_status listen_at(struct server *server, const struct addrinfo *address,
                                cistern_error *err)
{
    const struct server_options *options = &server->service.options;
    bool loopback = access_is_loopback(address->ai_addr);

    CISTERN_TRY(access_check_options(options, loopback, err));
    server->listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (server->listener < 0 ||
        setsockopt(server->listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) != 0 ||
        bind(server->listener, address->ai_addr, address->ai_addrlen) != 0 ||
        listen(server->listener, SOMAXCONN) != 0)
        return cistern_fail(err, CISTERN_EIO, "cannot listen on %s: %s", options->listen,
                            strerror(errno));
    if (!loopback && !options->tls_cert)
        cistern_log(&options->log,
                    "without --tls-cert, keys and data cross the network unencrypted");
    return CISTERN_OK;
}

static cistern_status open_listener(struct server *server, cistern_error *err)
{
    struct addrinfo *addresses;

    CISTERN_TRY(resolve(server, &addresses, err));
    cistern_status status = listen_at(server, preferred(addresses), err);
    freeaddrinfo(addresses);
    return status;
}

static void write_url(struct server *server, const char *host, const char *port)
{
    bool six = strchr(host, ':') != nullptr;

    snprintf(server->url, sizeof server->url, "%s://%s%s%s:%s", server->cert ? "https" : "http",
             six ? "[" : "", host, six ? "]" : "", port);
}

static void announce(struct server *server)
{
    struct sockaddr_storage address = {};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

    getsockname(server->listener, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    write_url(server, host, port);
    cistern_log(&server->service.options.log, "listening on %s (a browser gets the console there)",
                server->url);
    if (strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0)
        gethostname(server->host, sizeof server->host - 1);
    write_url(server, server->host, port);
}

const char *server_url(const struct server *server)
{
    return server->url;
}

/* The usual soft limit, 1,024, would let connections take the descriptors that the store needs. */
static void allow_many_files(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

/* ---- TLS ---- */

static cistern_status read_pem(char **out, const char *path, cistern_error *err)
{
    FILE *file = fopen(path, "re");

    if (!file)
        return cistern_fail(err, CISTERN_EIO, "cannot read %s: %s", path, strerror(errno));
    bool found = getdelim(out, &(size_t){}, '\0', file) > 0 && strstr(*out, "-----BEGIN");
    fclose(file);
    return found ? CISTERN_OK : cistern_fail(err, CISTERN_EINVAL, "%s is not a PEM file", path);
}

static cistern_status read_tls_files(struct server *server, cistern_error *err)
{
    const struct server_options *options = &server->service.options;

    if (!options->tls_cert && !options->tls_key)
        return CISTERN_OK;
    if (!options->tls_cert || !options->tls_key)
        return cistern_fail(err, CISTERN_EINVAL, "TLS needs both --tls-cert and --tls-key");
    CISTERN_TRY(read_pem(&server->cert, options->tls_cert, err));
    return read_pem(&server->key, options->tls_key, err);
}

/* ---- The server ---- */

static cistern_status start(struct server *server, cistern_error *err)
{
    allow_many_files();
    CISTERN_TRY(read_tls_files(server, err));
    CISTERN_TRY(open_listener(server, err));

    cistern_status status = http_start(&server->http, &server->service, server->listener,
                                       server->cert, server->key, err);
    if (status == CISTERN_OK)
        announce(server);
    else
        server->listener = -1;
    return status;
}

cistern_status server_start(struct server **out, const struct server_options *options,
                            cistern_error *err)
{
    struct server *server = calloc(1, sizeof *server);

    if (!server)
        return cistern_no_memory(err);
    server->service.options = *options;
    server->listener = -1;

    cistern_status status = start(server, err);
    if (status == CISTERN_OK)
        *out = server;
    else
        server_stop(server);
    return status;
}

void server_attach(struct server *server, cistern *db)
{
    server->service.db = db;
}

/* The library would drop the replies of requests in flight, so they are waited for first. */
static void await_requests(struct service *service)
{
    double deadline = cistern_now() + service->options.timeout;

    while (service->requests > 0 && cistern_now() < deadline)
        nanosleep(&(struct timespec){ .tv_nsec = 5000000 }, nullptr);
    if (service->requests > 0)
        cistern_log(&service->options.log, "cancelling %zu requests that have not finished",
                    atomic_load(&service->requests));
}

void server_stop(struct server *server)
{
    server->service.stopping = true;
    http_quiesce(&server->http);
    if (server->listener >= 0)
        shutdown(server->listener, SHUT_RDWR); /* New clients are refused, not left waiting. */
    await_requests(&server->service);
    http_stop(&server->http);
    if (server->listener >= 0)
        close(server->listener);
    free(server->cert);
    free(server->key);
    free(server);
}
