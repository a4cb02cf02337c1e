/// The figures of each stack, and the names of their frames.
#include "base/memory.h"
#include "views/export/malt/parts.h"

#include <inttypes.h>
#include <string.h>

enum {
	FIRST_ADDRESS = 0x1000
};

/// MALT's {count, min, max, sum}.
struct spread {
	uint64_t count, min, max, sum;
};

struct figures {
	uint32_t path;
	uint64_t id;
	struct spread allocated, freed, mapped, unmapped, lifetime;
	struct amount unfreed;
	uint64_t zero_count, own_peak_bytes, at_peak_bytes, resize_count, grown_bytes;
};

struct figure_list {
	struct figures *items;
	size_t count, capacity;
};

uint64_t malt_stack_id(uint64_t callers_id, const struct label *label)
{
	return hash_text(
		hash_text(hash_text(hash_mix(callers_id + 1) + label->line, label->name), label->file),
		label->module);
}

struct figure malt_address(struct malt_writer *writer, uint32_t label)
{
	writer->used_labels[label] = true;
	bool is_script = label && stacks_label(writer->heap->stacks, label)->flags & LABEL_SCRIPT;
	struct figure address;
	snprintf(address.text, sizeof address.text, "%s0x%x", is_script ? "PY-" : "", FIRST_ADDRESS + label);
	return address;
}

static void spread_widen(struct spread *spread, uint64_t value)
{
	spread->min = spread->max ? LESSER(spread->min, value) : value;
	spread->max = GREATER(spread->max, value);
}

static void spread_add(struct spread *spread, struct amount amount)
{
	spread->count += amount.count;
	spread->sum += amount.bytes;
}

static void add_site(struct figures *sum, const struct site *site, bool is_mapping)
{
	struct amount freed = { site->allocated.count - LESSER(site->unfreed.count, site->allocated.count),
				site->allocated.bytes - LESSER(site->unfreed.bytes, site->allocated.bytes) };
	spread_add(&sum->allocated, site->allocated);
	spread_add(&sum->freed, freed);
	amount_add(&sum->unfreed, site->unfreed);
	if (is_mapping) {
		spread_add(&sum->mapped, site->allocated);
		spread_add(&sum->unmapped, freed);
	} else {
		sum->at_peak_bytes += site->at_peak.bytes;
	}
	sum->own_peak_bytes = GREATER(GREATER(sum->own_peak_bytes, site->own_peak_bytes),
				      GREATER(sum->at_peak_bytes, sum->unfreed.bytes));
}

static void add_shape(struct figures *sum, const struct shape *shape)
{
	bool was_freed = shape->lifetime_class != LIFETIME_UNFREED;
	uint64_t count = shape->amount.count;
	if (!shape->size_class) {
		sum->zero_count += was_freed ? 2 * count : count;
		sum->allocated.count -= LESSER(count, sum->allocated.count);
		sum->freed.count -= was_freed ? LESSER(count, sum->freed.count) : 0;
		return;
	}
	spread_widen(&sum->allocated, mean_bytes(shape->amount));
	if (!was_freed)
		return;
	spread_widen(&sum->freed, mean_bytes(shape->amount));
	spread_widen(&sum->lifetime, shape_lifetime_ns(shape));
	spread_add(&sum->lifetime, (struct amount){ count, count * shape_lifetime_ns(shape) });
}

static void add_up(const struct malt_writer *writer, const struct paths *paths, struct figure_list *list)
{
	const struct profile *profile = writer->profile;
	SCOPED(memory) uint32_t *index_of_site = NEW_ARRAY(uint32_t, profile->sites.count);
	SCOPED(memory) uint64_t *ids = NEW_ARRAY(uint64_t, paths->rows.count);
	for (uint32_t row = 1; row < paths->rows.count; row++) {
		const struct path *path = &paths->rows.items[row];
		ids[row] = malt_stack_id(ids[path->parent], stacks_label(writer->heap->stacks, path->label));
		if (!path->first_site)
			continue;
		struct figures sum = { row, ids[row] };
		for (uint32_t site = path->first_site; site; site = paths->next_site[site]) {
			add_site(&sum, &profile->sites.items[site],
				 profile->sites.items[site].resource != writer->heap->resource);
			index_of_site[site] = (uint32_t)list->count;
		}
		array_add(list, sum);
	}
	if (!list->items)
		return;
	ARRAY_EACH(shape, &profile->shapes)
		if (writer->selected[shape->site])
			add_shape(&list->items[index_of_site[shape->site]], shape);
	ARRAY_EACH(resize, &profile->resizes) {
		if (!writer->selected[resize->to_site])
			continue;
		list->items[index_of_site[resize->to_site]].resize_count += resize->count;
		list->items[index_of_site[resize->to_site]].grown_bytes += resize->grown_bytes;
	}
}

static void put_spread(struct notation *to, const char *key, struct spread spread)
{
	uint64_t mean = mean_bytes((struct amount){ spread.count, spread.sum });
	notation_object(to, key);
	notation_count(to, "count", spread.count);
	notation_count(to, "min", spread.max ? spread.min : mean);
	notation_count(to, "max", spread.max ? spread.max : mean);
	notation_count(to, "sum", spread.sum);
	notation_end_object(to);
}

/// MALT's reader crashes on a stack whose names all start like an allocator's. These never do.
static bool is_sure_root(const char *name)
{
	static const char *const roots[] = { "main", "_start", "__libc_start_main", "start_thread",
					     "<module>" };
	for (size_t i = 0; i < LENGTH(roots); i++)
		if (strcmp(name, roots[i]) == 0)
			return true;
	return false;
}

/// Innermost first.
static void spell_path(const struct malt_writer *writer, const struct paths *paths, uint32_t row,
		       struct label_list *labels)
{
	bool has_root = false;
	for (; row; row = paths->rows.items[row].parent) {
		uint32_t label = paths->rows.items[row].label;
		has_root |= is_sure_root(stacks_label(writer->heap->stacks, label)->name);
		array_add(labels, label);
	}
	if (!has_root)
		array_add(labels, LABEL_NONE);
}

static void put_stack(struct malt_writer *writer, const struct paths *paths, uint32_t row)
{
	SCOPED(array) struct label_list labels = { 0 };
	spell_path(writer, paths, row, &labels);
	notation_list(&writer->to, "stack");
	ARRAY_EACH(label, &labels)
		notation_text(&writer->to, NULL, malt_address(writer, *label).text);
	notation_end_list(&writer->to);
}

static void put_entry(struct malt_writer *writer, const struct paths *paths, const struct figures *sum)
{
	struct notation *to = &writer->to;
	SCOPED(memory) char *id = string_format("0x%" PRIx64, sum->id);
	notation_object(to, NULL);
	put_stack(writer, paths, sum->path);
	notation_text(to, "stackId", id);
	notation_object(to, "infos");
	notation_count(to, "countZeros", sum->zero_count);
	notation_count(to, "maxAliveReq", sum->own_peak_bytes);
	notation_count(to, "aliveReq", sum->unfreed.bytes);
	put_spread(to, "alloc", sum->allocated);
	put_spread(to, "free", sum->freed);
	put_spread(to, "mmap", sum->mapped);
	put_spread(to, "munmap", sum->unmapped);
	put_spread(to, "lifetime", sum->lifetime);
	notation_count(to, "globalPeak", sum->at_peak_bytes);
	notation_count(to, "reallocCount", sum->resize_count);
	notation_count(to, "reallocSumDelta", sum->grown_bytes);
	notation_end_object(to);
	notation_end_object(to);
}

struct spelled_stack {
	struct label_list labels;
	size_t index;
};

static size_t common_length(const struct label_list *a, const struct label_list *b)
{
	size_t length = 0;
	while (length < a->count && length < b->count && a->items[length] == b->items[length])
		length++;
	return length;
}

static int compare_spelled(const void *left, const void *right)
{
	const struct label_list *a = left, *b = right;
	size_t at = common_length(a, b);
	return at < a->count && at < b->count ? COMPARE(a->items[at], b->items[at])
					      : COMPARE(a->count, b->count);
}

/// Nests the stacks from their innermost frames. A frame's id is its address.
static void put_call_tree(struct malt_writer *writer, const struct paths *paths,
			  const struct figure_list *list)
{
	struct notation *to = &writer->to;
	SCOPED(array) ARRAY(struct spelled_stack) stacks = { 0 };
	for (size_t i = 0; i < list->count; i++) {
		struct spelled_stack stack = { .index = i };
		spell_path(writer, paths, list->items[i].path, &stack.labels);
		array_add(&stacks, stack);
	}
	array_sort(&stacks, compare_spelled);
	notation_object(to, "calltree");
	size_t depth = 0;
	ARRAY_EACH(stack, &stacks) {
		for (; depth < stack->labels.count; depth++)
			notation_object(to, malt_address(writer, stack->labels.items[depth]).text);
		notation_count(to, "dataId", stack->index + 1);
		bool is_last = stack + 1 == stacks.items + stacks.count;
		for (size_t kept = is_last ? 0 : common_length(&stack->labels, &stack[1].labels);
		     depth > kept; depth--)
			notation_end_object(to);
		array_free(&stack->labels);
	}
	notation_end_object(to);
	notation_object(to, "addresses");
	for (uint32_t label = 0; label < writer->heap->stacks->labels.count; label++)
		if (writer->used_labels[label])
			notation_text(to, malt_address(writer, label).text, malt_address(writer, label).text);
	notation_end_object(to);
}

static void put_tree_data(struct notation *to, const struct figure_list *list)
{
	enum {
		ALLOC,
		FREE,
		LIFETIME,
		REALLOC,
		GLOBALS
	};
	static const char *const tables[] = { "alloc", "free", "lifetime", "realloc", "globals" };
	notation_object(to, "data");
	for (size_t table = 0; table < LENGTH(tables); table++) {
		notation_object(to, tables[table]);
		ARRAY_EACH(sum, list) {
			SCOPED(memory) char *id = string_format("%td", sum - list->items + 1);
			if (table <= LIFETIME) {
				put_spread(to, id,
					   table == ALLOC  ? sum->allocated
					   : table == FREE ? sum->freed
							   : sum->lifetime);
				continue;
			}
			notation_object(to, id);
			if (table == REALLOC) {
				notation_count(to, "count", sum->resize_count);
				notation_count(to, "delta", sum->grown_bytes);
			} else {
				notation_count(to, "alive", sum->unfreed.bytes);
				notation_count(to, "zero", sum->zero_count);
				notation_count(to, "peak", sum->at_peak_bytes);
			}
			notation_end_object(to);
		}
		notation_end_object(to);
	}
	notation_end_object(to);
}

void malt_write_stacks(struct malt_writer *writer)
{
	struct notation *to = &writer->to;
	struct tree_options shown = { .lines = true, .fold_wrappers = writer->options->fold_wrappers };
	SCOPED(paths) struct paths *paths = paths_new(writer->all, &shown);
	SCOPED(array) struct figure_list list = { 0 };
	add_up(writer, paths, &list);

	notation_object(to, "stacks");
	if (malt_flag(&writer->options->config, MALT_STACK_TREE)) {
		put_call_tree(writer, paths, &list);
		put_tree_data(to, &list);
	} else {
		notation_list(to, "stats");
		ARRAY_EACH(sum, &list)
			put_entry(writer, paths, sum);
		notation_end_list(to);
		notation_count(to, "count", list.count);
	}
	notation_end_object(to);

	notation_list(to, "leaks");
	ARRAY_EACH(sum, &list) {
		if (!sum->unfreed.count)
			continue;
		notation_object(to, NULL);
		put_stack(writer, paths, sum->path);
		notation_count(to, "count", sum->unfreed.count);
		notation_count(to, "memory", sum->unfreed.bytes);
		notation_end_object(to);
	}
	notation_end_list(to);
}

void malt_write_sites(struct malt_writer *writer)
{
	struct notation *to = &writer->to;
	const struct stacks *stacks = writer->heap->stacks;
	SCOPED(string_pool)
	struct string_pool strings = { 0 }; // Its empty string, number 0, stands for "??".
	notation_object(to, "sites");
	notation_counts(to, "map", NULL, 0);
	notation_object(to, "instr");
	for (uint32_t row = 0; row < stacks->labels.count; row++) {
		if (!writer->used_labels[row])
			continue;
		const struct label *label = row ? stacks_label(stacks, row) : &(struct label){ "", "", "" };
		notation_object(to, malt_address(writer, row).text);
		notation_count(to, "file", string_pool_intern(&strings, label->file));
		notation_count(to, "function", string_pool_intern(&strings, label->name));
		notation_count(to, "binary", string_pool_intern(&strings, label->module));
		notation_count(to, "line", label->line);
		notation_end_object(to);
	}
	notation_end_object(to);
	notation_list(to, "strings");
	notation_text(to, NULL, "??");
	for (uint32_t number = 1; number < strings.texts.count; number++)
		notation_text(to, NULL, string_pool_text(&strings, number));
	notation_end_list(to);
	notation_end_object(to);
}
