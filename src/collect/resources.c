#include "collect/resources.h"

#include "collect/holdings.h"
#include "collect/reader.h"
#include "wire/resource_records.h"

#include <string.h>

struct resource_event {
	struct collector *collector;
	struct reader *reader;
	const void *body;
	size_t bytes;
};

unsigned resources_row(const struct collector *collector, uint32_t key)
{
	for (unsigned row = 1; row < collector->profile->resources.count; row++)
		if (collector->resource_types.keys[row] == key)
			return row;
	return 0;
}

static void read_type(const struct resource_event *event)
{
	const struct resource_type_record *record = event->body;
	struct collector *collector = event->collector;
	struct profile *profile = collector->profile;
	const char *name = record->texts, *description = name + strlen(name);
	description += description < (const char *)event->body + event->bytes;
	if (resources_row(collector, record->key))
		return;
	if (profile->resources.count == MAX_RESOURCES) {
		profile_note(profile, "resource_limit", 0,
			     "Resources beyond the first %d kinds were not recorded.", MAX_RESOURCES);
		return;
	}
	size_t row = array_add(&profile->resources, { .name = profile_intern(profile, name),
						      .description = profile_intern(profile, description),
						      .sized = (record->traits & RESOURCE_SIZED) != 0 });
	collector->resource_types.keys[row] = record->key;
	collector->resource_types.traits[row] = record->traits;
}

static void read_site(const struct resource_event *event)
{
	const struct resource_site_record *record = event->body;
	struct reader *reader = event->reader;
	struct books *books = event->collector->books;
	struct origin origin = { .thread = reader->actor.thread,
				 .context = reader->context,
				 .entry = profile_intern(event->collector->profile, record->entry),
				 .resource = (uint16_t)resources_row(event->collector, record->key) };
	uint32_t node = reader->path.items[reader->path.count - 1];
	bool fits = origin.resource && books->site_count < books->site_capacity;
	reader->sites[record->slot % SITE_SLOT_COUNT] =
		fits ? books_site(books, node, books_origin(books, origin)) : 0;
}

static void end_block(struct actor actor, unsigned resource, uint64_t id)
{
	if (block_freed(actor, resource, id))
		holdings_remove(actor.image, resource, id);
}

static void read_created(const struct resource_event *event)
{
	const struct created_record *record = event->body;
	struct actor actor = event->reader->actor;
	uint32_t site = event->reader->sites[record->slot % SITE_SLOT_COUNT];
	unsigned resource = actor.books->origins.items[actor.books->accounts[site].origin].resource;
	if (!site || resource == RESOURCE_HEAP)
		return;
	uint32_t traits = event->collector->resource_types.traits[resource];
	uint64_t size = traits & RESOURCE_SIZED ? record->size : 1;
	if (traits & RESOURCE_FLEETING) {
		struct block block = block_born_now(actor.books, size, site);
		block_count_birth(actor, resource, record->id, block);
		block_release(actor, resource, record->id, block);
		block_bury(actor, resource, record->id, block);
		return;
	}

	struct holding *holding = holdings_find(actor.image, resource, record->id);
	if (holding && traits & RESOURCE_COUNTED) {
		holding->reference_count++;
		return;
	}
	end_block(actor, resource, record->id);
	block_allocated(actor, resource, record->id, size, site);
	holdings_add(actor.image, resource, record->id, record->text);
}

static void release(const struct resource_event *event, unsigned resource, uint64_t id)
{
	struct holding *holding = holdings_find(event->reader->actor.image, resource, id);
	if (!holding || !--holding->reference_count)
		end_block(event->reader->actor, resource, id);
}

struct id_search {
	uint64_t first, last;
	ARRAY(uint64_t) found;
};

static void collect_id(void *context, uint64_t id, struct block block)
{
	struct id_search *search = context;
	(void)block;
	if (id >= search->first && id <= search->last)
		array_add(&search->found, id);
}

static void read_released(const struct resource_event *event)
{
	const struct released_record *record = event->body;
	unsigned resource = resources_row(event->collector, record->key);
	if (resource && record->first_id == record->last_id) {
		release(event, resource, record->first_id);
	} else if (resource) {
		struct id_search search = { record->first_id, record->last_id };
		live_table_each(image_table(event->reader->actor.image, resource), 0, collect_id, &search);
		ARRAY_EACH(id, &search.found)
			end_block(event->reader->actor, resource, *id);
		array_free(&search.found);
	}
}

static void read_attempt(const struct resource_event *event)
{
	const struct attempt_record *record = event->body;
	unsigned resource = resources_row(event->collector, record->key);
	struct holding *holding = holdings_find(event->reader->actor.image, resource, record->id);
	if (holding && record->stage == ATTEMPT_BEGINS) {
		holding->attempt_count++;
	} else if (holding && holding->attempt_count) {
		holding->attempt_count--;
		if (record->stage == ATTEMPT_SUCCEEDED)
			release(event, resource, record->id);
	}
}

static const struct {
	void (*read)(const struct resource_event *event);
	size_t min_bytes;
} kinds[RECORD_TYPE_COUNT] = {
	[RECORD_RESOURCE_TYPE] = { read_type, offsetof(struct resource_type_record, texts) },
	[RECORD_RESOURCE_SITE] = { read_site, offsetof(struct resource_site_record, entry) },
	[RECORD_CREATED] = { read_created, offsetof(struct created_record, text) },
	[RECORD_RELEASED] = { read_released, sizeof(struct released_record) },
	[RECORD_ATTEMPT] = { read_attempt, sizeof(struct attempt_record) },
};

bool resources_reads(unsigned type)
{
	return type < RECORD_TYPE_COUNT && kinds[type].read;
}

bool resources_read(struct collector *collector, struct reader *reader, unsigned type, const void *body,
		    size_t bytes)
{
	if (bytes < kinds[type].min_bytes)
		return false;
	kinds[type].read(&(struct resource_event){ collector, reader, body, bytes });
	reader->event_count++;
	return true;
}
