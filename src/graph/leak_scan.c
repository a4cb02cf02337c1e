/// Runs one leak scan of a stopped process.
#include "graph/leak_scan.h"

#include "base/memory.h"
#include "base/pagemap.h"
#include "base/text.h"
#include "graph/kernel_roots.h"
#include "graph/stop_threads.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum {
	CHUNK_WORDS = 1 << 15,
	PAGEMAP_ENTRIES = 4096,
	/// How much shared memory a scan reads beyond what is in the process's page tables.
	MAX_ABSENT_BYTES = 64 << 20,
	/// Reading absent pages through the process makes them resident, so only small areas are read that
	/// way.
	MAX_FAULTED_AREA_BYTES = 1 << 20,
};

struct sweep {
	struct scan *scan;
	struct root_ranges roots;
	int32_t pid;
	int pagemap_fd;
	uint64_t absent_bytes; ///< Read so far; see MAX_ABSENT_BYTES.
	const struct graph_block *blocks;
	size_t block_count, next_block;
	struct map shared_holders; ///< From a root range's kind and index to one more than its holder.
	const struct proc_area *area;
	int area_fd; ///< The file behind a shared area, if it may be opened; otherwise -1.
	uint64_t *words;
};

static void drop_sweep(struct sweep *sweep)
{
	array_free(&sweep->roots);
	drop_fd(&sweep->pagemap_fd);
	map_free(&sweep->shared_holders);
	free(sweep->words);
}

void drop_scan(struct scan *scan)
{
	process_stop_free(scan->stop);
	drop_stopped_process(&scan->stopped);
	ARRAY_EACH(holder, &scan->holders)
		free(holder->name);
	array_free(&scan->holders);
	array_free(&scan->reaches);
	array_free(&scan->constants);
	graph_free(scan->graph);
	free(scan->sample_bytes);
}

static struct found_holder describe_root(const struct stopped_process *stopped,
					 const struct root_range *range)
{
	if (range->kind == ROOT_GLOBALS)
		return (struct found_holder){ { HOLDER_GLOBAL,
						stopped->placements.items[range->index].module } };
	if (range->kind == ROOT_POOL)
		return (struct found_holder){ { HOLDER_MAPPING }, string_copy("[pool]") };
	if (range->kind == ROOT_MAPPING)
		return (struct found_holder){ { HOLDER_MAPPING },
					      string_copy(stopped->areas.items[range->index].name) };
	const struct scan_thread *thread = &stopped->threads.items[range->index];
	return (struct found_holder){ { range->kind == ROOT_STACK ? HOLDER_STACK : HOLDER_THREAD_LOCAL },
				      string_copy_n(thread->name, sizeof thread->name) };
}

static uint32_t holder_at(struct sweep *sweep, const struct root_range *range, uint64_t address)
{
	struct scan *scan = sweep->scan;
	if (range->kind == ROOT_GLOBALS && scan->holders.count < scan->holder_budget) {
		struct found_holder found = describe_root(&scan->stopped, range);
		found.holder.address = address - scan->stopped.placements.items[range->index].bias;
		return (uint32_t)array_add(&scan->holders, found);
	}
	uint64_t key = map_pair(range->kind, range->index);
	if (!map_get(&sweep->shared_holders, key))
		map_put(&sweep->shared_holders, key,
			1 + (uint32_t)array_add(&scan->holders, describe_root(&scan->stopped, range)));
	return map_get(&sweep->shared_holders, key) - 1;
}

/// The header of a chunk overlaps the last word of the block before it, and malloc's bins point to headers.
static bool is_bin_pointer(const struct sweep *sweep, const struct graph_block *target, uint64_t word)
{
	if (word == target->start || word % 16 || target->start + (uint64_t)target->size - word > 8)
		return false;
	const char *name = basename(sweep->area->name);
	return strncmp(name, "libc.so", 7) == 0 || strncmp(name, "libc-2.", 7) == 0;
}

static void read_roots(struct sweep *sweep, uint64_t start, uint64_t end, const uint64_t *words)
{
	struct graph *graph = sweep->scan->graph;
	const struct root_ranges *roots = &sweep->roots;
	for (size_t i = root_ranges_find(roots, start); i < roots->count && roots->items[i].start < end;
	     i++) {
		const struct root_range *range = &roots->items[i];
		if (range->kind == ROOT_NO_ROOT)
			continue;
		for (uint64_t at = GREATER(start, range->start); at + 8 <= LESSER(end, range->end); at += 8) {
			uint64_t word = words[(at - start) / 8];
			const struct graph_block *target = graph_target(graph, word);
			if (target && !is_bin_pointer(sweep, target, word))
				graph_add_root(graph, word, holder_at(sweep, range, at));
		}
	}
}

static bool has_roots(const struct sweep *sweep, uint64_t start, uint64_t end)
{
	const struct root_ranges *roots = &sweep->roots;
	for (size_t i = root_ranges_find(roots, start); i < roots->count && roots->items[i].start < end; i++)
		if (roots->items[i].kind != ROOT_NO_ROOT)
			return true;
	return false;
}

static uint64_t end_of(const struct graph_block *block)
{
	return block->start + (uint64_t)block->size;
}

/// Divides the words between the blocks and the roots.
static void read_words(struct sweep *sweep, uint64_t start, uint64_t end, bool with_roots)
{
	uint64_t at = start;
	for (size_t i = sweep->next_block; i < sweep->block_count && sweep->blocks[i].start < end; i++) {
		uint64_t first = GREATER(((uint64_t)sweep->blocks[i].start + 7) & -8, start);
		uint64_t last = LESSER(end_of(&sweep->blocks[i]), end);
		if (with_roots && first > at)
			read_roots(sweep, at, first, sweep->words + (at - start) / 8);
		if (last > first && !graph_read_block(sweep->scan->graph, (uint32_t)i, first,
						      sweep->words + (first - start) / 8, (last - first) / 8))
			sweep->scan->failure = "its blocks hold over 4 billion pointers";
		at = GREATER(GREATER(at, first), (last + 7) & -8);
	}
	if (with_roots && end > at)
		read_roots(sweep, at, end, sweep->words + (at - start) / 8);
}

/// With `from_file`, it reads `area_fd` in place of the process's memory.
static void read_run(struct sweep *sweep, uint64_t start, uint64_t run_end, bool from_file)
{
	const uint64_t page_bytes = (uint64_t)getpagesize();
	for (uint64_t end; start < run_end && !sweep->scan->failure; start = end) {
		end = LESSER(run_end, start + CHUNK_WORDS * sizeof *sweep->words);
		while (sweep->next_block < sweep->block_count &&
		       end_of(&sweep->blocks[sweep->next_block]) <= start)
			sweep->next_block++;
		bool with_roots = has_roots(sweep, start, end);
		if (!with_roots && (sweep->next_block == sweep->block_count ||
				    sweep->blocks[sweep->next_block].start >= end))
			continue;
		ssize_t got = from_file ? pread(sweep->area_fd, sweep->words, end - start,
						(off_t)(start - sweep->area->start + sweep->area->offset))
					: pread(sweep->scan->stopped.memory_fd, sweep->words, end - start,
						(off_t)start);
		if (got == 0 && from_file)
			return;
		if (got == 0)
			sweep->scan->failure = "it was killed meanwhile";
		// In a shared area, this is a page beyond the end of its file, which holds no pointer.
		if (got < 0 && (!sweep->area->shared || starts_with(sweep->area->name, "/secretmem")))
			sweep->scan->unread_places |= UNREAD_PAGES;
		end = start + (got > 0 ? (uint64_t)got : page_bytes);
		if (got > 0)
			read_words(sweep, start, end, with_roots);
	}
}

/// Only a page that the program has written can point to a block, be it in RAM or in swap.
static bool may_hold_pointers(const struct proc_area *area, uint64_t entry)
{
	bool is_present = entry >> 63, is_swapped = entry >> 62 & 1, is_of_file = entry >> 61 & 1,
	     is_guard = entry >> 58 & 1;
	return (is_present || is_swapped) && !is_guard && (area->shared || !is_of_file);
}

/// Shared pages keep their contents when they leave the page tables, as after MADV_DONTNEED or a fork.
static void read_absent_run(struct sweep *sweep, uint64_t start, uint64_t end)
{
	const struct proc_area *area = sweep->area;
	if (sweep->area_fd < 0 && area->end - area->start > MAX_FAULTED_AREA_BYTES) {
		sweep->scan->unread_places |= UNREAD_SHARED;
		return;
	}
	const uint64_t bias = area->start - area->offset;
	for (uint64_t data_end = end; start < end; start = data_end) {
		if (sweep->area_fd >= 0) {
			off_t data = lseek(sweep->area_fd, (off_t)(start - bias), SEEK_DATA);
			if (data < 0 || (start = ((uint64_t)data + bias) & -8) >= end)
				return;
			// The search for a hole is left out, since it may run through all of a large file
			// each time.
			data_end = LESSER(end, start + CHUNK_WORDS * sizeof *sweep->words);
		}
		if ((sweep->absent_bytes += data_end - start) > MAX_ABSENT_BYTES) {
			sweep->scan->unread_places |= UNREAD_SHARED;
			return;
		}
		read_run(sweep, start, data_end, sweep->area_fd >= 0);
	}
}

static void read_pages(struct sweep *sweep, uint64_t start, uint64_t end, bool are_present)
{
	if (are_present)
		read_run(sweep, start, end, false);
	else if (sweep->area->shared && start < end)
		read_absent_run(sweep, start, end);
}

/// Only a privileged user may.
static int open_mapped_file(int32_t pid, const struct proc_area *area)
{
	SCOPED(memory)
	char *path = string_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, area->start, area->end);
	struct stat file;
	return stat(path, &file) == 0 && S_ISREG(file.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
							       : -1;
}

static void read_area(struct sweep *sweep, const struct proc_area *area)
{
	const uint64_t page_bytes = (uint64_t)getpagesize();
	uint64_t entries[PAGEMAP_ENTRIES], at = area->start, run_start = at;
	// Opening another kind of file could break a lease that the program has on it.
	SCOPED(fd) int file = area_is_shared_memory(area) ? open_mapped_file(sweep->pid, area) : -1;
	sweep->area = area;
	sweep->area_fd = file;
	bool are_present = false;
	while (at < area->end && !sweep->scan->failure) {
		size_t wanted = LESSER((area->end - at) / page_bytes, LENGTH(entries));
		ssize_t got = pread(sweep->pagemap_fd, entries, wanted * sizeof *entries,
				    (off_t)(at / page_bytes * sizeof *entries));
		if (got <= 0) {
			read_pages(sweep, run_start, at, are_present);
			if (area->writable || (area->readable && !area->executable))
				read_run(sweep, at, area->end, false);
			return;
		}
		for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, at += page_bytes) {
			if (may_hold_pointers(area, entries[i]) == are_present)
				continue;
			read_pages(sweep, run_start, at, are_present);
			run_start = at;
			are_present = !are_present;
		}
	}
	read_pages(sweep, run_start, at, are_present);
}

/// The areas of io_uring and aio show that the kernel may hold requests.
static unsigned unread_place_of(const struct proc_area *area)
{
	if (strstr(area->name, "[io_uring]") || strstr(area->name, "[aio]"))
		return UNREAD_REQUESTS;
	return area->writable && starts_with(area->name, "/dev/") && !area_is_scanned(area) ? UNREAD_DEVICE
											    : 0;
}

static void read_kernel_roots(struct sweep *sweep)
{
	struct scan *scan = sweep->scan;
	SCOPED(array) struct kernel_roots roots = { 0 };
	if (!kernel_roots_read(sweep->pid, scan->stopped.memory_fd, &scan->record, &roots))
		scan->unread_places |= UNREAD_EPOLL;
	const char *name = NULL;
	ARRAY_EACH(root, &roots) {
		if (!graph_target(scan->graph, root->word))
			continue;
		if (root->holder != name)
			array_add(&scan->holders, { { HOLDER_MAPPING }, string_copy(name = root->holder) });
		graph_add_root(scan->graph, root->word, (uint32_t)scan->holders.count - 1);
	}
}

static void read_registers(struct sweep *sweep)
{
	const struct stopped_process *stopped = &sweep->scan->stopped;
	for (uint32_t i = 0; i < stopped->threads.count; i++) {
		const struct scan_thread *thread = &stopped->threads.items[i];
		const struct root_range range = { .kind = ROOT_STACK, .index = i };
		if (!thread->is_stopped)
			continue;
		uint32_t holder = holder_at(sweep, &range, 0);
		for (size_t word = 0; word < SCAN_REGISTER_WORDS; word++)
			graph_add_root(sweep->scan->graph, thread->registers[word], holder);
		// A thread may run on a block, which nothing else points to.
		graph_add_root(sweep->scan->graph, thread->stack_pointer, holder);
	}
}

static void hold_collected_objects(struct sweep *sweep)
{
	struct scan *scan = sweep->scan;
	if (!scan->sample_bytes)
		return;
	uint32_t holder =
		(uint32_t)array_add(&scan->holders, { { HOLDER_MAPPING }, string_copy("[collected heap]") });
	for (const struct graph_block *block = sweep->blocks; block < sweep->blocks + sweep->block_count;
	     block++)
		if (scan->sample_bytes[block->site])
			graph_add_root(scan->graph, block->start, holder);
}

/// When the first thread has ended, /proc shows the memory under the others only.
static int32_t survey(struct scan *scan)
{
	struct stopped_process *stopped = &scan->stopped;
	int32_t pid = scan->record.tid > 0 ? scan->record.tid : scan->pid;
	if (stopped->memory_fd < 0) {
		SCOPED(memory) char *path = string_format("/proc/%d/mem", pid);
		stopped->memory_fd = open(path, O_RDONLY | O_CLOEXEC);
	}
	size_t bytes = scan->record.thread_count * sizeof(struct scan_thread);
	array_extend(&stopped->threads, scan->record.thread_count);
	if (!proc_read_areas_with_sizes(pid, &stopped->areas) ||
	    pread(stopped->memory_fd, stopped->threads.items, bytes, (off_t)scan->record.threads) !=
		    (ssize_t)bytes)
		scan->failure = "its memory could not be read, as after a change of user or without /proc";
	else if (scan->stop)
		scan_add_stopped_threads(scan);
	stopped->threads_unknown = scan->record.flags & SCAN_THREADS_UNKNOWN;
	ARRAY_EACH(area, &stopped->areas)
		if (area->readable && !area->writable && area->inode)
			array_add(&scan->constants, { area->start, area->end });
	return pid;
}

static void read_process(struct scan *scan)
{
	int32_t pid = survey(scan);
	if (!scan->failure &&
	    !(scan->graph = graph_new(&scan->copy->blocks, scan->copy->born_us, &scan->constants)))
		scan->failure = "it has over a billion blocks";
	if (scan->failure)
		return;

	SCOPED(sweep)
	struct sweep sweep = { scan, .pid = pid, .pagemap_fd = pagemap_open(pid),
			       .words = NEW_ARRAY(uint64_t, CHUNK_WORDS) };
	sweep.blocks = graph_blocks(scan->graph, &sweep.block_count);
	root_ranges_read(&scan->stopped, &sweep.roots);
	ARRAY_EACH(area, &scan->stopped.areas) {
		scan->unread_places |= unread_place_of(area);
		if (area_is_scanned(area))
			read_area(&sweep, area);
	}
	read_registers(&sweep);
	read_kernel_roots(&sweep);
	hold_collected_objects(&sweep);
}

static const char *why_threads_run(const struct stop_result *stop)
{
	if (stop && stop->outcome == STOP_CALLS_UNSEEN)
		return "this kernel cannot stop its threads unnoticed at a snapshot (in place of gVisor, use "
		       "docker run --runtime=runc); its end is scanned all the same";
	if (stop && stop->outcome == STOP_WOULD_BE_NOTICED)
		return "one of its threads was waiting, at a snapshot, in a system call whose timeout a stop "
		       "would "
		       "have started over";
	return "its threads could not be stopped with ptrace at a snapshot (leave any debugger, or allow it "
	       "with "
	       "docker --cap-add=SYS_PTRACE or kernel.yama.ptrace_scope=1); its end is scanned all the same";
}

void scan_read(struct scan *scan)
{
	const struct stop_result *stop = scan->stop ? process_stop_result(scan->stop) : NULL;
	scan->has_disturbed_threads = stop && stop->has_disturbed_threads;
	if (scan->record.flags & SCAN_OTHERS_RUN)
		scan->failure = why_threads_run(stop);
	else
		read_process(scan);
	process_stop_free(TAKE(scan->stop));
}

void scan_conclude(struct scan *scan)
{
	if (scan->failure)
		return;
	graph_classify(scan->graph);
	SCOPED(map) struct map rows = { 0 };
	size_t count = 0;
	const struct graph_block *blocks = graph_blocks(scan->graph, &count);
	uint64_t last_key = 0;
	for (uint32_t i = 0, row = 0; i < count; i++) {
		scan->live_bytes += blocks[i].size;
		if (blocks[i].is_inherited)
			continue;
		uint32_t owner, site = blocks[i].site;
		enum leak_class leak_class = graph_class(scan->graph, i, &owner);
		uint64_t key = map_pair(site, owner << 2 | leak_class);
		row = key == last_key ? row : map_get(&rows, key);
		last_key = key;
		if (!row) {
			row = 1 +
			      (uint32_t)array_add(&scan->reaches,
						  { site, leak_class,
						    .holder = leak_class >= LEAK_POSSIBLE ? owner : 0,
						    .leader_site = leak_class == LEAK_INDIRECT ? owner : 0 });
			map_put(&rows, key, row);
		}
		amount_add(&scan->reaches.items[row - 1].amount, (struct amount){ 1, blocks[i].size });
	}
	graph_free(TAKE(scan->graph));
}
