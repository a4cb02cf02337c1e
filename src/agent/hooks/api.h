/// Implements the calls of <heaptally.h>, and the signals that pause a recording or take a snapshot.
#pragma once

#include "agent/core/nolibc.h"

/// Answers a call of sysconf(). `next` gets every query but the header's own.
long api_sysconf(int query, long (*next)(int));

/// Installs handlers for the signals that the user has chosen, if any.
void api_listen(void);
