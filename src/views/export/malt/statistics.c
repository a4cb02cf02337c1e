/// Writes the threads, block sizes, global variables and allocator domains of a MALT profile.
#include "base/memory.h"
#include "base/text.h"
#include "views/export/malt/parts.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

/// Any other entry point counts as the first.
static const char *const functions[] = { "malloc",  "posix_memalign", "aligned_alloc", "memalign", "valloc",
					 "pvalloc", "calloc",         "realloc",       "free" };

struct calls {
	struct amount of[LENGTH(functions)];
};

static size_t function_of(const char *entry)
{
	for (size_t i = 0; i < LENGTH(functions); i++)
		if (strcmp(entry, functions[i]) == 0)
			return i;
	return 0;
}

static void put_deepest_stack(struct malt_writer *writer, uint32_t row)
{
	struct json_writer *json = &writer->json;
	const struct profile *profile = writer->profile;
	const struct thread *thread = &profile->threads.items[row];
	SCOPED(array) ARRAY(uint64_t) depths = { 0 };
	array_add(&depths, 0);
	json_begin_object(json, "stackMem");
	json_put_count(json, "size", thread->stack_seen_bytes);
	json_put_count(json, "total", thread->stack_limit_bytes);
	json_begin_list(json, "stack");
	for (size_t i = profile->deep_frames.count; i--;) {
		const struct deep_frame *deep = &profile->deep_frames.items[i];
		if (deep->thread != row)
			continue;
		struct label_span labels = stacks_frame_labels(writer->heap->stacks, deep->frame);
		json_put_text(json, NULL,
			      malt_address(writer, labels.count ? labels.items[0] : LABEL_NONE).text);
		depths.items[depths.count - 1] = deep->bytes;
		array_add(&depths, 0);
	}
	json_end_list(json);
	for (size_t i = depths.count - 1; i--;)
		depths.items[i] += depths.items[i + 1];
	json_put_counts(json, "mem", depths.items, depths.count);

	static const char *const series[] = { "min", "max", "index", "timestamp" };
	json_begin_object(json, "timeprofiler");
	for (size_t i = 0; i < LENGTH(series); i++)
		json_put_counts(json, series[i], NULL, 0);
	json_put_count(json, "peakTimesteamp", 0);
	json_put_count(json, "peakIndex", 0);
	json_put_count(json, "peakMemory", thread->stack_seen_bytes);
	json_put_bool(json, "linearIndex", true);
	json_end_object(json);
	json_end_object(json);
}

static void put_thread(struct malt_writer *writer, uint32_t row, const struct calls *calls)
{
	struct json_writer *json = &writer->json;
	uint64_t total = 0;
	json_begin_object(json, NULL);
	put_deepest_stack(writer, row);
	json_begin_object(json, "stats");
	for (size_t i = 0; i < LENGTH(functions); i++) {
		json_begin_object(json, functions[i]);
		json_put_count(json, "count", calls->of[i].count);
		json_put_count(json, "sum", calls->of[i].bytes);
		json_put_count(json, "time", 0);
		json_end_object(json);
		total += calls->of[i].count;
	}
	json_end_object(json);
	json_put_count(json, "cntMemOps", total);
	json_end_object(json);
}

static void put_threads(struct malt_writer *writer)
{
	const struct profile *profile = writer->profile;
	const size_t frees = function_of("free");
	SCOPED(memory) struct calls *calls = NEW_ARRAY(struct calls, profile->threads.count);
	ARRAY_EACH(row, &writer->heap->sites) {
		const struct site *site = &profile->sites.items[*row];
		amount_add(&calls[site->thread].of[function_of(profile_text(profile, site->entry))],
			   site->allocated);
		calls[site->thread].of[frees].count +=
			site->allocated.count - LESSER(site->unfreed.count, site->allocated.count);
	}
	ARRAY_EACH(resize, &profile->resizes) {
		uint64_t *count = &calls[profile->sites.items[resize->from_site].thread].of[frees].count;
		*count -= writer->selected[resize->from_site] ? LESSER(*count, resize->count) : 0;
	}
	json_begin_list(&writer->json, "threads");
	for (uint32_t row = 1; row < profile->threads.count; row++)
		if (writer->heap->threads[row])
			put_thread(writer, row, &calls[row]);
	if (!writer->json.has_member) // The reader needs one.
		put_thread(writer, 0, &calls[0]);
	json_end_list(&writer->json);
}

static int compare_bytes(const void *a, const void *b)
{
	return COMPARE(((const struct amount *)a)->bytes, ((const struct amount *)b)->bytes);
}

static void put_sizes(struct malt_writer *writer)
{
	SCOPED(array) ARRAY(struct amount) sizes = { 0 };
	bool enabled = malt_flag(&writer->options->config, MALT_SIZE_MAP);
	ARRAY_EACH(bin, &writer->profile->histogram)
		if (enabled && writer->selected[bin->site])
			array_add(&sizes, { bin->amount.count, mean_bytes(bin->amount) });
	array_sort(&sizes, compare_bytes);
	json_begin_object(&writer->json, "sizeMap");
	for (size_t i = 0; i < sizes.count;) {
		uint64_t bytes = sizes.items[i].bytes, count = 0;
		for (; i < sizes.count && sizes.items[i].bytes == bytes; i++)
			count += sizes.items[i].count;
		SCOPED(memory) char *key = string_format("%" PRIu64, bytes);
		json_put_count(&writer->json, key, count);
	}
	json_end_object(&writer->json);
}

static void put_resizes(struct malt_writer *writer)
{
	struct json_writer *json = &writer->json;
	const struct site *sites = writer->profile->sites.items;
	json_begin_list(json, "reallocJump");
	ARRAY_EACH(resize, &writer->profile->resizes) {
		if (!malt_flag(&writer->options->config, MALT_REALLOC_JUMP) ||
		    !writer->selected[resize->to_site])
			continue;
		uint64_t new_bytes = mean_bytes(sites[resize->to_site].allocated);
		uint64_t step = mean_bytes((struct amount){ resize->count, resize->grown_bytes });
		json_begin_object(json, NULL);
		json_put_count(json, "oldSize",
			       step && step < new_bytes ? new_bytes - step
							: mean_bytes(sites[resize->from_site].allocated));
		json_put_count(json, "newSize", new_bytes);
		json_put_count(json, "count", resize->count);
		json_end_object(json);
	}
	json_end_list(json);
}

static void put_variable(struct malt_writer *writer, const struct variable *variable, const char *binary,
			 bool with_line)
{
	struct json_writer *json = &writer->json;
	json_begin_object(json, NULL);
	json_put_text(json, "symbol", profile_text(writer->profile, variable->name));
	json_put_text(json, "name", profile_text(writer->profile, variable->name));
	json_put_count(json, "size", variable->bytes);
	json_put_count(json, "offset", 0);
	json_put_count(json, "secOffset", 0);
	json_put_bool(json, "tls", variable->is_thread_local);
	json_put_count(json, "usedSize", variable->resident_bytes);
	json_put_text(json, "binaryFile", binary);
	if (with_line && variable->file) {
		json_put_count(json, "line", variable->line);
		json_put_text(json, "sourceFile", profile_text(writer->profile, variable->file));
	}
	json_end_object(json);
}

/// The profile does not say which process loaded a binary, so one among several gets those that its stacks
/// name.
static bool is_process_binary(const struct malt_writer *writer, const struct module *module)
{
	const struct stacks *stacks = writer->heap->stacks;
	uint32_t process = writer->options->process;
	if (!process || !writer->heap->filtered ||
	    module->path == writer->profile->processes.items[process].executable)
		return true;
	const char *path = profile_text(writer->profile, module->path);
	for (uint32_t label = 1; label < stacks->labels.count; label++)
		if (writer->used_labels[label] && strcmp(stacks_label(stacks, label)->module, path) == 0)
			return true;
	return false;
}

/// The profile has it only for files without a build id.
static uint64_t file_size(const struct profile *profile, const struct module *module)
{
	struct stat status;
	return !module->file_bytes && stat(profile_text(profile, module->path), &status) == 0
		       ? (uint64_t)status.st_size
		       : module->file_bytes;
}

static void put_variables(struct malt_writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct malt_config *config = &writer->options->config;
	uint64_t max_bytes = UINT64_MAX;
	error_free(parse_size(malt_text(config, MALT_NM_MAX_SIZE), &max_bytes)); // Empty means any size.
	json_begin_object(&writer->json, "globalVariables");
	ROWS_EACH(module, &profile->modules) {
		if (!is_process_binary(writer, module))
			continue;
		const char *binary = profile_text(profile, module->path);
		bool is_open = false,
		     with_lines = malt_flag(config, MALT_NM) && file_size(profile, module) <= max_bytes;
		ARRAY_EACH(variable, &profile->variables) {
			if (variable->module != module - profile->modules.items)
				continue;
			if (!is_open)
				json_begin_list(&writer->json, binary);
			is_open = true;
			put_variable(writer, variable, binary, with_lines);
		}
		if (is_open)
			json_end_list(&writer->json);
	}
	json_end_object(&writer->json);
}

static void put_domains(struct malt_writer *writer)
{
	static const struct {
		const char *name, *entry_start;
	} domains[] = { { "pyObj", "PyObject_" },
			{ "pyRaw", "PyMem_Raw" },
			{ "pyMem", "PyMem_" },
			{ "mmap", "mmap" },
			{ "c", "" } };
	enum {
		CALLS,
		BYTES,
		AT_PEAK,
		OWN_PEAK,
		TABLE_COUNT
	};
	static const char *const tables[TABLE_COUNT] = { "counters", "mem", "atGlobalPeak", "localPeak" };
	uint64_t sums[TABLE_COUNT][LENGTH(domains)] = { 0 };
	ARRAY_EACH(row, &writer->all->sites) {
		const struct site *site = &writer->profile->sites.items[*row];
		const char *entry = profile_text(writer->profile, site->entry);
		size_t i = 0;
		while (i + 1 < LENGTH(domains) && !starts_with(entry, domains[i].entry_start))
			i++;
		sums[CALLS][i] += site->allocated.count;
		sums[BYTES][i] += site->allocated.bytes;
		sums[AT_PEAK][i] += site->resource == writer->heap->resource ? site->at_peak.bytes : 0;
		sums[OWN_PEAK][i] =
			GREATER(GREATER(sums[OWN_PEAK][i], sums[AT_PEAK][i]), site->own_peak_bytes);
	}
	json_begin_object(&writer->json, "domains");
	for (int table = 0; table < (writer->is_newer ? TABLE_COUNT : AT_PEAK); table++) {
		json_begin_object(&writer->json, tables[table]);
		for (size_t i = 0; i < LENGTH(domains); i++)
			json_put_count(&writer->json, domains[i].name, sums[table][i]);
		if (writer->is_newer)
			json_put_count(&writer->json, "gpu", 0);
		json_end_object(&writer->json);
	}
	json_end_object(&writer->json);
}

void malt_write_statistics(struct malt_writer *writer)
{
	put_threads(writer);
	json_begin_object(&writer->json, "memStats");
	put_sizes(writer);
	put_resizes(writer);
	put_variables(writer);
	json_end_object(&writer->json);
	put_domains(writer);
}
