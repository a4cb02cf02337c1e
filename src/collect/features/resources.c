/// Reads the records about resources other than heap blocks, such as descriptors, mappings and objects.
/// wire/resource_records.h describes them.
#include "account/blocks.h"
#include "account/live_resources.h"
#include "account/system_wide.h"
#include "base/memory.h"
#include "collect/core/feature.h"
#include "collect/intake/mappings.h"
#include "collect/intake/reader.h"
#include "wire/resource_records.h"

#include <string.h>

/// By row of the profile's resources.
struct resource_types {
	uint32_t keys[MAX_RESOURCES], traits[MAX_RESOURCES];
};

static struct resource_types *types_of(const struct incoming_record *in)
{
	return in->state;
}

/// The row of the resource that agents know by `key`; 0 if there is none.
static unsigned resources_row(const struct incoming_record *in, uint32_t key)
{
	for (unsigned row = 1; row < in->intake->accounts->profile->resources.count; row++)
		if (types_of(in)->keys[row] == key)
			return row;
	return 0;
}

static void read_type(const struct incoming_record *in)
{
	const struct resource_type_record *record = in->body;

	struct profile *profile = in->intake->accounts->profile;
	const char *name = record->texts, *description = name + strlen(name);
	description += description < (const char *)in->body + in->bytes;
	if (resources_row(in, record->key))
		return;
	size_t listed_count = !(record->traits & RESOURCE_UNLISTED);
	ARRAY_EACH(resource, &profile->resources)
		listed_count += !resource->is_unlisted;
	if (listed_count > MAX_LISTED_RESOURCES || profile->resources.count == MAX_RESOURCES) {
		profile_note(profile, "resource_limit", 0,
			     "Resources beyond the first %d kinds were not recorded.", MAX_LISTED_RESOURCES);
		return;
	}
	size_t row =
		array_add(&profile->resources, { .name = profile_intern(profile, name),
						 .description = profile_intern(profile, description),
						 .is_unlisted = (record->traits & RESOURCE_UNLISTED) != 0,
						 .sized = (record->traits & RESOURCE_SIZED) != 0,
						 .is_event = (record->traits & RESOURCE_IS_EVENT) != 0 });
	types_of(in)->keys[row] = record->key;
	types_of(in)->traits[row] = record->traits;
}

static void read_site(const struct incoming_record *in)
{
	const struct resource_site_record *record = in->body;
	struct reader *reader = in->reader;
	struct accounts *accounts = in->intake->accounts;
	struct origin origin = { .thread = reader->actor.thread,
				 .context = reader->context,
				 .entry = profile_intern(in->intake->accounts->profile, record->entry),
				 .resource = (uint16_t)resources_row(in, record->key) };
	uint32_t node = reader_node(reader);
	bool fits = origin.resource && accounts->site_count < accounts->site_capacity;
	reader->sites[record->slot % SITE_SLOT_COUNT] =
		fits ? accounts_site(accounts, node, accounts_origin(accounts, origin)) : 0;
}

/// Counts the event. If it is logged, it gets this text and, as a release, the stack that was sent just
/// before it.
static void begin_event(const struct incoming_record *in, const char *text, bool is_release)
{
	in->reader->event_count++;
	in->intake->accounts->log_text = text;
	in->intake->accounts->log_node =
		is_release && in->intake->settings->wants_free_stacks ? reader_node(in->reader) : 0;
}

static void end_block(struct actor actor, unsigned resource, uint64_t id)
{
	block_freed(actor, resource, id);
	live_resources_remove(actor.space, resource, id);
}

/// The thread of the record, in the address space that holds the resource.
static struct actor actor_for(const struct incoming_record *in, unsigned resource)
{
	struct actor actor = in->reader->actor;
	if (types_of(in)->traits[resource] & RESOURCE_SYSTEM_WIDE)
		actor.space = system_wide_space(actor.accounts);
	return actor;
}

static void read_created(const struct incoming_record *in)
{
	const struct created_record *record = in->body;
	begin_event(in, record->text, false);
	struct actor actor = in->reader->actor;
	uint32_t site = in->reader->sites[record->slot % SITE_SLOT_COUNT];
	unsigned resource = actor.accounts->origins.items[actor.accounts->sites[site].origin].resource;
	if (!site || resource == RESOURCE_HEAP)
		return;
	uint32_t traits = types_of(in)->traits[resource];
	actor = actor_for(in, resource);
	uint64_t size = traits & RESOURCE_SIZED ? record->size : 1;
	if (traits & RESOURCE_IS_EVENT) {
		struct block block = block_born_now(actor.accounts, size, site);
		block_count_allocation(actor, resource, record->id, block);
		block_release(actor, resource, record->id, block);
		block_record_free(actor, resource, record->id, block);
		return;
	}

	struct live_resource *held = live_resources_find(actor.space, resource, record->id);
	if (held && traits & RESOURCE_COUNTED) {
		held->reference_count++;
		return;
	}
	end_block(actor, resource, record->id);
	block_allocated(actor, resource, record->id, size, site);
	held = live_resources_add(actor.space, resource, record->id, record->text);
	held->anchor_resource = record->anchor_key ? (uint16_t)resources_row(in, record->anchor_key) : 0;
	held->anchor_id = record->anchor_id;
}

static struct live_resource *find_live_resource(const struct incoming_record *in, unsigned resource,
						uint64_t id)
{
	return live_resources_find(actor_for(in, resource).space, resource, id);
}

static void release(const struct incoming_record *in, unsigned resource, uint64_t id)
{
	struct live_resource *held = find_live_resource(in, resource, id);
	if (!held || !held->reference_count || --held->reference_count)
		return;
	bool is_system_wide = types_of(in)->traits[resource] & RESOURCE_SYSTEM_WIDE;
	bool needs_sweep = is_system_wide || held->anchor_resource;
	if (!is_system_wide)
		end_block(in->reader->actor, resource, id);
	if (needs_sweep)
		system_wide_sweep(in->intake->accounts, in->reader->actor.thread);
}

static void release_range(struct actor actor, unsigned resource, uint64_t first_id, uint64_t last_id)
{
	size_t count;
	for (const struct live_resource *all = live_resources_all(actor.space, &count); count--;)
		if (all[count].resource == resource && all[count].id >= first_id &&
		    all[count].id <= last_id && !all[count].is_confirmed)
			end_block(actor, resource, all[count].id);
}

static void read_released(const struct incoming_record *in)
{
	const struct released_record *record = in->body;
	begin_event(in, NULL, true);
	unsigned resource = resources_row(in, record->key);
	if (resource && record->first_id == record->last_id)
		release(in, resource, record->first_id);
	else if (resource)
		release_range(in->reader->actor, resource, record->first_id, record->last_id);
}

static void read_attempt(const struct incoming_record *in)
{
	const struct attempt_record *record = in->body;
	begin_event(in, NULL, true);
	unsigned resource = resources_row(in, record->key);
	struct live_resource *held = find_live_resource(in, resource, record->id);
	if (held && record->stage == ATTEMPT_BEGINS) {
		held->attempt_count++;
	} else if (held && held->attempt_count) {
		held->attempt_count--;
		if (record->stage == ATTEMPT_SUCCEEDED)
			release(in, resource, record->id);
	}
}

static void read_update(const struct incoming_record *in)
{
	const struct resource_update_record *record = in->body;
	struct actor actor = in->reader->actor;
	unsigned resource = resources_row(in, record->key);
	if (!resource)
		return;
	if (record->update == UPDATE_NO_OTHERS) {
		release_range(actor, resource, 0, UINT64_MAX);
		return;
	}
	struct live_resource *held = live_resources_find(actor.space, resource, record->id);
	if (!held && (record->update == UPDATE_INHERITED || record->update == UPDATE_PRESENT)) {
		held = live_resources_add(actor.space, resource, record->id, NULL);
		held->is_inherited = record->update == UPDATE_INHERITED;
	}
	if (!held)
		return;
	held->is_confirmed |= record->update == UPDATE_PRESENT;
	if (!*record->text)
		return;
	SCOPED(memory) char *old = held->text;
	held->text = record->update == UPDATE_REMARK && old
			     ? string_format("%.*s, %s", RESOURCE_MAX_TEXT_BYTES, old, record->text)
			     : string_copy(record->text);
}

static void read_extent(const struct incoming_record *in)
{
	const struct extent_record *record = in->body;
	begin_event(in, record->text, false);
	uint16_t slot = record->change.slot;
	if (!in->reader->image->ended)
		mappings_change(in->reader->actor, resources_row(in, record->key), record->change,
				slot < SITE_SLOT_COUNT ? in->reader->sites[slot] : 0);
}

struct id_list {
	ARRAY(uint64_t) ids;
};

static void list_id(void *list, uint64_t id, struct block block)
{
	(void)block;
	array_add(&((struct id_list *)list)->ids, id);
}

static void read_pool_reset(const struct incoming_record *in)
{
	const struct released_record *record = in->body;
	struct actor actor = in->reader->actor;
	struct id_list list = { 0 };
	live_table_each_within(space_table(actor.space, RESOURCE_HEAP), record->first_id, record->last_id,
			       list_id, &list);
	ARRAY_EACH(id, &list.ids) {
		block_log(actor, (struct log_event){ LOG_RELEASE, .id = *id });
		block_freed(actor, RESOURCE_HEAP, *id);
	}
	array_free(&list.ids);
}

static void read_mapping(const struct incoming_record *in)
{
	const struct mapping_change *change = in->body;
	if (!in->image->ended)
		mappings_change(in->reader->actor, mappings_resource(in->intake->accounts->profile), *change,
				change->slot < SITE_SLOT_COUNT ? in->reader->sites[change->slot] : 0);
}

static const struct record_handler records[] = {
	{ RECORD_RESOURCE_TYPE, read_type, offsetof(struct resource_type_record, texts) },
	{ RECORD_RESOURCE_SITE, read_site, offsetof(struct resource_site_record, entry) },
	{ RECORD_CREATED, read_created, offsetof(struct created_record, text) },
	{ RECORD_RELEASED, read_released, sizeof(struct released_record) },
	{ RECORD_RESOURCE_UPDATE, read_update, offsetof(struct resource_update_record, text) },
	{ RECORD_POOL_RESET, read_pool_reset, sizeof(struct released_record) },
	{ RECORD_EXTENT, read_extent, offsetof(struct extent_record, text) },
	{ RECORD_ATTEMPT, read_attempt, sizeof(struct attempt_record) },
	{ RECORD_MAPPING, read_mapping, sizeof(struct mapping_change) },
	{ 0 },
};

const struct feature resources_feature = { sizeof(struct resource_types), .records = records };
