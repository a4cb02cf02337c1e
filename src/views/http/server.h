/// The HTTP server of `heaptally view`. It listens on the loopback interface, and requires a secret in the
/// URL.
#pragma once

#include "views/http/viewed_profile.h"

struct server;

/// Starts the server's threads, which use `viewed` until server_free(). They load its file again whenever a
/// page polls and the file has changed. A `port` of 0 takes a free one.
MUST_USE struct error *server_start(struct viewed_profile *viewed, uint16_t port, struct server **out);
/// Waits for the requests under way.
void server_free(struct server *server);
DEFINE_DROP(server)

uint16_t server_port(const struct server *server);
/// The page's address, which holds a secret.
const char *server_address(const struct server *server);
/// An address that leads to the page once only. Other users can read a browser's arguments, so give it this.
const char *server_one_time_address(const struct server *server);
