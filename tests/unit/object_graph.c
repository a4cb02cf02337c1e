/// On random heaps, what each block and each variable retains is what a naive search loses without it.
#include "unit.h"

#include "base/memory.h"
#include "graph/holders/summary.h"

#include <string.h>

#define HEAP_START UINT64_C(0x10000000)

enum {
	MAX_BLOCKS = 300,
	BLOCK_WORDS = 8,
	LINKS = 4,
	ROOTS = 4,
	NOTHING = -1,
};

struct fake_heap {
	struct memory_source source;
	uint64_t words[(MAX_BLOCKS * BLOCK_WORDS + 511) / 512 * 512];
	int block_count;
	int links[MAX_BLOCKS][LINKS], roots[ROOTS][LINKS];
};

static struct fake_heap heap;
static uint64_t seed;

static int pick(int limit)
{
	return (int)random_below(&seed, (uint64_t)limit);
}

static uint64_t address_of(int block)
{
	return block == NOTHING ? 0 : HEAP_START + (uint64_t)block * BLOCK_WORDS * 8;
}

static uint64_t size_of(int block)
{
	return 8 * LINKS + 1 + (uint64_t)block % 31;
}

static ssize_t read_heap(struct memory_source *source, uint64_t address, void *out, size_t size)
{
	(void)source;
	memcpy(out, (char *)heap.words + (address - HEAP_START), size);
	return (ssize_t)size;
}

static void each_written(struct memory_source *source, const struct proc_area *area,
			 written_pages_visitor *visit, void *context)
{
	(void)source;
	visit(context, area->start, area->end);
}

/// Near links make long chains and small cycles, and far ones make much sharing.
static void make_heap(void)
{
	heap = (struct fake_heap){ { read_heap, each_written }, .block_count = 1 + pick(MAX_BLOCKS) };
	int density = 2 + pick(6), reach = pick(2) ? 4 : heap.block_count;
	for (int block = 0; block < heap.block_count; block++)
		for (int i = 0; i < LINKS; i++) {
			int target = (block + heap.block_count * 2 + pick(reach + 2) - 2) % heap.block_count;
			heap.links[block][i] = pick(10) < density ? target : NOTHING;
			heap.words[block * BLOCK_WORDS + i] = address_of(heap.links[block][i]);
		}
	for (int i = 0; i < ROOTS * LINKS; i++)
		heap.roots[i / LINKS][i % LINKS] = pick(3) ? NOTHING : pick(heap.block_count);
}

static bool is_present(const struct loaded_code *code, struct keep_rule *rule)
{
	(void)code, (void)rule;
	return true;
}

static bool open_reader(void *state, struct traversal *traversal, const struct heap_image *image)
{
	(void)traversal;
	*(const struct heap_image **)state = image;
	return true;
}

/// Two members with two pointers each.
static struct target link_target(struct traversal *traversal, int link)
{
	uint32_t member = traversal_step(traversal, 0, link / 2 ? "->left" : "->right", 0);
	return (struct target){ traversal_step(traversal, member, link % 2 ? ".first" : "[*]", 0), 1 };
}

static void add_roots(void *state, struct traversal *traversal, enum strength strength)
{
	(void)state;
	for (int root = 0; strength == STRENGTH_GLOBALS && root < ROOTS; root++) {
		traversal_root(traversal,
			       (struct root_name){ PATH_GLOBAL, (char[]){ (char)('a' + root), 0 } });
		for (int i = 0; i < LINKS; i++)
			traversal_follow(traversal, address_of(heap.roots[root][i]),
					 link_target(traversal, i));
	}
}

/// Each block has a type of its own, whose name is its number.
static void visit(void *state, struct traversal *traversal, const struct object *object)
{
	const struct heap_image *image = *(const struct heap_image **)state;
	SCOPED(memory) char *name = string_format("%d", (int)(object->block - image->index->blocks));
	traversal_set_type(traversal, object->block, traversal_type(traversal, name, false),
			   EVIDENCE_DEBUG_INFO);
	for (int i = 0; i < LINKS; i++)
		traversal_follow(traversal, sparse_copy_take(image->copy, object->address + 8 * (uint64_t)i),
				 link_target(traversal, i));
}

static struct profile *summarize(void)
{
	static const struct object_reader reader = { "test",      sizeof(void *),         is_present,
						     open_reader, .add_roots = add_roots, .visit = visit };
	SCOPED(stopped_process) struct stopped_process stopped = { &heap.source };
	array_add(&stopped.areas, { HEAP_START, HEAP_START + sizeof heap.words, .readable = true,
				    .writable = true, .name = "[heap]" });
	root_ranges_read(&stopped);
	struct block_index *index = block_index_new(MAX_BLOCKS);
	for (int block = 0; block < heap.block_count; block++)
		block_index_add(index, (struct graph_block){ address_of(block), .size = size_of(block) });
	block_index_seal(index);
	SCOPED(sparse_copy) struct sparse_copy *copy = sparse_copy_new(&stopped, index, KEEP_RULE_LEAST);
	struct sweep_visitor visitor = sparse_copy_visitor(copy);
	assert_true(sweep_process(&stopped, index, &visitor, 1));
	struct heap_image image = { &stopped, index, copy };
	SCOPED(object_graph)
	struct object_graph *graph =
		object_graph_new(&image, index, (const struct object_reader *[]){ &reader, NULL });
	return holders_summarize(graph);
}

static uint64_t reached_bytes(int without_block, int without_root)
{
	int stack[MAX_BLOCKS * LINKS + ROOTS * LINKS], count = 0;
	bool is_seen[MAX_BLOCKS] = { 0 };
	for (int i = 0; i < ROOTS * LINKS; i++)
		stack[count++] = i / LINKS == without_root ? NOTHING : heap.roots[i / LINKS][i % LINKS];
	uint64_t bytes = 0;
	while (count) {
		int block = stack[--count];
		if (block == NOTHING || block == without_block || is_seen[block])
			continue;
		is_seen[block] = true;
		bytes += size_of(block);
		for (int i = 0; i < LINKS; i++)
			stack[count++] = heap.links[block][i];
	}
	return bytes;
}

static uint64_t path_bytes(const struct profile *summary, const char *name)
{
	ROWS_EACH(path, &summary->holder_paths)
		if (!path->parent && strcmp(profile_text(summary, path->path), name) == 0)
			return path->retained.bytes;
	return 0;
}

TEST(retained_sizes_equal_those_of_a_naive_search)
{
	size_t checked_count = 0;
	for (int round = 0; round < 300; round++) {
		make_heap();
		SCOPED(profile) struct profile *summary = summarize();
		const uint64_t all_bytes = reached_bytes(NOTHING, NOTHING);
		ROWS_EACH(type, &summary->object_types) {
			if (!type->evidence)
				continue;
			int block = (int)strtol(profile_text(summary, type->name), NULL, 10);
			assert_int_equal(type->retained_bytes, all_bytes - reached_bytes(block, NOTHING));
			checked_count++;
		}
		for (int root = 0; root < ROOTS; root++)
			assert_int_equal(path_bytes(summary, (char[]){ (char)('a' + root), 0 }),
					 all_bytes - reached_bytes(NOTHING, root));
		assert_int_equal(path_bytes(summary, "[lost]"),
				 summary->heap_graphs.items[1].heap.bytes - all_bytes);
	}
	assert_true(checked_count > 10000);
}

TEST(each_block_is_in_one_part_and_paths_add_up)
{
	for (int round = 0; round < 100; round++) {
		make_heap();
		SCOPED(profile) struct profile *summary = summarize();
		SCOPED(memory) uint64_t *sums = NEW_ARRAY(uint64_t, summary->holder_paths.count);
		ARRAY_EACH(part, &summary->holder_parts)
			sums[part->path] += part->amount.count;
		for (size_t row = summary->holder_paths.count; --row;) {
			assert_int_equal(sums[row], summary->holder_paths.items[row].retained.count);
			sums[summary->holder_paths.items[row].parent] += sums[row];
		}
		assert_int_equal(sums[0], heap.block_count);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(retained_sizes_equal_those_of_a_naive_search),
		cmocka_unit_test(each_block_is_in_one_part_and_paths_add_up),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
