/// A profile's stacks as people read them: named, with inlined functions as frames of their own.
#pragma once

#include "profile/profile.h"

/// Which frames of a language runtime are shown.
enum frame_choice {
	FRAMES_MIXED, ///< Script and native frames, but not the interpreter's own.
	FRAMES_NATIVE,
	FRAMES_SCRIPT, ///< Only script frames, in the stacks that have any.
	FRAMES_ALL,
};

struct suppression_options {
	struct text_list files;
	bool without_defaults;
	const struct profile *rules; ///< If set, it has the rules of `files`, which are not read again.
};

struct stack_options {
	struct suppression_options suppressions; ///< For whoever opens the profile to add to it.
	bool redact; ///< For the analysis; see profile/redact.h.
	/// More wrappers: function names, in which `*` stands for any text.
	struct text_list alloc_functions;
	/// When a function recurs, drop its earlier call and everything in between.
	bool fold_recursion;
	enum frame_choice frames;
	bool shows_packages; ///< A site may be named by a line inside an installed package, or inside an
			     ///< import.
	bool fold_imports; ///< End each stack where it starts to load a module or a package.
};

enum label_flag {
	LABEL_WRAPPER = 1 << 0, ///< Allocates for its caller, so it does not name a site.
	LABEL_UNNAMED = 1 << 1, ///< Its name is a module and an offset.
	LABEL_SCRIPT = 1 << 2,
	LABEL_MARKER = 1 << 3, ///< Not code: one of the fixed labels below.
	LABEL_LIBRARY_INSIDE = 1 << 4, ///< Unnamed, and in a shared library.
};

/// One frame as it is shown: a line in a function, or a whole function. Its text is not escaped.
struct label {
	const char *name;
	const char *file, *module; ///< Paths; empty if unknown. A whole function has those of its first line.
	uint32_t line; ///< 0 if unknown, and for a whole function.
	uint32_t function; ///< The label of the whole function. Equal names have the same one.
	uint8_t language, flags;
	const char
		*started_as; ///< If `module` is a program that was always started by one name, that; or NULL.
	uint32_t namesake; ///< Private; see label_definition().
};

/// The label of the whole function, which unlike `function` is not shared by those of one name in other
/// files.
static inline uint32_t label_definition(const struct label *label)
{
	return label->namesake ? label->namesake : label->function;
}

enum {
	LABEL_NONE,
	LABEL_NO_STACK, ///< Names the sites whose stack is empty.
	LABEL_TRUNCATED,
	LABEL_MERGED,
	LABEL_IMPORTS, ///< Names the sites that load a module or a package. It is in no stack.
};

/// The labels of one node, outermost first. There may be none.
struct label_span {
	const uint32_t *items;
	uint32_t count;
};

struct frame_labels {
	uint32_t first, count; ///< In `stacks.spelled`.
	uint32_t own_count; ///< Those up to the innermost that is no wrapper.
};

/// Read-only once made, so any number of threads may share it.
struct stacks {
	const struct profile *profile;
	ARRAY(struct label) labels;
	/// The stacks to show, callers first. Reach them through stacks_node_of(), since they may not be the
	/// profile's. Their `frame` is a row of `frames`.
	const struct node *nodes;
	size_t node_count;
	/// Starts with a row for each of the profile's frames.
	ARRAY(struct frame_labels) frames;

	bool shows_runtime_frames; ///< The interpreter's own frames, or lines inside imports, were asked for.

	// The rest is private.
	ARRAY(uint32_t) label_ids;
	ARRAY(struct node) folded_nodes;
	uint32_t *folded_node_of;
	uint32_t *own_nodes;
	struct node *script_nodes;
	bool *is_in_import; ///< By node of the profile; NULL without scripts.
	struct string_pool made_names;
};

/// `profile` must outlive the result. `options` may be NULL.
struct stacks *stacks_new(const struct profile *profile, const struct stack_options *options);
void stacks_free(struct stacks *stacks);
DEFINE_DROP(stacks)

static inline const struct label *stacks_label(const struct stacks *stacks, uint32_t label)
{
	return &stacks->labels.items[label];
}

/// What is shown for one of the profile's own nodes.
static inline uint32_t stacks_shown_node(const struct stacks *stacks, uint32_t node)
{
	return stacks->folded_node_of ? stacks->folded_node_of[node] : node;
}

static inline uint32_t stacks_node_of(const struct stacks *stacks, uint32_t site)
{
	return stacks_shown_node(stacks, stacks->profile->sites.items[site].node);
}

static inline struct label_span stacks_frame_labels(const struct stacks *stacks, uint32_t frame)
{
	const struct frame_labels *labels = &stacks->frames.items[frame];
	return (struct label_span){ stacks->label_ids.items + labels->first, labels->count };
}

/// A stack that ends within a node: its callers, then the node's first `count` labels.
/// `count` is 0 only for the empty stack.
struct stack_end {
	uint32_t node, count;
};

/// The stack of `node`. With `fold_wrappers` it ends at the user's own frame, if it has one.
struct stack_end stacks_end(const struct stacks *stacks, uint32_t node, bool fold_wrappers);
/// The same stack without its innermost label.
struct stack_end stacks_caller(const struct stacks *stacks, struct stack_end end);

static inline uint32_t stacks_innermost(const struct stacks *stacks, struct stack_end end)
{
	if (!end.count)
		return LABEL_NO_STACK;
	return stacks_frame_labels(stacks, stacks->nodes[end.node].frame).items[end.count - 1];
}

/// The label that names a site: the user's own frame.
static inline uint32_t stacks_owner(const struct stacks *stacks, uint32_t site)
{
	if (stacks->is_in_import && stacks->is_in_import[stacks->profile->sites.items[site].node])
		return LABEL_IMPORTS;
	return stacks_innermost(stacks, stacks_end(stacks, stacks_node_of(stacks, site), true));
}

struct label_list {
	uint32_t *items;
	size_t count, capacity;
};

/// Replaces the contents of `labels`, an ARRAY, with a whole stack, outermost first.
void stacks_expand(const struct stacks *stacks, struct stack_end end, struct label_list *labels);

/// For each of the profile's own nodes, the OR of the `marks` of all functions on its stack, so that folding
/// recursion hides none. `marks` is by label, and that of a whole function counts for all its lines. The
/// caller frees the result.
uint8_t *stacks_mark_nodes(const struct stacks *stacks, const uint8_t *marks, uint8_t root_mark);
