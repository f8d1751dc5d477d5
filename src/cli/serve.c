/* cistern serve: the daemon's process. The port opens first, so that health checks are answered
 * while a second thread loads the data; the main thread only waits for a signal. */
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/util.h"
#include "cli/command.h"
#include "cluster/cluster.h"
#include "format/number.h"
#include "server/server.h"

enum {
    DEFAULT_TIMEOUT = 30
};

struct daemon {
    cistern_options engine;
    struct cistern_node_options node; /* In use if it has a store. */
    struct server *server;

    /* The loader's until it sets `loaded`. */
    cistern *db;
    cistern_status status;
    cistern_error err;
    atomic_bool loaded;
};

static void log_line(void *, const char *line)
{
    time_t now = time(nullptr);
    char stamp[32];

    strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&now, &(struct tm){}));
    cli_say("%s %s", stamp, line);
}

static const struct cistern_log daemon_log = { log_line };

static const char *default_data(char path[static PATH_MAX])
{
    const char *data_home = cli_variable("XDG_DATA_HOME"), *home = cli_variable("HOME");

    if (data_home && *data_home == '/')
        snprintf(path, PATH_MAX, "%s/cistern", data_home);
    else if (home)
        snprintf(path, PATH_MAX, "%s/.local/share/cistern", home);
    else
        cli_refuse(&cli_serve, "HOME is not set, so give a folder with --data");
    return path;
}

static void read_shard(struct cistern_node_options *node, const char *text)
{
    const char *slash = strchr(text, '/');
    uint64_t shard, n_shards;

    if (!slash || !cistern_parse_integer(&shard, (cistern_text){ text, (size_t)(slash - text) }) ||
        !cistern_parse_integer(&n_shards, cistern_text_of(slash + 1)) || shard >= n_shards ||
        n_shards > CISTERN_MAX_SHARDS)
        cli_refuse(&cli_serve,
                   "--shard must be I/N, such as 0/2: I counts from 0, and N is at most %d",
                   CISTERN_MAX_SHARDS);
    node->shard = (uint32_t)shard;
    node->n_shards = (uint32_t)n_shards;
}

/* Anyone can list a process's arguments, and the store's URL may hold a password. */
static const char *take_out_of_sight(char copy[PATH_MAX], const char *argument)
{
    if (snprintf(copy, PATH_MAX, "%s", argument) >= PATH_MAX)
        return argument;
    memset((char *)argument, '*', strlen(argument));
    return copy;
}

static void check_node(struct cistern_node_options *node, const char *shard,
                       const struct server_options *server)
{
    const char *scheme = server->tls_cert ? "https://" : "http://";

    if (!node->store && (shard || node->url))
        cli_refuse(&cli_serve,
                   "--shard and --advertise are for a node of a cluster; give --store too");
    if (node->url && strncmp(node->url, scheme, strlen(scheme)) != 0 &&
        strncmp(node->url, "https://", 8) != 0)
        cli_refuse(&cli_serve, "--advertise must be a URL like %sHOST:PORT", scheme);
    read_shard(node, shard ? shard : "0/1");
    node->key = server->api_key;
    node->trusted = server->tls_cert;
}

/* Blocked before any thread starts, so that all inherit it. Handlers would not do: OpenCL drivers
 * replace them. A closed socket and a file size limit then show as errors of the call. */
static sigset_t block_signals(void)
{
    sigset_t stops, blocked;

    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    blocked = stops;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    return stops;
}

static void announce(const struct daemon *daemon, double seconds)
{
    const struct cistern_node_options *node = &daemon->node;
    cistern_info info = cistern_get_info(daemon->db);

    if (node->store)
        cistern_log(&daemon_log, "serving shard %u/%u as %s", node->shard, node->n_shards,
                    node->url);
    cistern_log(&daemon_log,
                "ready after %.1f s: version %s, data in %s, %u threads (%s), %s, "
                "%.0f MiB of memory allowed",
                seconds, cistern_version(), node->store ? "PostgreSQL" : daemon->engine.data,
                info.threads, info.instructions,
                info.device ? info.device->name : "no OpenCL device",
                (double)info.max_memory / 0x1p20);
}

static void *load(void *context)
{
    struct daemon *daemon = context;
    double began = cistern_now();

    daemon->status = cistern_open(&daemon->db, &daemon->engine, &daemon->err);
    if (!daemon->node.url)
        daemon->node.url = server_url(daemon->server);
    if (daemon->status == CISTERN_OK && daemon->node.store)
        daemon->status = cistern_join(daemon->db, &daemon->node, &daemon->err);
    daemon->loaded = true;
    if (daemon->status != CISTERN_OK) {
        kill(getpid(), SIGTERM);
        return nullptr;
    }
    announce(daemon, cistern_now() - began);
    server_attach(daemon->server, daemon->db);
    return nullptr;
}

static cistern_status serve_until_stopped(struct daemon *daemon, const sigset_t *stops)
{
    pthread_t loader;

    if (pthread_create(&loader, nullptr, load, daemon) != 0)
        return cistern_fail(&daemon->err, CISTERN_ENOMEM, "cannot start a thread");
    sigwait(stops, &(int){});
    if (!daemon->loaded) {
        /* Nothing has been served, and the store survives an end at any moment. */
        cistern_log(&daemon_log, "stopped while loading");
        _exit(CLI_OK);
    }
    pthread_join(loader, nullptr);
    if (daemon->status == CISTERN_OK)
        cistern_log(&daemon_log, "stopping");
    return daemon->status;
}

static enum cli_exit run_daemon(struct daemon *daemon, const struct server_options *options)
{
    sigset_t stops = block_signals();
    cistern_status status = server_start(&daemon->server, options, &daemon->err);

    if (status == CISTERN_OK) {
        status = serve_until_stopped(daemon, &stops);
        server_stop(daemon->server);
    }
    if (daemon->db) {
        cistern_close(daemon->db);
        cistern_log(&daemon_log, "stopped");
    }
    if (status == CISTERN_EINVAL)
        cli_refuse(&cli_serve, "%s", daemon->err.message);
    return cli_conclude(status, &daemon->err);
}

static enum cli_exit run(struct cli_arguments arguments)
{
    struct daemon daemon = { .engine.log = log_line };
    struct server_options server = { .listen = "127.0.0.1:7411",
                                     .api_key = cli_variable("CISTERN_API_KEY"),
                                     .read_key = cli_variable("CISTERN_READ_KEY"),
                                     .timeout = DEFAULT_TIMEOUT,
                                     .log = daemon_log };
    const char *shard = nullptr;
    const struct cli_option options[] = {
        { "listen", "HOST:PORT", "the address; port 0 takes a free one (127.0.0.1:7411)",
          .text = &server.listen },
        { "data", "DIR", "the folder for everything stored (~/.local/share/cistern)",
          .text = &daemon.engine.data },
        { "store", "URL", "join the cluster on this postgresql:// database, in place of --data",
          .text = &daemon.node.store },
        { "shard", "I/N", "the share of the items that this node indexes, from 0 (0/1)",
          .text = &shard },
        { "advertise", "URL", "where other nodes reach this one (the listen address)",
          .text = &daemon.node.url },
        { "device", "DEVICE", "auto, cpu, opencl or opencl:N (auto)",
          .text = &daemon.engine.device },
        { "threads", "N", "threads for large jobs (the cores allowed)",
          .count = &daemon.engine.threads },
        { "max-memory", "SIZE", "such as 4G (80% of the machine or cgroup)",
          .size = &daemon.engine.max_memory },
        { "tls-cert", "FILE", "serve HTTPS with this PEM certificate chain",
          .text = &server.tls_cert },
        { "tls-key", "FILE", "the certificate's PEM private key", .text = &server.tls_key },
        { "timeout", "SECONDS", "how long a client may keep the server waiting (30)",
          .count = &server.timeout },
        { "log-requests", nullptr, "log a line for every request", .flag = &server.log_requests },
        {},
    };
    char path[PATH_MAX], store[PATH_MAX];

    cli_parse(&cli_serve, options, arguments);
    check_node(&daemon.node, shard, &server);
    if (daemon.node.store) {
        daemon.node.store = take_out_of_sight(store, daemon.node.store);
        daemon.engine.data = nullptr;
    } else if (!daemon.engine.data) {
        daemon.engine.data = default_data(path);
    }
    return run_daemon(&daemon, &server);
}

const struct cli_command cli_serve = {
    .name = "serve",
    .summary = "Run the daemon",
    .details = "Keys come from the environment alone, and clients send them as\n"
               "\"Authorization: Bearer KEY\":\n"
               "  CISTERN_API_KEY    allows everything; needed to listen beyond loopback\n"
               "  CISTERN_READ_KEY   allows every request that changes nothing\n",
    .environment = true,
    .run = run,
};
