/// Threads, sizes, global variables and allocator domains.
#include "base/memory.h"
#include "views/export/malt/parts.h"

#include <inttypes.h>
#include <string.h>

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
	struct notation *to = &writer->to;
	const struct profile *profile = writer->profile;
	const struct thread *thread = &profile->threads.items[row];
	SCOPED(array) ARRAY(uint64_t) depths = { 0 };
	array_add(&depths, 0);
	notation_object(to, "stackMem");
	notation_count(to, "size", thread->stack_seen_bytes);
	notation_count(to, "total", thread->stack_limit_bytes);
	notation_list(to, "stack");
	for (size_t i = profile->deep_frames.count; i--;) {
		const struct deep_frame *deep = &profile->deep_frames.items[i];
		if (deep->thread != row)
			continue;
		struct label_span labels = stacks_frame_labels(writer->heap->stacks, deep->frame);
		notation_text(to, NULL,
			      malt_address(writer, labels.count ? labels.items[0] : LABEL_NONE).text);
		depths.items[depths.count - 1] = deep->bytes;
		array_add(&depths, 0);
	}
	notation_end_list(to);
	for (size_t i = depths.count - 1; i--;)
		depths.items[i] += depths.items[i + 1];
	notation_counts(to, "mem", depths.items, depths.count);

	static const char *const series[] = { "min", "max", "index", "timestamp" };
	notation_object(to, "timeprofiler");
	for (size_t i = 0; i < LENGTH(series); i++)
		notation_counts(to, series[i], NULL, 0);
	notation_zeroes(to, (const char *[]){ "peakTimesteamp", "peakIndex", NULL });
	notation_count(to, "peakMemory", thread->stack_seen_bytes);
	notation_flag(to, "linearIndex", true);
	notation_end_object(to);
	notation_end_object(to);
}

static void put_thread(struct malt_writer *writer, uint32_t row, const struct calls *calls)
{
	struct notation *to = &writer->to;
	uint64_t total = 0;
	notation_object(to, NULL);
	put_deepest_stack(writer, row);
	notation_object(to, "stats");
	for (size_t i = 0; i < LENGTH(functions); i++) {
		notation_object(to, functions[i]);
		notation_count(to, "count", calls->of[i].count);
		notation_count(to, "sum", calls->of[i].bytes);
		notation_count(to, "time", 0);
		notation_end_object(to);
		total += calls->of[i].count;
	}
	notation_end_object(to);
	notation_count(to, "cntMemOps", total);
	notation_end_object(to);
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
	notation_list(&writer->to, "threads");
	for (uint32_t row = 1; row < profile->threads.count; row++)
		if (writer->heap->threads[row])
			put_thread(writer, row, &calls[row]);
	if (!writer->to.has_member) // The reader needs one.
		put_thread(writer, 0, &calls[0]);
	notation_end_list(&writer->to);
}

static int compare_bytes(const void *a, const void *b)
{
	return COMPARE(((const struct amount *)a)->bytes, ((const struct amount *)b)->bytes);
}

static void put_sizes(struct malt_writer *writer)
{
	SCOPED(array) ARRAY(struct amount) sizes = { 0 };
	bool enabled = malt_flag(&writer->options->config, MALT_SIZE_MAP);
	ARRAY_EACH(shape, &writer->profile->shapes)
		if (enabled && writer->selected[shape->site])
			array_add(&sizes, { shape->amount.count, mean_bytes(shape->amount) });
	array_sort(&sizes, compare_bytes);
	notation_object(&writer->to, "sizeMap");
	for (size_t i = 0; i < sizes.count;) {
		uint64_t bytes = sizes.items[i].bytes, count = 0;
		for (; i < sizes.count && sizes.items[i].bytes == bytes; i++)
			count += sizes.items[i].count;
		SCOPED(memory) char *key = string_format("%" PRIu64, bytes);
		notation_count(&writer->to, key, count);
	}
	notation_end_object(&writer->to);
}

static void put_resizes(struct malt_writer *writer)
{
	struct notation *to = &writer->to;
	const struct site *sites = writer->profile->sites.items;
	notation_list(to, "reallocJump");
	ARRAY_EACH(resize, &writer->profile->resizes) {
		if (!malt_flag(&writer->options->config, MALT_REALLOC_JUMP) ||
		    !writer->selected[resize->to_site])
			continue;
		uint64_t new_bytes = mean_bytes(sites[resize->to_site].allocated);
		uint64_t step = mean_bytes((struct amount){ resize->count, resize->grown_bytes });
		notation_object(to, NULL);
		notation_count(to, "oldSize",
			       step && step < new_bytes ? new_bytes - step
							: mean_bytes(sites[resize->from_site].allocated));
		notation_count(to, "newSize", new_bytes);
		notation_count(to, "count", resize->count);
		notation_end_object(to);
	}
	notation_end_list(to);
}

static void put_variable(struct malt_writer *writer, const struct variable *variable, const char *binary,
			 bool with_line)
{
	struct notation *to = &writer->to;
	notation_object(to, NULL);
	notation_text(to, "symbol", profile_text(writer->profile, variable->name));
	notation_text(to, "name", profile_text(writer->profile, variable->name));
	notation_count(to, "size", variable->bytes);
	notation_zeroes(to, (const char *[]){ "offset", "secOffset", NULL });
	notation_flag(to, "tls", variable->is_thread_local);
	notation_count(to, "usedSize", variable->resident_bytes);
	notation_text(to, "binaryFile", binary);
	if (with_line && variable->file) {
		notation_count(to, "line", variable->line);
		notation_text(to, "sourceFile", profile_text(writer->profile, variable->file));
	}
	notation_end_object(to);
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

static void put_variables(struct malt_writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct malt_config *config = &writer->options->config;
	uint64_t max_bytes = UINT64_MAX;
	error_free(parse_size(malt_text(config, MALT_NM_MAX_SIZE), &max_bytes)); // Empty means any size.
	notation_object(&writer->to, "globalVariables");
	ROWS_EACH(module, &profile->modules) {
		if (!is_process_binary(writer, module))
			continue;
		const char *binary = profile_text(profile, module->path);
		bool is_open = false;
		ARRAY_EACH(variable, &profile->variables) {
			if (variable->module != module - profile->modules.items)
				continue;
			if (!is_open)
				notation_list(&writer->to, binary);
			is_open = true;
			put_variable(writer, variable, binary,
				     malt_flag(config, MALT_NM) && module->file_bytes <= max_bytes);
		}
		if (is_open)
			notation_end_list(&writer->to);
	}
	notation_end_object(&writer->to);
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
	struct amount sums[LENGTH(domains)] = { 0 };
	ARRAY_EACH(row, &writer->all->sites) {
		const struct site *site = &writer->profile->sites.items[*row];
		const char *entry = profile_text(writer->profile, site->entry);
		size_t i = 0;
		while (i + 1 < LENGTH(domains) &&
		       strncmp(entry, domains[i].entry_start, strlen(domains[i].entry_start)) != 0)
			i++;
		amount_add(&sums[i], site->allocated);
	}
	notation_object(&writer->to, "domains");
	for (int in_bytes = 0; in_bytes < 2; in_bytes++) {
		notation_object(&writer->to, in_bytes ? "mem" : "counters");
		for (size_t i = 0; i < LENGTH(domains); i++)
			notation_count(&writer->to, domains[i].name,
				       in_bytes ? sums[i].bytes : sums[i].count);
		notation_end_object(&writer->to);
	}
	notation_end_object(&writer->to);
}

void malt_write_statistics(struct malt_writer *writer)
{
	put_threads(writer);
	notation_object(&writer->to, "memStats");
	put_sizes(writer);
	put_resizes(writer);
	put_variables(writer);
	notation_end_object(&writer->to);
	put_domains(writer);
}
