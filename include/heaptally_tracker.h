/* What a tracker for `heaptally run --track ./NAME.so` is made of. `heaptally module` writes such trackers;
 * one written by hand is a shared library that defines `heaptally_tracker`.
 *
 * It is loaded into every recorded process before main(). Calls of each hooked function, from any library
 * loaded then or later, go to its hook. The tracker's own frames are left out of stacks.
 */
#ifndef HEAPTALLY_TRACKER_H
#define HEAPTALLY_TRACKER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes with any of the layouts below. A tracker of another version is refused. */
#define HEAPTALLY_TRACKER_VERSION 1
#define HEAPTALLY_TRACKER_MAX_RESOURCES 16

/* Each has a size in bytes. Otherwise each counts 1. */
#define HEAPTALLY_RESOURCE_SIZED 1u
/* Creating an id that is live adds a reference, and releasing drops one. */
#define HEAPTALLY_RESOURCE_COUNTED 2u

struct heaptally_resource {
	const char *name; /* For --resource. */
	const char *description;
	uint32_t flags;
	uint32_t key; /* The agent's; starts as 0. */
};

struct heaptally_hook {
	const char *symbol;
	void *hook;
	/* The address of a null function pointer, which gets the real function before the hook is called. */
	void *original;
};

/* The agent's side. Any thread may call these, and none changes errno. */
struct heaptally_host {
	/* Before a call that may create something. If a hook inside that call reports the same resource last,
	 * it is not reported again. */
	void (*creating)(void);
	/* After the call. `function` must be a string that never changes. `text` may be NULL, and is copied.
	 */
	void (*created)(struct heaptally_resource *resource, const char *function, uint64_t id, uint64_t size,
			const char *text);
	/* Before a call that is sure to release it. Ids that are not live are ignored. */
	void (*released)(struct heaptally_resource *resource, uint64_t id);
	/* Before and after a call that may fail to. */
	void (*releasing)(struct heaptally_resource *resource, uint64_t id);
	void (*settle)(struct heaptally_resource *resource, uint64_t id, int released);
};

struct heaptally_tracker {
	uint32_t version; /* HEAPTALLY_TRACKER_VERSION */
	struct heaptally_resource *resources;
	size_t resource_count;
	const struct heaptally_hook *hooks;
	size_t hook_count;
	const struct heaptally_host *host; /* The agent sets it before any hook is called. */
};

extern __attribute__((visibility("default"))) struct heaptally_tracker heaptally_tracker;

#ifdef __cplusplus
}
#endif

#endif
