/// The thread that answers the sockets, so that a new process never waits for a round.
#pragma once

#include "base/error.h"

struct collector;
struct acceptor;

MUST_USE struct error *acceptor_open(struct collector *collector, struct acceptor **out);
void acceptor_free(struct acceptor *acceptor);
