/// Usage: heap_tool PID|CORE. Prints the address and size of each block that a walk of the heap finds, and
/// the walk's faults on standard error.
#include "inspect/core/core_file.h"
#include "inspect/heap/heap_walk.h"
#include "inspect/live_process.h"

#include <fcntl.h>
#include <inttypes.h>

static void print_walk(const struct heap_walk_input *input)
{
	SCOPED(heap_walk) struct heap_walk walk = { 0 };
	heap_walk_read(input, &walk);
	ARRAY_EACH(block, &walk.blocks)
		printf("%#" PRIx64 " %" PRIu64 "\n", block->start, (uint64_t)block->size);
	ARRAY_EACH(fault, &walk.faults)
		fprintf(stderr, "%s\n", fault->text);
}

static struct error *walk_process(int32_t pid)
{
	SCOPED(inspected_process) struct inspected_process *process = NULL;
	TRY(inspected_process_open(pid, &process));
	TRY(inspected_process_stop(process, &(struct inspection_stop){ .despite_transfer = true }));
	const struct stop_result *stop = process_stop_result(process->stop);
	if (stop->has_unsafe_threads)
		return error_new("a thread did not leave malloc in time");
	SCOPED(array) ARRAY(uint64_t) pointers = { 0 };
	for (size_t i = 0; i < stop->thread_count; i++)
		array_add(&pointers, stop->threads[i].registers.thread_pointer);
	print_walk(&(struct heap_walk_input){ process->source, &process->areas, pointers.items,
					      pointers.count });
	return NULL;
}

static struct error *walk_core(const char *path)
{
	SCOPED(core_file) struct core_file *core = NULL;
	TRY(core_file_new(open(path, O_RDONLY | O_CLOEXEC), &core));
	SCOPED(array) ARRAY(uint64_t) pointers = { 0 };
	ARRAY_EACH(thread, &core->threads)
		array_add(&pointers, thread->registers.thread_pointer);
	print_walk(&(struct heap_walk_input){ &core->source, &core->areas, pointers.items, pointers.count,
					      core->whole_bytes > core->file_bytes });
	return NULL;
}

int main(int count, char **words)
{
	if (count != 2)
		return 2;
	int32_t pid = (int32_t)strtol(words[1], NULL, 10);
	SCOPED(error) struct error *err = pid ? walk_process(pid) : walk_core(words[1]);
	if (err)
		fprintf(stderr, "%s\n", error_text(err));
	return err != NULL;
}
