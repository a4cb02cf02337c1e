/// Sets of signals, written as a list: SIGNAL_SET(SIGINT, SIGTERM).
#pragma once

#include <signal.h>

#define SIGNAL_SET(...) signal_set_of((const int[]){ __VA_ARGS__, 0 })

static inline sigset_t signal_set_of(const int *signals)
{
	sigset_t set;
	sigemptyset(&set);
	for (; *signals; signals++)
		sigaddset(&set, *signals);
	return set;
}
