/* Who may ask. With keys, a request must carry one. Without, the daemon listens on loopback alone,
 * and must tell its user's own programs from a web page that the user happens to visit. */
#ifndef CISTERN_SERVER_ACCESS_H
#define CISTERN_SERVER_ACCESS_H

#include <sys/socket.h>

#include "server/exchange.h"

bool access_is_loopback(const struct sockaddr *address);

/* Whether HOST or HOST:PORT is localhost or a loopback address. */
bool access_names_loopback(const char *host);

/* Refuses keys that cannot work as meant, and a keyless daemon beyond loopback. */
cistern_status access_check_options(const struct server_options *options, bool loopback,
                                    cistern_error *err);

/* Decides whether the request may take its route, and sets `may_write`. */
cistern_status access_check(struct request *request, const struct request_head *head);
cistern_status access_check_write(struct request *request);

#endif
