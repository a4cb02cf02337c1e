/// Records resources other than the heap.
///
/// A hook makes the real call outside the thread's guard, so that what the call allocates is seen. It tells
/// of a release before that call, and of a creation after it. Nothing here changes `errno`.
#pragma once

#include "agent/core/sites.h"
#include "wire/resource_records.h"

/// Lives as long as the process. Types of one name are one resource in the profile.
struct resource_type {
	const char *name, *description;
	uint32_t traits; ///< Of `enum resource_trait`.
	_Atomic uint32_t key; ///< 0 until the collector has it.
};

struct creation {
	/// The function that the program called. It is known by its address, so it must never change.
	const char *entry;
	uint64_t id;
	uint64_t size; ///< Ignored unless the type is sized.
	const char *text; ///< A path, an address or a type's name; may be NULL.
	/// A system-wide resource that cannot end before this one, or NULL.
	struct resource_type *anchor;
	uint64_t anchor_id;
};

/// `caller` is the hook's CALLER(). Does nothing while the recording is paused.
void resource_created(struct resource_type *type, struct creation creation, struct caller caller);
/// Ids that are not live are ignored.
void resource_released_range(struct resource_type *type, uint64_t first_id, uint64_t last_id);

static inline void resource_released(struct resource_type *type, uint64_t id)
{
	resource_released_range(type, id, id);
}

/// For a release that may fail or take long: one call before it and one after. If the id has been given out
/// again in between, the new one stays live.
void resource_releasing(struct resource_type *type, uint64_t id);
void resource_settle(struct resource_type *type, uint64_t id, bool released);

/// Before a new recording in the same process, whose collector has been told of no type.
void resources_forget_types(void);

/// Whether creations are being recorded, for a hook that would spare itself some work.
bool resources_are_recorded(void);

// For trackers with records of their own. The caller is inside the guard.

/// Makes the resource exist in the profile, even if none is ever created, and returns its key.
uint32_t resource_declare(struct thread *self, struct resource_type *type);
/// `text` may be NULL.
void resource_report_update(struct thread *self, struct resource_type *type, enum resource_update update,
			    uint64_t id, const char *text);
/// The slot of the running stack's site.
uint32_t resource_site(struct thread *self, struct resource_type *type, const char *entry,
		       struct caller caller);
