/// Inspects a core file. A core does not say which pages were in RAM, so its profile has no ledger.
#include "base/memory.h"
#include "base/units.h"
#include "inspect/core/core_file.h"
#include "inspect/core/decompress.h"
#include "inspect/inspection.h"
#include "inspect/walk_notes.h"
#include "measure/loaded_files.h"

#include <string.h>
#include <sys/stat.h>

static void describe_process(const struct core_file *core, const char *path, struct profile *profile)
{
	const struct proc_area *program = loaded_area_at(&core->areas, core->entry);
	struct process *row = &profile->processes.items[1];
	row->pid = core->pid;
	row->parent_pid = core->parent_pid;
	row->command = profile_intern(profile, *core->command ? core->command
					       : *core->name  ? core->name
							      : basename(path));
	row->executable = program ? profile_intern(profile, program->name) : 0;
	struct stat status;
	if (stat(path, &status) == 0)
		profile->run.started_unix_ns = (uint64_t)status.st_mtime * NS_PER_S;
}

/// The constants of programs and libraries, such as the names of types, are in their files alone.
static void open_files(struct inspection *inspection, struct core_file *core)
{
	struct profile *profile = inspection->accounts->profile;
	const char *missing = NULL;
	size_t missing_count = 0;
	ARRAY_EACH(loaded, &inspection->modules) {
		const struct module *module = &profile->modules.items[loaded->placement.module];
		SCOPED(module_files)
		struct module_files *files = module_files_open(profile, module, &inspection->options->search);
		if (files->binary)
			core_file_use_file(core, loaded->area->inode, files->binary->fd);
		else if (!missing_count++)
			missing = loaded->area->name;
	}
	if (missing)
		profile_note(profile, "core_files", 0,
			     "%s%s%s%s not found with the build id that ran, so names of types and variables "
			     "may be missing. "
			     "--sysroot and --debug-dir say where to look.",
			     missing, missing_count > 1 ? " and " : "",
			     missing_count > 1 ? format_count(missing_count - 1).text : "",
			     missing_count > 1 ? " more were" : " was");
}

/// gcore writes zeroes for a mapping that has a guard page within it, as stacks do from glibc 2.42 on.
static void check_stacks(struct inspection *inspection)
{
	size_t missing_count = 0;
	ARRAY_EACH(thread, &inspection->threads) {
		uint64_t words[2] = { 0 };
		if (!thread->registers.thread_pointer)
			continue;
		memory_source_peek(inspection->source, thread->registers.thread_pointer, words, sizeof words);
		missing_count += !words[0] && !words[1];
	}
	if (!missing_count || inspection->is_cut_off)
		return;
	inspection->scan.stopped.threads_unknown = true;
	profile_note(inspection->accounts->profile, "core_omits", 0,
		     "The core lacks the stacks of %s of its threads, as gcore's can from glibc 2.42 on. "
		     "What only they "
		     "held has no holder, and it cannot be told which blocks are lost.",
		     format_count(missing_count).text);
}

struct outside_count {
	struct memory_source *source;
	const struct address_ranges *known;
	size_t next;
	uint64_t bytes;
};

/// gcore also writes the pages that were never touched, so zeroes do not count.
static bool count_outside(void *context, uint64_t start, uint64_t end)
{
	static const uint8_t zeroes[4096];
	struct outside_count *count = context;
	const struct address_ranges *known = count->known;
	uint8_t page[sizeof zeroes];
	for (uint64_t at = start; at < end; at += sizeof page) {
		while (count->next < known->count && known->items[count->next].end <= at)
			count->next++;
		if ((count->next == known->count || known->items[count->next].start >= at + sizeof page) &&
		    memory_source_peek(count->source, at, page, sizeof page) &&
		    memcmp(page, zeroes, sizeof page) != 0)
			count->bytes += sizeof page;
	}
	return true;
}

/// What the core holds of anonymous memory that is no heap, stack or variable.
static uint64_t measure_outside(const struct inspection *inspection)
{
	const struct heap_walk *walk = &inspection->walk;
	SCOPED(array) struct address_ranges known = { 0 };
	ARRAY_EACH(segment, &walk->segments)
		array_add(&known, { segment->start, segment->end });
	ARRAY_EACH(chunk, &walk->mapped_chunks)
		array_add(&known, *chunk);
	ARRAY_EACH(pool, &walk->pools)
		array_add(&known, *pool);
	ARRAY_EACH(module, &inspection->modules)
		array_add(&known, { module->placement.start, module->placement.end });
	ARRAY_EACH(thread, &inspection->threads) {
		const struct proc_area *stack =
			loaded_area_at(inspection->areas, thread->registers.stack_bottom);
		if (stack)
			array_add(&known, { stack->start, stack->end });
	}
	address_ranges_tidy(&known);
	struct outside_count count = { inspection->source, &known };
	ARRAY_EACH(area, inspection->areas)
		if (area->writable && !area->inode)
			inspection->source->each_written(inspection->source, area, count_outside, &count);
	return count.bytes;
}

static void add_notes(struct inspection *inspection, const struct core_file *core, uint64_t outside_bytes)
{
	struct profile *profile = inspection->accounts->profile;
	if (inspection->is_cut_off)
		profile_note(profile, "core_cut_off", 0,
			     "The core is cut off after %s of %s. The blocks beyond that are missing%s.",
			     format_size(core->file_bytes).text, format_size(core->whole_bytes).text,
			     inspection->walk.has_main_arena
				     ? ""
				     : ", and some small ones that were freed may count as in use");
	if (core->omitted_bytes)
		profile_note(profile, "core_omits", 0,
			     "The core leaves out %s of anonymous mappings, as MADV_DONTDUMP or "
			     "coredump_filter asked.",
			     format_size(core->omitted_bytes).text);
	if (!inspection->is_cut_off)
		walk_notes_add_outside(&inspection->walk, &core->areas, outside_bytes,
				       inspection->accounts->totals[RESOURCE_HEAP].live_bytes, profile);
}

struct error *inspect_core(const char *path, const struct inspect_options *options, struct profile **out)
{
	int fd = -1;
	TRY(decompress_open(path, &fd));
	SCOPED(core_file) struct core_file *core = NULL;
	TRY(core_file_new(fd, &core));

	SCOPED(inspection) struct inspection *inspection = inspection_new(options, INSPECTED_CORE);
	describe_process(core, path, inspection->accounts->profile);
	inspection->source = &core->source;
	inspection->areas = &core->areas;
	inspection->is_aarch64 = core->is_aarch64;
	inspection->is_cut_off = core->whole_bytes > core->file_bytes;
	ARRAY_EACH(thread, &core->threads) {
		struct inspected_thread *added = array_extend(&inspection->threads, 1);
		*added = (struct inspected_thread){ thread->tid, .registers = thread->registers };
		if (thread->tid == core->pid)
			memcpy(added->name, core->name, sizeof added->name - 1);
	}
	found_modules_find(inspection->source, inspection->areas, inspection->accounts->profile,
			   &inspection->modules);
	open_files(inspection, core);
	check_stacks(inspection);
	inspection_walk(inspection);
	uint64_t outside_bytes = measure_outside(inspection);
	inspection_read_pointers(inspection, outside_bytes);
	TRY(inspection_conclude(inspection));
	add_notes(inspection, core, outside_bytes);
	*out = inspection_build_profile(inspection);
	return NULL;
}
