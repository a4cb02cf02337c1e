/// Writes the records about resources other than the heap.
#include "agent/resources/resource.h"

#include "agent/core/upcalls.h"
#include "agent/core/writer.h"

#include <string.h>

enum {
	ENTRY_BITS = 13,
	/// Further entry points and types' names share one row for each resource.
	MAX_ENTRIES = 3 << (ENTRY_BITS - 2)
};

/// A pair of a type and an entry point. Its index tells sites with one stack apart.
struct entry {
	_Atomic uint64_t hash; ///< Taking it takes the row.
	const char *name;
	_Atomic uint32_t key; ///< Stored last.
};

static struct entry entries[1 << ENTRY_BITS];
static _Atomic uint32_t entry_count;
static struct resource_type *declared[1024];
static _Atomic size_t declared_count;

static uint32_t entry_index(uint32_t key, const char *name)
{
	uint64_t hash = ((uintptr_t)name * 0x9e3779b97f4a7c15u + key) | 1;
	for (uint32_t i = (uint32_t)((hash * 0x9e3779b97f4a7c15u) >> (64 - ENTRY_BITS));; i++) {
		struct entry *entry = &entries[i % LENGTH(entries)];
		uint64_t found = atomic_load_explicit(&entry->hash, memory_order_relaxed);
		if (found == hash && entry->key == key && entry->name == name)
			return i % LENGTH(entries);
		if (!found && entry_count >= MAX_ENTRIES && name)
			return entry_index(key, NULL);
		// A row that another thread is still filling is passed over, at the cost of a second one.
		if (!found && atomic_compare_exchange_strong(&entry->hash, &found, hash)) {
			entry_count++;
			entry->name = name;
			entry->key = key;
			return i % LENGTH(entries);
		}
	}
}

/// Returns the end, which is not terminated.
static char *put_text(char *at, const char *text, size_t max_bytes)
{
	return text ? mempcpy(at, text, strnlen(text, max_bytes)) : at;
}

uint32_t resource_declare(struct thread *self, struct resource_type *type)
{
	if (likely(type->key))
		return atomic_load(&type->key);
	uint32_t key = 2166136261u;
	for (const char *at = type->name; *at; at++)
		key = (key ^ (unsigned char)*at) * 16777619u;
	key += !key;

	struct resource_type_record *record =
		writer_begin(self, sizeof *record + 2 * (size_t)RESOURCE_MAX_NAME_BYTES);
	*record = (struct resource_type_record){ key, type->traits };
	char *end = put_text(record->texts, type->name, RESOURCE_MAX_NAME_BYTES - 1);
	*end++ = '\0';
	end = put_text(end, type->description, RESOURCE_MAX_NAME_BYTES);
	writer_end(self, RECORD_RESOURCE_TYPE, (size_t)(end - (char *)record));
	size_t index = declared_count++;
	if (index < LENGTH(declared))
		declared[index] = type;
	type->key = key;
	return key;
}

void resources_forget_types(void)
{
	for (size_t i = 0; i < declared_count && i < LENGTH(declared); i++)
		declared[i]->key = 0;
	declared_count = 0;
}

void resource_send_site(struct thread *self, union site_kind kind, uint32_t slot)
{
	const struct entry *entry = &entries[kind.entry];
	struct resource_site_record *record = writer_begin(self, sizeof *record + RESOURCE_MAX_NAME_BYTES);
	*record = (struct resource_site_record){ entry->key, slot };
	char *end = put_text(record->entry, entry->name, RESOURCE_MAX_NAME_BYTES);
	writer_end(self, RECORD_RESOURCE_SITE, (size_t)(end - (char *)record));
}

uint32_t resource_site(struct thread *self, struct resource_type *type, const char *entry,
		       struct caller caller)
{
	uint16_t index = (uint16_t)entry_index(resource_declare(self, type), entry);
	return site_slot(self, (union site_kind){ .entry = index, .resource = 1 }, caller, SIZE_MAX);
}

bool resources_are_recorded(void)
{
	return agent_is_recording() && agent.control->mode == MODE_RECORDING && !agent.is_excluded &&
	       !thread_current->is_paused;
}

void resource_created(struct resource_type *type, struct creation creation, struct caller caller)
{
	struct thread *self = thread_enter();
	if (self && resources_are_recorded()) {
		uint32_t slot = resource_site(self, type, creation.entry, caller);
		uint32_t anchor_key = creation.anchor ? resource_declare(self, creation.anchor) : 0;
		size_t text_bytes = creation.text ? strnlen(creation.text, RESOURCE_MAX_TEXT_BYTES) : 0;
		struct created_record *record = writer_begin(self, sizeof *record + text_bytes);
		*record = (struct created_record){ creation.id, creation.size, creation.anchor_id, anchor_key,
						   slot };
		char *end = put_text(record->text, creation.text, text_bytes);
		writer_end(self, RECORD_CREATED, (size_t)(end - (char *)record));
	}
	thread_leave(self);
}

void resource_released_range(struct resource_type *type, uint64_t first_id, uint64_t last_id)
{
	struct thread *self = thread_enter();
	if (self) {
		uint32_t key = resource_declare(self, type);
		if (agent.settings.wants_free_stacks)
			site_send_stack(self, CALLER());
		struct released_record *record = writer_begin(self, sizeof *record);
		*record = (struct released_record){ first_id, last_id, key };
		writer_end(self, RECORD_RELEASED, sizeof *record);
	}
	thread_leave(self);
}

static void report_attempt(struct resource_type *type, uint64_t id, enum attempt_stage stage)
{
	struct thread *self = thread_enter();
	if (self) {
		struct attempt_record record = { id, resource_declare(self, type), stage };
		if (agent.settings.wants_free_stacks)
			site_send_stack(self, CALLER());
		writer_put(self, RECORD_ATTEMPT, &record, sizeof record);
	}
	thread_leave(self);
}

void resource_releasing(struct resource_type *type, uint64_t id)
{
	report_attempt(type, id, ATTEMPT_BEGINS);
}

void resource_settle(struct resource_type *type, uint64_t id, bool released)
{
	report_attempt(type, id, released ? ATTEMPT_SUCCEEDED : ATTEMPT_FAILED);
}

void resource_report_update(struct thread *self, struct resource_type *type, enum resource_update update,
			    uint64_t id, const char *text)
{
	uint32_t key = resource_declare(self, type);
	size_t text_bytes = text ? strnlen(text, RESOURCE_MAX_TEXT_BYTES) : 0;
	struct resource_update_record *record = writer_begin(self, sizeof *record + text_bytes);
	*record = (struct resource_update_record){ id, key, update };
	put_text(record->text, text, text_bytes);
	writer_end(self, RECORD_RESOURCE_UPDATE, sizeof *record + text_bytes);
}
