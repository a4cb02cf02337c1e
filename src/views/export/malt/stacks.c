/// Writes the stacks of a MALT profile, with their figures and the names of their frames.
#include "base/memory.h"
#include "views/export/callgrind.h"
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

static void add_bin(struct figures *sum, const struct histogram_bin *bin)
{
	bool was_freed = bin->lifetime_class != LIFETIME_UNFREED;
	uint64_t count = bin->amount.count;
	if (!bin->size_class) {
		sum->zero_count += was_freed ? 2 * count : count;
		sum->allocated.count -= LESSER(count, sum->allocated.count);
		sum->freed.count -= was_freed ? LESSER(count, sum->freed.count) : 0;
		return;
	}
	spread_widen(&sum->allocated, mean_bytes(bin->amount));
	if (!was_freed)
		return;
	spread_widen(&sum->freed, mean_bytes(bin->amount));
	spread_widen(&sum->lifetime, bin_lifetime_ns(bin));
	spread_add(&sum->lifetime, (struct amount){ count, count * bin_lifetime_ns(bin) });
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
	ARRAY_EACH(bin, &profile->histogram)
		if (writer->selected[bin->site])
			add_bin(&list->items[index_of_site[bin->site]], bin);
	ARRAY_EACH(resize, &profile->resizes) {
		if (!writer->selected[resize->to_site])
			continue;
		list->items[index_of_site[resize->to_site]].resize_count += resize->count;
		list->items[index_of_site[resize->to_site]].grown_bytes += resize->grown_bytes;
	}
}

static void put_spread(struct json_writer *json, const char *key, struct spread spread)
{
	uint64_t mean = mean_bytes((struct amount){ spread.count, spread.sum });
	json_begin_object(json, key);
	json_put_count(json, "count", spread.count);
	json_put_count(json, "min", spread.max ? spread.min : mean);
	json_put_count(json, "max", spread.max ? spread.max : mean);
	json_put_count(json, "sum", spread.sum);
	json_end_object(json);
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
	json_begin_list(&writer->json, "stack");
	ARRAY_EACH(label, &labels)
		json_put_text(&writer->json, NULL, malt_address(writer, *label).text);
	json_end_list(&writer->json);
}

static void put_entry(struct malt_writer *writer, const struct paths *paths, const struct figures *sum)
{
	struct json_writer *json = &writer->json;
	SCOPED(memory) char *id = string_format("0x%" PRIx64, sum->id);
	json_begin_object(json, NULL);
	put_stack(writer, paths, sum->path);
	json_put_text(json, "stackId", id);
	json_begin_object(json, "infos");
	json_put_count(json, "countZeros", sum->zero_count);
	json_put_count(json, "maxAliveReq", sum->own_peak_bytes);
	json_put_count(json, "aliveReq", sum->unfreed.bytes);
	put_spread(json, "alloc", sum->allocated);
	put_spread(json, "free", sum->freed);
	put_spread(json, "mmap", sum->mapped);
	put_spread(json, "munmap", sum->unmapped);
	put_spread(json, "lifetime", sum->lifetime);
	json_put_count(json, "globalPeak", sum->at_peak_bytes);
	json_put_count(json, "reallocCount", sum->resize_count);
	json_put_count(json, "reallocSumDelta", sum->grown_bytes);
	if (writer->is_newer) {
		json_put_count(json, "maxAliveReqGPU", 0);
		json_put_count(json, "aliveReqGPU", 0);
		json_put_count(json, "globalPeakGPU", 0);
		put_spread(json, "gpuAlloc", (struct spread){ 0 });
		put_spread(json, "gpuFree", (struct spread){ 0 });
	}
	json_end_object(json);
	json_end_object(json);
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
	struct json_writer *json = &writer->json;
	SCOPED(array) ARRAY(struct spelled_stack) stacks = { 0 };
	for (size_t i = 0; i < list->count; i++) {
		struct spelled_stack stack = { .index = i };
		spell_path(writer, paths, list->items[i].path, &stack.labels);
		array_add(&stacks, stack);
	}
	array_sort(&stacks, compare_spelled);
	json_begin_object(json, "calltree");
	size_t depth = 0;
	ARRAY_EACH(stack, &stacks) {
		for (; depth < stack->labels.count; depth++)
			json_begin_object(json, malt_address(writer, stack->labels.items[depth]).text);
		json_put_count(json, "dataId", stack->index + 1);
		bool is_last = stack + 1 == stacks.items + stacks.count;
		for (size_t kept = is_last ? 0 : common_length(&stack->labels, &stack[1].labels);
		     depth > kept; depth--)
			json_end_object(json);
		array_free(&stack->labels);
	}
	json_end_object(json);
	json_begin_object(json, "addresses");
	for (uint32_t label = 0; label < writer->heap->stacks->labels.count; label++)
		if (writer->used_labels[label])
			json_put_text(json, malt_address(writer, label).text,
				      malt_address(writer, label).text);
	json_end_object(json);
}

static void put_tree_data(struct json_writer *json, const struct figure_list *list)
{
	enum {
		ALLOC,
		FREE,
		LIFETIME,
		REALLOC,
		GLOBALS
	};
	static const char *const tables[] = { "alloc", "free", "lifetime", "realloc", "globals" };
	json_begin_object(json, "data");
	for (size_t table = 0; table < LENGTH(tables); table++) {
		json_begin_object(json, tables[table]);
		ARRAY_EACH(sum, list) {
			SCOPED(memory) char *id = string_format("%td", sum - list->items + 1);
			if (table <= LIFETIME) {
				put_spread(json, id,
					   table == ALLOC  ? sum->allocated
					   : table == FREE ? sum->freed
							   : sum->lifetime);
				continue;
			}
			json_begin_object(json, id);
			if (table == REALLOC) {
				json_put_count(json, "count", sum->resize_count);
				json_put_count(json, "delta", sum->grown_bytes);
			} else {
				json_put_count(json, "alive", sum->unfreed.bytes);
				json_put_count(json, "zero", sum->zero_count);
				json_put_count(json, "peak", sum->at_peak_bytes);
			}
			json_end_object(json);
		}
		json_end_object(json);
	}
	json_end_object(json);
}

void malt_write_stacks(struct malt_writer *writer)
{
	struct json_writer *json = &writer->json;
	struct tree_options shown = { .lines = true, .fold_wrappers = writer->options->fold_wrappers };
	SCOPED(paths) struct paths *paths = paths_new(writer->all, &shown);
	SCOPED(array) struct figure_list list = { 0 };
	add_up(writer, paths, &list);

	json_begin_object(json, "stacks");
	if (malt_flag(&writer->options->config, MALT_STACK_TREE)) {
		put_call_tree(writer, paths, &list);
		put_tree_data(json, &list);
	} else {
		json_begin_list(json, "stats");
		ARRAY_EACH(sum, &list)
			put_entry(writer, paths, sum);
		json_end_list(json);
		json_put_count(json, "count", list.count);
	}
	json_end_object(json);

	json_begin_list(json, "leaks");
	ARRAY_EACH(sum, &list) {
		if (!sum->unfreed.count)
			continue;
		json_begin_object(json, NULL);
		put_stack(writer, paths, sum->path);
		json_put_count(json, "count", sum->unfreed.count);
		json_put_count(json, "memory", sum->unfreed.bytes);
		json_end_object(json);
	}
	json_end_list(json);
}

static int compare_paths(const void *a, const void *b)
{
	return COMPARE(((const struct figures *)a)->path, ((const struct figures *)b)->path);
}

static uint64_t measure_events(const struct paths *paths, const struct path *path, uint64_t *events,
			       const void *context)
{
	const struct figure_list *list = context;
	const struct figures *sum = bsearch(&(struct figures){ (uint32_t)(path - paths->rows.items) },
					    list->items, list->count, sizeof *sum, compare_paths);
	const uint64_t values[] = { sum->allocated.count,
				    sum->freed.count,
				    sum->allocated.count + sum->freed.count + sum->zero_count,
				    sum->allocated.sum,
				    sum->freed.sum,
				    sum->unfreed.bytes,
				    sum->own_peak_bytes };
	memcpy(events, values, sizeof values);
	return sum->allocated.count;
}

void malt_write_call_graph(const struct malt_writer *writer, FILE *out)
{
	SCOPED(paths) struct paths *paths = paths_new(writer->all, &(struct tree_options){ .lines = true });
	SCOPED(array) struct figure_list list = { 0 };
	add_up(writer, paths, &list);
	const struct callgrind_events events = { { "AllocCnt", "FreeCnt", "MemOps", "AllocSum", "FreeSum",
						   "Leaks", "AliveReqMax" },
						 .count = 7,
						 measure_events,
						 &list };
	callgrind_write(writer->all, paths, &events, out);
}

void malt_write_sites(struct malt_writer *writer)
{
	struct json_writer *json = &writer->json;
	const struct stacks *stacks = writer->heap->stacks;
	SCOPED(string_pool)
	struct string_pool strings = { 0 }; // Its empty string, number 0, stands for "??".
	json_begin_object(json, "sites");
	json_put_counts(json, "map", NULL, 0);
	json_begin_object(json, "instr");
	for (uint32_t row = 0; row < stacks->labels.count; row++) {
		if (!writer->used_labels[row])
			continue;
		const struct label *label = row ? stacks_label(stacks, row) : &(struct label){ "", "", "" };
		json_begin_object(json, malt_address(writer, row).text);
		json_put_count(json, "file", string_pool_intern(&strings, label->file));
		json_put_count(json, "function", string_pool_intern(&strings, label->name));
		json_put_count(json, "binary", string_pool_intern(&strings, label->module));
		json_put_count(json, "line", label->line);
		json_end_object(json);
	}
	json_end_object(json);
	json_begin_list(json, "strings");
	json_put_text(json, NULL, "??");
	for (uint32_t number = 1; number < strings.texts.count; number++)
		json_put_text(json, NULL, string_pool_text(&strings, number));
	json_end_list(json);
	json_end_object(json);
}
