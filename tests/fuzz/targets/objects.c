/// The readers of objects, on the memory of a real program in which the input overwrites some words.
///
/// seeds.py puts the programs in FUZZ_SUBJECTS. Each prints a line once its heap is ready, and then waits for
/// the end of its input. To fuzz another language's reader, add an executable script there. The input's first
/// byte chooses the program, and the rest is a list of `struct change`.
#include "fuzz.h"

#include "inspect/graph_scan.h"
#include "inspect/live_process.h"

#include <fcntl.h>
#include <glob.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

enum {
	MAX_SUBJECTS = 16,
	MAX_CHANGES = 256,
	MAX_LISTED_WORDS = 512, ///< Of one block.
};

struct __attribute__((packed)) change {
	uint32_t word; ///< Among the subject's `pointers`.
	int8_t distance; ///< From that one, in words.
	uint8_t kind;
	uint64_t operand;
};

/// A program that stays stopped. It is also the source of its memory, as the input has changed it.
struct subject {
	struct memory_source source;
	struct inspected_process *process;
	struct inspection *inspection;
	ARRAY(struct graph_block) blocks;
	ARRAY(uint64_t) pointers; ///< The addresses of the words in its blocks that point to mapped memory.
	struct {
		uint64_t address, value;
	} changed[MAX_CHANGES];
	size_t changed_count;
};

static ssize_t read_changed(struct memory_source *source, uint64_t address, void *out, size_t size)
{
	const struct subject *subject = (struct subject *)source;
	ssize_t got = subject->process->source->read(subject->process->source, address, out, size);
	for (size_t i = 0; got >= 8 && i < subject->changed_count; i++)
		if (subject->changed[i].address - address <= (uint64_t)got - 8)
			memcpy((char *)out + (subject->changed[i].address - address),
			       &subject->changed[i].value, 8);
	return got;
}

static void visit_written(struct memory_source *source, const struct proc_area *area,
			  written_pages_visitor *visit, void *context)
{
	struct memory_source *real = ((struct subject *)source)->process->source;
	real->each_written(real, area, visit, context);
}

static uint64_t word_at(struct subject *subject, uint64_t address)
{
	uint64_t word = 0;
	memory_source_peek(subject->process->source, address, &word, sizeof word);
	return word;
}

/// Its input stays open until we end, and then it ends too.
static pid_t start_program(char *path)
{
	int input[2], output[2];
	pid_t pid;
	posix_spawn_file_actions_t actions;
	if (pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC) || posix_spawn_file_actions_init(&actions) ||
	    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO) ||
	    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO) ||
	    posix_spawn(&pid, path, &actions, NULL, (char *[]){ path, "wait", NULL }, environ))
		abort();
	posix_spawn_file_actions_destroy(&actions);
	close(input[0]);
	close(output[1]);
	if (read(output[0], &(char){ 0 }, 1) != 1)
		abort();
	return pid;
}

static void list_pointers(struct subject *subject)
{
	ARRAY_EACH(block, &subject->blocks) {
		uint64_t words[MAX_LISTED_WORDS] = { 0 };
		const size_t count = LESSER((size_t)block->size / 8, LENGTH(words));
		memory_source_peek(subject->process->source, block->start, words, 8 * count);
		for (size_t i = 0; i < count; i++) {
			const struct proc_area *area =
				stopped_process_area(&subject->inspection->scan.stopped, words[i]);
			if (area && area->start <= words[i])
				array_add(&subject->pointers, block->start + 8 * i);
		}
	}
}

static void open_subject(struct subject *subject, char *path)
{
	static const struct inspect_options options = { 0 };
	const pid_t pid = start_program(path);
	if (inspected_process_open(pid, &subject->process) ||
	    inspected_process_stop(subject->process, &(struct inspection_stop){ .despite_transfer = true }))
		abort();
	subject->source = (struct memory_source){ read_changed, visit_written };
	struct inspection *inspection = subject->inspection = inspection_new(&options, INSPECTED_STOPPED);
	inspection->source = &subject->source;
	inspection->areas = &subject->process->areas;
#ifdef __aarch64__
	inspection->is_aarch64 = true;
#endif
	const struct stop_result *stop = process_stop_result(subject->process->stop);
	for (size_t i = 0; i < stop->thread_count; i++)
		array_add(&inspection->threads,
			  { stop->threads[i].tid, "thread", stop->threads[i].registers });
	found_modules_find(inspection->source, inspection->areas, inspection->accounts->profile,
			   &inspection->modules);
	inspection_walk(inspection);
	graph_scan_read(inspection);
	for (size_t i = 0; i < inspection->scan.index->count; i++)
		array_add(&subject->blocks, inspection->scan.index->blocks[i]);
	list_pointers(subject);
}

static uint64_t changed_value(struct subject *subject, const struct change *change, uint64_t address)
{
	const uint64_t other = subject->pointers.items[change->operand % subject->pointers.count];
	switch (change->kind % 6) {
	case 0:
		return change->operand;
	case 1:
		return other;
	case 2:
		return word_at(subject, other);
	case 3:
		return subject->blocks.items[change->operand % subject->blocks.count].start;
	case 4:
		return word_at(subject, address) + (uint64_t)(int8_t)change->operand;
	default:
		return word_at(subject, address) ^ UINT64_C(1) << change->operand % 64;
	}
}

static void scan_subject(struct subject *subject)
{
	struct inspection *inspection = subject->inspection;
	struct scan *scan = &inspection->scan;
	drop_scan(scan);
	*scan = (struct scan){ .index = block_index_new(subject->blocks.count) };
	ARRAY_EACH(block, &subject->blocks)
		block_index_add(scan->index, *block);
	block_index_seal(scan->index);
	graph_scan_read(inspection);
	scan_conclude_holders(scan, inspection->cache);
	if (!scan->holders)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static glob_t paths;
	static struct subject subjects[MAX_SUBJECTS];
	if (!paths.gl_pathc && glob(FUZZ_SUBJECTS "/*", 0, NULL, &paths) != 0)
		abort();
	if (!size)
		return 0;
	const size_t chosen = data[0] % LESSER(paths.gl_pathc, LENGTH(subjects));
	struct subject *subject = &subjects[chosen];
	if (!subject->process)
		open_subject(subject, paths.gl_pathv[chosen]);
	subject->changed_count = LESSER((size - 1) / sizeof(struct change), LENGTH(subject->changed));
	for (size_t i = 0; i < subject->changed_count; i++) {
		struct change change;
		memcpy(&change, data + 1 + i * sizeof change, sizeof change);
		const uint64_t address = subject->pointers.items[change.word % subject->pointers.count] +
					 8 * (uint64_t)(change.distance % 4);
		subject->changed[i].address = address;
		subject->changed[i].value = changed_value(subject, &change, address);
	}
	scan_subject(subject);
	return 0;
}
