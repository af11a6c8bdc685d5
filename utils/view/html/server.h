/*
 * `view --serve`: the page, and its short calls on demand. A trace holds a program's secrets, so
 * the server listens only on loopback, answers only below a random path, which other users cannot
 * guess, and only to a Host that names loopback, which a web page that rebinds its own name cannot
 * send.
 */
#pragma once

#include "utils/view/html/data.h"

struct html_server;

/* Takes the port, or any free one for 0, so that a busy one is refused before the work begins. */
struct error *html_server_open(uint16_t port, struct html_server **out);
/* Answers on a thread of its own, which has the use of `data` and its trace until the closing. */
struct error *html_server_start(struct html_server *server, const struct html_data *data);
const char *html_server_url(const struct html_server *server);
void html_server_close(struct html_server *server);
DEFINE_AUTO(html_server_close, struct html_server *)
