/* Open connections, and a thread that cuts off those that keep the server waiting. The library's
 * own timeout would not do: every byte renews it, and it counts the server's time as the client's.
 *
 * `lock` guards the list. A socket is closed only after its client has left the list. */
#ifndef CISTERN_SERVER_CLIENTS_H
#define CISTERN_SERVER_CLIENTS_H

#include <pthread.h>
#include <sys/queue.h>

#include "server/service.h"

struct client {
    LIST_ENTRY(client) link;
    int socket;
    _Atomic double deadline;   /* By cistern_now(). Infinite while the server works. */
    _Atomic double next_check; /* When client_has_gone() next asks the kernel. */
    atomic_bool gone;
    atomic_bool unframed; /* See client_set_unframed(). */
};

struct clients {
    LIST_HEAD(, client) list;
    pthread_mutex_t lock;
    pthread_cond_t stop_asked;
    pthread_t watchdog;
    bool watching;
};

cistern_status clients_start(struct clients *clients, cistern_error *err);

/* Accepts a zeroed struct. The list must be empty. */
void clients_stop(struct clients *clients);

void clients_add(struct clients *clients, struct client *client);
void clients_remove(struct clients *clients, struct client *client);

/* A cistern_cancel callback for a struct client. Cheap enough to call often. */
bool client_has_gone(void *client);

/* HTTP/1.0, which proxies often speak, has no chunks: a stream ends when its connection does. So
 * while one is unfinished, every way of closing must reset it, or a part would pass for the whole.
 */
void client_set_unframed(struct client *client, bool unframed);
void client_reset_if_unframed(struct client *client);
void clients_reset_unframed(struct clients *clients);

/* Reads and drops what the client still sends, until it closes or its deadline passes. Closing a
 * socket with unread bytes would reset it, and the client would never see the reply. */
void client_linger(struct client *client);

#endif
