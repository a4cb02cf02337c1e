/// A reader knows one family of objects, such as Python's or those that DWARF describes. It names their
/// types, and lists their pointers with the member that holds each. To add one, define a `const struct
/// object_reader` in a folder beside this one, and list it in graph/readers.c.
///
/// Blocks are reached in the order of `enum strength`, and a pointer of a later strength to a block that was
/// reached at an earlier one is ignored. So a stale word on a stack takes nothing from a real holder.
#pragma once

#include "graph/objects/heap_image.h"

enum strength {
	STRENGTH_GLOBALS, ///< Typed pointers, from a runtime's variables and from typed globals.
	STRENGTH_LOCALS, ///< Typed pointers, from the variables of running functions.
	STRENGTH_INTERNALS, ///< Typed pointers, from a runtime's own tables and caches.
	/// From here on, every word that nobody has taken counts, in the roots and in all that was reached.
	STRENGTH_UNTYPED_GLOBALS,
	/// Such words that point far into a block, as stale ones often do.
	STRENGTH_INTERIOR,
	STRENGTH_STACKS,
	STRENGTH_MAPPINGS,
	STRENGTH_UNREACHED,
};

/// One walk over a heap.
struct traversal;

/// What a pointer is known to point to. A zeroed one is an unnamed pointer to something unknown.
struct target {
	uint32_t step; ///< The way from the object or root that is being visited to this pointer.
	/// The reader's own number for what lies there, below 2^28. Its `visit` will be called with it. With
	/// 0, every reader is asked to identify the block.
	uint32_t layout;
	uint32_t count; ///< For the reader's own use, such as the length of an array.
	/// The size of what lies there, if the block may hold other objects too; these are then visited one
	/// by one. With 0, or if it is most of the block, the block is visited only once.
	uint32_t bytes;
	uint32_t type; ///< If not 0, the block gets this type and `evidence`.
	uint8_t evidence;
	bool is_leaf; ///< It holds no pointers: it is not visited, and no word in it is followed.
};

struct object {
	uint64_t address; ///< The pointer that led to it.
	const struct graph_block *block;
	uint32_t layout, count; ///< As in the `target`.
	uint32_t reference_count; ///< For `is_garbage`: how many pointers to it lie in the blocks that it
				  ///< leads to.
};

struct graph_blocks {
	struct graph_block *items;
	size_t count, capacity;
};

/// Only `name`, `is_present` and `visit` are required.
struct object_reader {
	const char *name;
	size_t state_bytes; ///< Of `state`, which starts zeroed and lasts for one graph.
	/// Called while the process is stopped, so it must be quick. It may widen the rule.
	bool (*is_present)(const struct loaded_code *code, struct keep_rule *rule);
	/// False if it cannot read this process, which it should explain with traversal_note(). `image` stays
	/// where it is, but its `index` is replaced after `list_objects`.
	bool (*open)(void *state, struct traversal *traversal, const struct heap_image *image);
	/// Adds the objects in a runtime's pools, in any order. They replace the blocks that they overlap,
	/// and take over the site of such a block if theirs is 0.
	void (*list_objects)(void *state, struct graph_blocks *out);
	/// Called for each strength but the last, before its pointers are followed.
	void (*add_roots)(void *state, struct traversal *traversal, enum strength strength);
	/// Whether it can tell what a block is from the block alone. `address` points to or into it. If so,
	/// it sets the object's `layout` and may change its `address` and `count`. It must take no pointer.
	bool (*identify)(void *state, struct traversal *traversal, struct object *object);
	/// Names the object's type, and follows its pointers.
	void (*visit)(void *state, struct traversal *traversal, const struct object *object);
	/// For an object that it has identified and that nothing reaches: whether a garbage collection will
	/// free it. Otherwise it is lost.
	bool (*is_garbage)(void *state, const struct object *object);
	bool has_tracing_gc; ///< In place of `is_garbage`: that is true of all its objects.
	/// Words on stacks and in registers do not hold the objects that it identifies.
	bool ignores_stacks;
	bool ignores_interior; ///< Nor do untyped words that point far into them.
	void (*close)(void *state); ///< Also after `open` has failed.
};

enum step_flag {
	/// The pointer leads to the next link of a list or tree, which joins this one's path. Its text is
	/// kept only to name the members of a cycle.
	STEP_LINK = 1 << 0,
	STEP_OWNS = 1 << 1, ///< Destroying the holder releases the target, as with unique_ptr or a container.
	STEP_COUNTED = 1 << 2, ///< The same by a count of references.
};

/// The step that is `before`, which may be 0, and then `text` as the language spells it: "->body", ".name",
/// "$formula", or "[*]" for any element. The text may be empty. It is a name of the program, never its data.
/// Pointers whose steps share a `before` are one member, which retains what they retain together. Steps are
/// numbered anew for each graph.
uint32_t traversal_step(struct traversal *traversal, uint32_t before, const char *text, unsigned flags);

/// The number of the type with this name, anew for each graph. `is_counted` is for a block with a count of
/// references, so that a lost cycle through it is reported even if its members are unknown.
uint32_t traversal_type(struct traversal *traversal, const char *name, bool is_counted);
/// Gives the block a type, unless it has one on evidence that is at least as strong.
void traversal_set_type(struct traversal *traversal, const struct graph_block *block, uint32_t type,
			enum evidence evidence);

/// A variable, or another place outside the heap that holds pointers.
struct root_name {
	enum path_kind kind;
	const char *name;
	const char *file; ///< Where it is declared; may be NULL.
	uint32_t line;
};

/// For `add_roots`: the pointers that are followed from now on belong to this root.
void traversal_root(struct traversal *traversal, struct root_name root);
/// The object or root that is being visited holds `pointer`. One that leads to no block is ignored.
void traversal_follow(struct traversal *traversal, uint64_t pointer, struct target target);
/// It has a weak pointer, which holds nothing.
void traversal_follow_weak(struct traversal *traversal, uint64_t pointer);
/// Adds a note to the profile, once however often it is made. `kind` is a word for scripts.
PRINTF(3) void traversal_note(struct traversal *traversal, const char *kind, const char *format, ...);
