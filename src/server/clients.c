/* The list of connections, and its watchdog. */
#include "server/clients.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/util.h"

static const double check_seconds = 0.05;

static void *watch(void *context)
{
    struct clients *clients = context;

    pthread_mutex_lock(&clients->lock);
    while (clients->watching) {
        double now = cistern_now();
        struct timespec wake = { .tv_sec = (time_t)now + 1 };

        for (struct client *client = LIST_FIRST(&clients->list); client;
             client = LIST_NEXT(client, link)) {
            if (client->deadline < now) {
                client_reset_if_unframed(client);
                shutdown(client->socket, SHUT_RDWR);
            }
        }
        pthread_cond_clockwait(&clients->stop_asked, &clients->lock, CLOCK_MONOTONIC, &wake);
    }
    pthread_mutex_unlock(&clients->lock);
    return nullptr;
}

cistern_status clients_start(struct clients *clients, cistern_error *err)
{
    *clients = (struct clients){ .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .stop_asked = PTHREAD_COND_INITIALIZER,
                                 .watching = true };
    if (pthread_create(&clients->watchdog, nullptr, watch, clients) == 0)
        return CISTERN_OK;
    clients->watching = false;
    return cistern_fail(err, CISTERN_ENOMEM, "cannot start a thread");
}

void clients_stop(struct clients *clients)
{
    if (!clients->watching)
        return;
    pthread_mutex_lock(&clients->lock);
    clients->watching = false;
    pthread_cond_signal(&clients->stop_asked);
    pthread_mutex_unlock(&clients->lock);
    pthread_join(clients->watchdog, nullptr);
    pthread_cond_destroy(&clients->stop_asked);
}

void clients_add(struct clients *clients, struct client *client)
{
    pthread_mutex_lock(&clients->lock);
    LIST_INSERT_HEAD(&clients->list, client, link);
    pthread_mutex_unlock(&clients->lock);
}

void clients_remove(struct clients *clients, struct client *client)
{
    pthread_mutex_lock(&clients->lock);
    LIST_REMOVE(client, link);
    pthread_mutex_unlock(&clients->lock);
}

bool client_has_gone(void *context)
{
    struct client *client = context;
    struct pollfd hangup = { client->socket, POLLRDHUP };
    double now = cistern_now();

    if (now >= client->next_check) {
        client->next_check = now + check_seconds;
        if (poll(&hangup, 1, 0) > 0)
            client->gone = true;
    }
    return client->gone;
}

/* The socket's option covers the end of the process. */
void client_set_unframed(struct client *client, bool unframed)
{
    if (atomic_exchange(&client->unframed, unframed) != unframed)
        setsockopt(client->socket, SOL_SOCKET, SO_LINGER, &(struct linger){ unframed, 0 },
                   sizeof(struct linger));
}

/* To connect to no address resets the connection, and leaves the descriptor to its owner. */
void client_reset_if_unframed(struct client *client)
{
    if (client->unframed)
        (void)connect(client->socket, &(struct sockaddr){ AF_UNSPEC }, sizeof(struct sockaddr));
}

void clients_reset_unframed(struct clients *clients)
{
    pthread_mutex_lock(&clients->lock);
    for (struct client *client = LIST_FIRST(&clients->list); client;
         client = LIST_NEXT(client, link))
        client_reset_if_unframed(client);
    pthread_mutex_unlock(&clients->lock);
}

void client_linger(struct client *client)
{
    struct pollfd readable = { client->socket, POLLIN };
    char dropped[1 << 16];

    shutdown(client->socket, SHUT_WR);
    while (cistern_now() < client->deadline && poll(&readable, 1, -1) > 0) {
        ssize_t size = recv(client->socket, dropped, sizeof dropped, MSG_DONTWAIT);

        if (size == 0 || (size < 0 && errno != EAGAIN))
            break;
    }
}
