/// Variables that release what they own when they leave scope.
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/// Calls drop_KIND(&variable) at the end of the scope. Initialise the variable where it is declared.
#define SCOPED(kind) __attribute__((cleanup(drop_##kind)))

/// Defines drop_KIND for `struct KIND *`, in terms of KIND_free(), which must accept NULL.
#define DEFINE_DROP(kind) \
	static inline void drop_##kind(struct kind **owner) \
	{ \
		kind##_free(*owner); \
	}

/// Hands a pointer on and leaves NULL behind, so that the scope frees nothing.
#define TAKE(pointer) \
	({ \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL; \
		taken_; \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}

static inline void drop_fd(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

/// For any pointer from malloc.
static inline void drop_memory(void *owner)
{
	free(*(void **)owner);
}

static inline void drop_file(FILE **file)
{
	if (*file)
		fclose(*file);
}

static inline void drop_dir(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}
