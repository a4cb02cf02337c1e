/// Ranks the source lines, heaps and files that had the resident memory at one moment.
#include "query/owners.h"

#include "base/memory.h"
#include "profile/mappings.h"
#include "query/mapping_makers.h"

#include <string.h>

struct builder {
	const struct query *query;
	struct owners *owners;
	struct mapping_makers *makers;
	struct map rows; ///< From a hash of what tells owners apart, to one more than the index.
	/// By ledger of the profile: its bytes that no owner has yet. Zero for those of other moments.
	struct ledger *left;
	bool *is_chosen; ///< By ledger.
};

static void add(struct builder *builder, struct owner found, uint64_t bytes)
{
	struct owners *owners = builder->owners;
	const struct query *query = builder->query;
	if (!bytes)
		return;
	found.name = found.label ? stacks_label(query->stacks, found.label)->name : found.name;
	found.path = found.path ? found.path : "";
	found.note = found.note ? found.note : "";
	uint64_t key = hash_text(
		hash_text(hash_text(hash_mix(map_pair(found.label, found.part)), found.name), found.path),
		found.note);
	if (!map_get(&builder->rows, key))
		map_put(&builder->rows, key, (uint32_t)array_add(&owners->rows, found) + 1);
	struct owner *owner = &owners->rows.items[map_get(&builder->rows, key) - 1];
	owner->resident.amount.bytes += bytes;
	if ((found.part == LEDGER_LIVE || found.part == LEDGER_RUNTIME_SLACK) &&
	    query->profile->sites.items[found.site].flags & SITE_ESTIMATED) {
		struct query resident = query_with_metric(query, &metric_resident);
		query_add_uncertainty(&resident, found.site, (struct amount){ 1, bytes }, &owner->resident);
	}
	if (bytes > owner->site_bytes) {
		owner->site = found.site;
		owner->site_bytes = bytes;
	}
}

static struct owner owner_of_runtime(const char *name, enum ledger_part part, uint32_t site)
{
	return (struct owner){ .name = name,
			       .note = "what fills it cannot be seen",
			       .part = part,
			       .is_runtimes = true,
			       .site = site };
}

static struct owner owner_of_mapping(struct builder *builder, uint32_t site, enum ledger_part part)
{
	struct mapping_maker maker = mapping_makers_find(builder->makers, site);
	if (maker.runtime_memory)
		return owner_of_runtime(maker.runtime_memory, part, site);
	bool is_pool = maker.pool && part == LEDGER_MAPPINGS;
	return (struct owner){
		.label = maker.label,
		.note = is_pool ? string_pool_format(&builder->owners->texts, "grew the pool of %s",
						     maker.pool)
			: part == LEDGER_SHARED ? "mapped shared memory"
			: part == LEDGER_FILES  ? "mapped a file"
						: "mapped it",
		.part = part,
		.site = site,
	};
}

/// Takes at most what the ledger has left in that part, so that no byte has two owners.
static uint64_t take_bytes(struct builder *builder, uint32_t ledger, enum ledger_part part, uint64_t bytes)
{
	uint64_t *left = &builder->left[ledger].parts[part];
	bytes = LESSER(bytes, *left);
	*left -= bytes;
	return bytes;
}

static enum ledger_part part_of_mapping(const struct profile *profile, const struct site *site)
{
	const char *entry = profile_text(profile, site->entry);
	return strcmp(entry, "mmap (file)") == 0     ? LEDGER_FILES
	       : strcmp(entry, "mmap (shared)") == 0 ? LEDGER_SHARED
						     : LEDGER_MAPPINGS;
}

static void add_sites(struct builder *builder)
{
	const struct query *query = builder->query;
	const struct profile *profile = query->profile;
	SITE_RSS_EACH(row, query->analysis) {
		const struct site *site = &profile->sites.items[row->site];
		if (!builder->is_chosen[row->ledger] || !row->resident_bytes)
			continue;
		if (site->resource == RESOURCE_HEAP && query->allowed_sites[row->site]) {
			uint64_t garbage_bytes = LESSER(row->garbage_bytes, row->resident_bytes);
			add(builder,
			    (struct owner){ stacks_owner(query->stacks, row->site), .part = LEDGER_LIVE,
					    .site = row->site },
			    row->resident_bytes - garbage_bytes);
			add(builder,
			    (struct owner){ stacks_owner(query->stacks, row->site),
					    .note = "garbage, not yet collected",
					    .part = LEDGER_RUNTIME_SLACK, .site = row->site },
			    garbage_bytes);
		} else if (site->resource != RESOURCE_HEAP &&
			   !(profile->ledgers.items[row->ledger].flags & LEDGER_ITEMIZED)) {
			enum ledger_part part = part_of_mapping(profile, site);
			if (part == LEDGER_FILES && mapping_makers_find(builder->makers, row->site).is_loader)
				continue;
			// A shared mapping may also be of a file.
			if (part == LEDGER_SHARED && !builder->left[row->ledger].shared)
				part = LEDGER_FILES;
			uint64_t bytes = take_bytes(builder, row->ledger, part, row->resident_bytes);
			if (query->allowed_sites[row->site])
				add(builder, owner_of_mapping(builder, row->site, part), bytes);
		}
	}
}

static struct owner owner_of_item(struct builder *builder, const struct ledger_item *item)
{
	const char *name = profile_text(builder->query->profile, item->name);
	if (item->part == LEDGER_MAPPINGS && *name)
		return owner_of_runtime(name, item->part, item->site);
	struct owner named = { .name = basename(name),
			       .path = *name == '/' ? name : "",
			       .part = item->part,
			       .site = item->site };
	if (!item->site)
		return named;
	struct owner maker = owner_of_mapping(builder, item->site, item->part);
	if (!*name)
		return maker;
	struct string_pool *texts = &builder->owners->texts;
	if (item->part == LEDGER_SHARED) {
		maker.path = named.path;
		maker.note = maker.label ? string_pool_format(texts, "mapped %s", name) : maker.note;
		return maker;
	}
	const struct label *label = stacks_label(builder->query->stacks, maker.label);
	if (maker.label && !(label->flags & LABEL_MARKER) &&
	    !mapping_makers_find(builder->makers, item->site).is_loader)
		named.note = string_pool_format(texts, "mapped by %s", label->name);
	return named;
}

static void add_items(struct builder *builder)
{
	const struct query *query = builder->query;
	ARRAY_EACH(item, &query->profile->ledger_items) {
		if (!builder->is_chosen[item->ledger] || item->part == LEDGER_KEPT ||
		    !(item->site || item->name))
			continue;
		uint64_t bytes = take_bytes(builder, item->ledger, item->part, item->bytes);
		if (query->allowed_sites[item->site])
			add(builder, owner_of_item(builder, item), bytes);
	}
}

static void add_unnamed(struct builder *builder, const struct ledger *left)
{
	bool is_itemized = left->flags & LEDGER_ITEMIZED;
	add(builder,
	    (struct owner){ .name = is_itemized ? "small libraries and files" : "code and mapped files",
			    .part = LEDGER_FILES },
	    left->files);
	add(builder, (struct owner){ .name = "shared memory", .part = LEDGER_SHARED }, left->shared);
	add(builder,
	    (struct owner){ .name = "anonymous mappings",
			    .note = "who made them was not recorded",
			    .part = LEDGER_MAPPINGS },
	    left->mappings);
}

static int compare_owners(const void *a, const void *b)
{
	const struct owner *left = a, *right = b;
	int order = COMPARE(right->resident.amount.bytes, left->resident.amount.bytes);
	order = order ? order : strcmp(left->name, right->name);
	return order ? order : COMPARE(left->site, right->site);
}

struct owners *owners_new(const struct query *query)
{
	const struct profile *profile = query->profile;
	struct owners *owners = NEW(struct owners);
	SCOPED(ledger_sum) struct ledger_sum ledgers = { 0 };
	if (query->window.from.moment || !ledger_sum_at_window(query, &ledgers))
		return owners;
	owners->total_bytes = ledgers.total;

	SCOPED(mapping_makers) struct mapping_makers *makers = mapping_makers_new(query->stacks);
	SCOPED(memory) struct ledger *left = NEW_ARRAY(struct ledger, profile->ledgers.count);
	SCOPED(memory) bool *is_chosen = NEW_ARRAY(bool, profile->ledgers.count);
	struct builder builder = { query, owners, makers, .left = left, .is_chosen = is_chosen };
	ARRAY_EACH(row, &ledgers.rows) {
		left[*row] = profile->ledgers.items[*row];
		is_chosen[*row] = true;
	}
	add_sites(&builder);
	add_items(&builder);
	ARRAY_EACH(row, &ledgers.rows)
		if (query->allowed_sites[0])
			add_unnamed(&builder, &left[*row]);
	map_free(&builder.rows);
	array_sort(&owners->rows, compare_owners);
	return owners;
}

void owners_free(struct owners *owners)
{
	if (!owners)
		return;
	array_free(&owners->rows);
	string_pool_free(&owners->texts);
	free(owners);
}
