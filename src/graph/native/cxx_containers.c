/// Describes and walks the containers of libstdc++ and libc++. A container leads to each of its nodes
/// directly, and the links between them, like the spare room of a vector, hold nothing.
#include "base/text.h"
#include "graph/native/follow.h"
#include "graph/native/layouts.h"
#include "graph/native/ownership.h"
#include "graph/native/type_names.h"

#include <dwarf.h>

static bool is_libcxx(struct type type)
{
	return starts_with(type_scope(type), "std::__1::");
}

/// Follows a container's storage, which an allocator of the program's own may have cut from a larger block.
static void follow_room(struct native *native, struct slot slot, const struct graph_block *block,
			uint64_t room_bytes, uint64_t first, uint64_t count)
{
	if (!block_has_size(native, block, room_bytes))
		slot.name = 0;
	follow_storage(native, &slot, first, count);
}

/// The block that has all of a range, or NULL.
static const struct graph_block *block_around(const struct native *native, uint64_t start, uint64_t end)
{
	const struct graph_block *block = heap_image_block(native->image, start);
	return block && start <= end && end <= graph_block_end(block) ? block : NULL;
}

static void walk_vector(struct native *native, const struct slot *slot, uint64_t address)
{
	if (native_next_pointer(native, address, address + 8) != address)
		return;
	const uint64_t begin = native_word(native, address), end = native_word(native, address + 8);
	const uint64_t limit = native_word(native, address + 16), size = slot->layout->size;
	const struct graph_block *block = block_around(native, begin, limit);
	if (!block || end < begin || end > limit || (end - begin) % size) {
		if (heap_image_block(native->image, begin))
			follow_count_damaged(native);
		return;
	}
	native_discard(native, address, address + 24);
	native_discard(native, end, limit);
	follow_room(native, *slot, block, limit - begin, begin, (end - begin) / size);
}

static bool add_vector(struct builder *builder, struct type type, struct position position)
{
	struct member begin = type_member(builder->types, type, "_M_start|__begin_");
	if (type_tag(begin.type) != DW_TAG_pointer_type || starts_with(type_own_name(type), "vector<bool")) {
		builder_add_slot(builder, (struct slot){ walk_words, .size = 8 },
				 position_at(position, begin.offset), STEP_OWNS);
		builder_add_slot(builder, (struct slot){ walk_weak, .size = is_libcxx(type) ? 0 : 32 },
				 position_at(position, begin.offset + 8), 0);
		return true;
	}
	struct layout *layout =
		layout_of(builder->native, type_target(builder->types, begin.type), FORM_ELEMENT);
	if (!layout || !layout->size)
		return false;
	builder_add_slot(builder,
			 (struct slot){ walk_vector, .size = 24,
					.name = layout_name(builder->native, layout, EXTENT_ARRAY),
					.layout = layout },
			 position_at(position, begin.offset), STEP_OWNS);
	return true;
}

enum string_field {
	STRING_POINTER,
	STRING_IS_LIBCXX,
};

static void walk_string(struct native *native, const struct slot *slot, uint64_t address)
{
	const uint64_t pointer = native_take(native, address + slot->fields[STRING_POINTER]);
	if (!pointer)
		return;
	// A short string is kept in place, over what may have been a pointer.
	const bool is_short = slot->fields[STRING_IS_LIBCXX] ? !(native_word(native, address) & 1)
							     : pointer == address + 16;
	const uint64_t length = native_word(native, address + 8);
	native_discard(native, address, address + slot->size);
	if (is_short)
		return;
	const struct graph_block *block = follow_block_at(native, pointer, length);
	const uint64_t capacity =
		native_word(native, slot->fields[STRING_IS_LIBCXX] ? address : address + 16);
	const bool is_whole = block && block->size >= capacity - 1 &&
			      block->size <= 4 * (capacity + 1) + block_slack(native, block);
	ownership_note(native, slot, is_whole ? block : NULL);
	traversal_follow(native->traversal, pointer,
			 (struct target){ slot->step, .type = is_whole ? slot->name : 0,
					  .evidence = EVIDENCE_DEBUG_INFO, .is_leaf = is_whole });
}

static bool add_string(struct builder *builder, struct type type, struct position position)
{
	const uint64_t size = type_size(builder->types, type);
	if (size != (is_libcxx(type) ? 24 : 32))
		return false;
	builder_add_slot(builder,
			 (struct slot){ walk_string, .size = (uint32_t)size,
					.name = native_name(builder->native, "text of ", type),
					.fields = { is_libcxx(type) ? 16 : 0, is_libcxx(type) } },
			 position, STEP_OWNS);
	return true;
}

enum node_field {
	NODE_FIRST, ///< From the slot, the pointer to the first node or to the root.
	NODE_LINK, ///< Within a node.
	NODE_OTHER_LINK,
	NODE_LINKS_SIZE,
	NODE_VALUE,
};

static void walk_nodes(struct native *native, const struct slot *slot, uint64_t address)
{
	const uint64_t first = native_take(native, address + slot->fields[NODE_FIRST]);
	const uint64_t size = slot->fields[NODE_VALUE] + slot->layout->size;
	bool is_damaged = false;
	native->nodes.count = 0;
	for (array_add(&native->nodes, first); native->nodes.count;) {
		const uint64_t node = native->nodes.items[--native->nodes.count];
		// A list ends at its own head.
		if (!node || node - address < slot->size)
			continue;
		const struct graph_block *block = heap_image_block(native->image, node);
		if (!block || size > graph_block_end(block) - node) {
			is_damaged |= block != NULL;
			traversal_follow(native->traversal, node, (struct target){ slot->step });
			continue;
		}
		array_add(&native->nodes, native_take(native, node + slot->fields[NODE_OTHER_LINK]));
		array_add(&native->nodes, native_take(native, node + slot->fields[NODE_LINK]));
		native_discard(native, node, node + slot->fields[NODE_LINKS_SIZE]);
		// A node may have padding, and its hash after the value.
		struct slot own = *slot;
		if (block->start != node || block->size > size + 16 + block_slack(native, block))
			own.name = 0;
		follow_storage(native, &own, node + slot->fields[NODE_VALUE], 1);
	}
	if (is_damaged)
		follow_count_damaged(native);
	else
		native_discard(native, address, address + slot->size);
}

/// The buckets point to nodes that the list of all nodes has too.
static void walk_buckets(struct native *native, const struct slot *slot, uint64_t address)
{
	const uint64_t buckets = native_take(native, address), count = native_word(native, address + 8);
	const struct graph_block *block = block_around(native, buckets, buckets + 8 * count);
	// libstdc++ keeps a single bucket in the table itself.
	if (block && count == 1)
		native_discard(native, buckets, buckets + 8);
	if (!block || (native->object && block == native->object->block))
		return;
	const bool is_whole = block->start == buckets && block_has_size(native, block, 8 * count);
	native_discard(native, buckets, buckets + 8 * count);
	traversal_follow(native->traversal, buckets,
			 (struct target){ slot->step, .type = is_whole ? slot->name : 0,
					  .evidence = EVIDENCE_DEBUG_INFO, .is_leaf = is_whole });
}

/// How one library makes one kind of container from nodes.
static const struct node_container {
	const char *names;
	bool is_libcxx;
	const char *inner; ///< The member whose template argument is the type of the values; NULL for itself.
	unsigned argument;
	const char *head; ///< The member where the pointers to nodes start.
	uint32_t head_size, first, link, other_link, links_size, header_size;
	const char *buckets;
} node_containers[] = {
#define TREES "map|multimap|set|multiset"
#define TABLES "unordered_map|unordered_multimap|unordered_set|unordered_multiset"
	{ TREES, false, "_M_t", 1, "_M_header", 32, 8, 16, 24, 32, 32 },
	{ TREES, true, "__tree_", 0, "__begin_node_", 16, 8, 0, 8, 24, 25 },
	{ TABLES, false, "_M_h", 1, "_M_before_begin", 8, 0, 0, 0, 8, 8, "_M_buckets" },
	{ TABLES, true, "__table_", 0, "__p1_|__first_node_", 8, 0, 0, 0, 16, 16, "__bucket_list_" },
	{ "list", false, NULL, 0, "_M_node", 16, 0, 0, 0, 16, 16 },
	{ "list", true, NULL, 0, "__end_", 16, 8, 8, 8, 16, 16 },
	{ "forward_list", false, NULL, 0, "_M_head", 8, 0, 0, 0, 8, 8 },
	{ "forward_list", true, NULL, 0, "__before_begin_", 8, 0, 0, 0, 8, 8 },
};

static bool add_nodes(struct builder *builder, struct type type, struct position position)
{
	struct type_table *types = builder->types;
	const char *own = type_own_name(type);
	const struct node_container *row = node_containers;
	while (row->is_libcxx != is_libcxx(type) || !type_name_is_among(own, row->names))
		row++;
	struct type value = type_argument(
		types, row->inner ? type_member(types, type, row->inner).type : type, row->argument);
	struct member head = type_member(types, type, row->head);
	const bool is_map = type_name_is_among(own, "map|multimap|unordered_map|unordered_multimap");
	struct layout *layout = layout_of(builder->native, value, is_map ? FORM_ENTRY : FORM_VALUE);
	if (!layout || !head.exists)
		return false;
	const uint64_t alignment = type_alignment(types, value);
	const uint32_t value_offset = (uint32_t)((row->header_size + alignment - 1) / alignment * alignment);
	struct position element = position_after(builder, position, "[*]");
	builder_add_slot(builder,
			 (struct slot){ walk_nodes, .size = row->head_size,
					.name = native_name(builder->native, "node of ", type),
					.layout = layout,
					.fields = { row->first, row->link, row->other_link, row->links_size,
						    value_offset } },
			 position_at(element, head.offset), STEP_OWNS);
	struct member buckets = row->buckets ? type_member(types, type, row->buckets) : (struct member){ 0 };
	element.text = "";
	if (buckets.exists)
		builder_add_slot(builder,
				 (struct slot){ walk_buckets, .size = 8,
						.name = native_name(builder->native, "buckets of ", type) },
				 position_at(element, buckets.offset), STEP_OWNS);
	return true;
}

enum deque_field {
	DEQUE_IS_LIBCXX,
	DEQUE_MAP_NAME,
};

/// A deque as an array of pointers to chunks, and the elements in use, counted from the first chunk's start.
struct deque {
	uint64_t map, first_chunk, end_chunk;
	uint64_t chunk_length, start, end;
};

static struct deque read_deque(const struct native *native, const struct slot *slot, uint64_t address)
{
	const uint64_t size = slot->layout->size;
	uint64_t words[10];
	for (size_t i = 0; i < slot->size / 8; i++)
		words[i] = native_word(native, address + 8 * i);
	if (slot->fields[DEQUE_IS_LIBCXX])
		return (struct deque){ words[0], words[1],           words[2], size < 256 ? 4096 / size : 16,
				       words[4], words[4] + words[5] };
	// Each of the two iterators has its element, its chunk's start and end, and its place in the map.
	const uint64_t length = (words[4] - words[3]) / size;
	return (struct deque){ words[0],
			       words[5],
			       words[9] + 8,
			       length,
			       (words[2] - words[3]) / size,
			       (words[9] - words[5]) / 8 * length + (words[6] - words[7]) / size };
}

static void walk_deque(struct native *native, const struct slot *slot, uint64_t address)
{
	if (native_next_pointer(native, address, address + 8) != address)
		return;
	const struct deque deque = read_deque(native, slot, address);
	const uint64_t size = slot->layout->size, chunk_bytes = deque.chunk_length * size;
	const struct graph_block *map = block_around(native, deque.map, deque.end_chunk);
	if (!map || deque.first_chunk < deque.map || deque.first_chunk > deque.end_chunk ||
	    !deque.chunk_length) {
		follow_count_damaged(native);
		return;
	}
	native_discard(native, address, address + slot->size);
	for (uint64_t at = deque.first_chunk;
	     (at = native_next_pointer(native, at, deque.end_chunk)) < deque.end_chunk; at += 8) {
		const uint64_t chunk = native_take(native, at),
			       index = (at - deque.first_chunk) / 8 * deque.chunk_length;
		const struct graph_block *block = block_around(native, chunk, chunk + chunk_bytes);
		if (!block)
			continue;
		const uint64_t from =
			deque.start > index ? LESSER(deque.start - index, deque.chunk_length) : 0;
		const uint64_t to = deque.end > index ? LESSER(deque.end - index, deque.chunk_length) : 0;
		native_discard(native, chunk, chunk + from * size);
		native_discard(native, chunk + to * size, chunk + chunk_bytes);
		follow_room(native, *slot, block, chunk_bytes, chunk, to);
	}
	const bool is_whole = map->start == deque.map;
	traversal_follow(native->traversal, deque.map,
			 (struct target){ slot->step, .type = is_whole ? slot->fields[DEQUE_MAP_NAME] : 0,
					  .evidence = EVIDENCE_DEBUG_INFO, .is_leaf = is_whole });
}

static bool add_deque(struct builder *builder, struct type type, struct position position)
{
	struct member map = type_member(builder->types, type, "_M_map|__map_");
	struct layout *layout =
		layout_of(builder->native, type_argument(builder->types, type, 0), FORM_ELEMENT);
	const uint32_t size = is_libcxx(type) ? 48 : 80;
	if (!layout || !layout->size || !map.exists || type_size(builder->types, type) != map.offset + size)
		return false;
	builder_add_slot(builder,
			 (struct slot){ walk_deque, .size = size,
					.name = layout_name(builder->native, layout, EXTENT_ARRAY),
					.layout = layout,
					.fields = { is_libcxx(type),
						    native_name(builder->native, "index of ", type) } },
			 position_at(position_after(builder, position, ""), map.offset), STEP_OWNS);
	return true;
}

const struct library_type cxx_containers[] = {
	{ "vector", add_vector },
	{ "basic_string", add_string },
	{ TREES "|" TABLES "|list|forward_list", add_nodes },
	{ "deque", add_deque },
	{ 0 },
};
