/// The thread that answers the sockets, so that a new process never waits for a round.
#pragma once

#include "base/error.h"

struct collector;
struct door;

MUST_USE struct error *door_open(struct collector *collector, struct door **out);
void door_free(struct door *door);
