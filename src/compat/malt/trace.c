/// MALT's trace of freed blocks, from the event log. Memory follows the blocks that are live.
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "compat/malt/job.h"
#include "compat/portions.h"
#include "profile/log/reader.h"
#include "views/export/malt/malt.h"

struct record {
	uint64_t stack_id, address, bytes, born_ns, lifetime_ns;
};

struct tracing {
	struct log_reader *log;
	const struct stacks *stacks;
	uint32_t process;
};

static uint64_t stack_id_of(const struct stacks *stacks, uint32_t site, struct label_list *labels)
{
	stacks_expand(stacks, stacks_end(stacks, stacks_node_of(stacks, site), false), labels);
	uint64_t id = labels->count ? 0 : malt_stack_id(0, stacks_label(stacks, LABEL_NO_STACK));
	ARRAY_EACH(label, labels)
		id = malt_stack_id(id, stacks_label(stacks, *label));
	return id;
}

static struct error *write_trace(FILE *out, const void *context)
{
	const struct tracing *tracing = context;
	SCOPED(memory) uint64_t *ids = NEW_ARRAY(uint64_t, tracing->stacks->profile->sites.count);
	SCOPED(array) struct label_list labels = { 0 };
	SCOPED(array) ARRAY(struct record) blocks = { 0 };
	SCOPED(map) struct map index = { 0 }; // From an address to its block's index plus 1.
	log_reader_rewind(tracing->log);
	for (struct log_event event; log_reader_next(tracing->log, &event);) {
		if (event.process != tracing->process || event.resource != RESOURCE_HEAP)
			continue;
		uint32_t known = map_get(&index, event.id);
		if (event.kind == LOG_ALLOCATE && !known) {
			if (!ids[event.site])
				ids[event.site] = stack_id_of(tracing->stacks, event.site, &labels);
			array_add(&blocks,
				  { ids[event.site], event.id, event.size, event.time_us * NS_PER_US });
			map_put(&index, event.id, (uint32_t)blocks.count);
		} else if (event.kind == LOG_RELEASE && known && blocks.items) {
			struct record *block = &blocks.items[known - 1];
			block->lifetime_ns = event.time_us * NS_PER_US - block->born_ns;
			fwrite(block, sizeof *block, 1, out);
			*block = blocks.items[--blocks.count];
			map_put(&index, block->address, known);
			map_remove(&index, event.id);
		}
	}
	return NULL;
}

/// The log has a row for each program that a process ran. The files are those of its last.
static bool is_last_image(const struct profile *tables, uint32_t row)
{
	for (uint32_t later = row + 1; later < tables->processes.count; later++)
		if (tables->processes.items[later].pid == tables->processes.items[row].pid)
			return false;
	return true;
}

struct error *malt_write_traces(const struct malt_job *job)
{
	SCOPED(log_reader) struct log_reader *log = NULL;
	struct error *err = log_reader_open(job->log_path, &log);
	unlink(job->log_path);
	TRY(err);
	const struct profile *tables = log_reader_tables(log);
	struct stack_options shown = malt_stack_options(&job->config);
	SCOPED(stacks) struct stacks *stacks = stacks_new(tables, &shown);
	for (uint32_t row = (uint32_t)tables->processes.count - 1; row; row--) {
		if (!is_last_image(tables, row))
			continue;
		SCOPED(memory) char *program = malt_program_name(tables, row);
		SCOPED(memory)
		char *path =
			malt_output_name(&job->config, program, malt_process_id(job, tables, row), "trace");
		TRY(file_replace(path, write_trace, &(struct tracing){ log, stacks, row }));
	}
	return log_reader_truncation(log)
		       ? error_new("the trace is not whole: %s", log_reader_truncation(log))
		       : NULL;
}
