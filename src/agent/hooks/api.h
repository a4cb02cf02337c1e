/// The agent's side of <heaptally.h>, and the signals that do the same from outside.
#pragma once

#include "agent/core/nolibc.h"

/// Answers a call of sysconf(). `next` gets every query but the header's own.
long api_sysconf(int query, long (*next)(int));

/// Installs handlers for the signals that the user has chosen, if any.
void api_listen(void);
