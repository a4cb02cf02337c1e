/// A temporary folder that is the current one while a test program runs.
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/// The set-up for cmocka_run_group_tests().
static inline int scratch_enter(void **state)
{
	static char path[] = "/tmp/heaptally-test-XXXXXX";
	*state = mkdtemp(path);
	return *state ? chdir(path) : -1;
}

static inline int scratch_remove(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

/// The matching tear-down.
static inline int scratch_leave(void **state)
{
	return nftw(*state, scratch_remove, 8, FTW_DEPTH | FTW_PHYS);
}
