/// Follows R's roots: the global variables, those of running functions and of packages, and R's own tables.
#include "base/memory.h"
#include "base/text.h"
#include "graph/r/r_heap.h"

#include <setjmp.h>
#include <string.h>

/// A context stands for a call in progress.
enum {
	CONTEXT_FLAGS = 8,
	CONTEXT_IS_FUNCTION = 4,
	CONTEXT_REST = 16 + sizeof(sigjmp_buf),
	CONTEXT_CALL = CONTEXT_REST + 32,
	CONTEXT_ENVIRONMENT = CONTEXT_REST + 40,
	CONTEXT_OBJECTS_END = CONTEXT_REST + 160,
	MAX_CONTEXTS = 1 << 20,

	MAX_ATTACHED = 4096,
	/// A script that has more global variables makes their names from its data, with assign().
	MAX_NAMED_GLOBALS = 10000,
	LEAST_STRING_CACHE_LENGTH = 65536,
};

#define CALLS_ROOT "[R's calls in progress]"
#define OWN_ROOT "[R's code and tables]"

/// A variable's root is named by `before`, its own name, and `after`.
struct scope {
	enum path_kind kind;
	const char *before, *after;
	bool is_nameless;
};

static uint64_t exported_word(const struct r_heap *heap, const char *name)
{
	uint64_t address = loaded_code_symbol(&heap->image->code, name);
	return address ? r_word(heap, address) : 0;
}

static void begin_own_root(struct r_heap *heap, const char *name)
{
	traversal_root(heap->traversal, (struct root_name){ PATH_RUNTIME, name });
}

static void begin_variable(struct r_heap *heap, uint64_t symbol, const struct scope *scope)
{
	char name[R_NAME_BYTES];
	bool has_name = !scope->is_nameless && r_symbol_name(heap, symbol, name);
	SCOPED(memory)
	char *text = string_format("%s%s%s", scope->before, has_name ? name : "[*]", scope->after);
	traversal_root(heap->traversal, (struct root_name){ scope->kind, text });
}

static void add_variable(struct r_heap *heap, uint64_t cell, const void *scope)
{
	begin_variable(heap, r_word(heap, cell + R_TAG), scope);
	r_follow_binding(heap, cell, 0);
}

static void add_root_environment(struct r_heap *heap, uint64_t environment)
{
	if (r_type_of(heap, environment) == R_ENVIRONMENT)
		map_put(&heap->root_environments, environment, true);
}

static void note_namespace(struct r_heap *heap, uint64_t cell, const void *unused)
{
	(void)unused;
	add_root_environment(heap, r_word(heap, cell + R_CAR));
}

static void add_globals(struct r_heap *heap)
{
	const uint64_t global = exported_word(heap, "R_GlobalEnv");
	uint64_t attached = global;
	for (int i = 0; i < MAX_ATTACHED; i++, attached = r_word(heap, attached + R_ENVIRONMENT_PARENT))
		add_root_environment(heap, attached);
	r_each_binding(heap, exported_word(heap, "R_NamespaceRegistry"), note_namespace, NULL);
	bool is_nameless = r_each_binding(heap, global, NULL, NULL) > MAX_NAMED_GLOBALS;
	r_each_binding(heap, global, add_variable,
		       &(struct scope){ PATH_GLOBAL, is_nameless ? ".GlobalEnv" : "", "", is_nameless });
}

/// The last part of `f`, `package::f` or `object$f`.
static bool read_callee(const struct r_heap *heap, uint64_t call, char out[R_NAME_BYTES])
{
	uint64_t callee = r_word(heap, call + R_CAR);
	if (r_type_of(heap, callee) == R_CALL) {
		if (!r_symbol_name(heap, r_word(heap, callee + R_CAR), out) || !strchr(":$", *out))
			return false;
		callee = r_word(heap, r_word(heap, r_word(heap, callee + R_CDR) + R_CDR) + R_CAR);
	}
	return r_symbol_name(heap, callee, out);
}

struct contexts {
	uint64_t *items;
	size_t count, capacity;
};

static struct contexts list_contexts(const struct r_heap *heap)
{
	struct contexts contexts = { 0 };
	SCOPED(map) struct map seen = { 0 };
	for (uint64_t at = exported_word(heap, "R_GlobalContext");
	     at && !map_get(&seen, at) && contexts.count < MAX_CONTEXTS; at = r_word(heap, at)) {
		map_put(&seen, at, true);
		array_add(&contexts, at);
	}
	return contexts;
}

/// The outermost come first, so that an argument is named after the caller's variable.
static void add_locals(struct r_heap *heap)
{
	SCOPED(array) struct contexts contexts = list_contexts(heap);
	SCOPED(map) struct map seen = { 0 };
	for (size_t i = contexts.count; i--;) {
		const uint64_t context = contexts.items[i],
			       frame = r_word(heap, context + CONTEXT_ENVIRONMENT);
		if (!(r_word(heap, context + CONTEXT_FLAGS) & CONTEXT_IS_FUNCTION) ||
		    r_type_of(heap, frame) != R_ENVIRONMENT || map_get(&heap->root_environments, frame) ||
		    map_get(&seen, frame))
			continue;
		map_put(&seen, frame, true);
		char name[R_NAME_BYTES];
		bool has_name = read_callee(heap, r_word(heap, context + CONTEXT_CALL), name);
		SCOPED(memory) char *before = string_format("%s():", has_name ? name : "function");
		r_each_binding(heap, frame, add_variable, &(struct scope){ PATH_LOCAL, before, "" });
	}
}

/// A package's functions, and what it has not loaded yet, all lead to one another. They count to R.
static bool is_code(const struct r_heap *heap, uint64_t value)
{
	if (r_type_of(heap, value) == R_PROMISE)
		value = r_word(heap, value + R_CAR);
	unsigned type = r_type_of(heap, value);
	return type == R_SYMBOL || type == R_SPECIAL || type == R_BUILTIN || type == R_NULL ||
	       (type == R_CLOSURE &&
		map_get(&heap->root_environments, r_word(heap, value + R_CLOSURE_ENVIRONMENT)));
}

/// R's tables of methods have names that start like this.
static bool is_method_table(const struct r_heap *heap, uint64_t symbol)
{
	char name[R_NAME_BYTES];
	return r_symbol_name(heap, symbol, name) && starts_with(name, ".__");
}

static void add_package_variable(struct r_heap *heap, uint64_t cell, const void *scope)
{
	if (!is_code(heap, r_word(heap, cell + R_CAR)) && !is_method_table(heap, r_word(heap, cell + R_TAG)))
		add_variable(heap, cell, scope);
}

/// The package methods has R's tables of classes.
static void add_namespace(struct r_heap *heap, uint64_t cell, const void *unused)
{
	(void)unused;
	char name[R_NAME_BYTES];
	if (!r_symbol_name(heap, r_word(heap, cell + R_TAG), name) || strcmp(name, "methods") == 0)
		return;
	SCOPED(memory) char *before = string_format("%s:::", name);
	r_each_binding(heap, r_word(heap, cell + R_CAR), add_package_variable,
		       &(struct scope){ PATH_GLOBAL, before, "" });
}

static void add_packages(struct r_heap *heap)
{
	r_each_binding(heap, exported_word(heap, "R_NamespaceRegistry"), add_namespace, NULL);
	ARRAY_EACH(symbol, &heap->symbols) {
		if (is_code(heap, r_word(heap, *symbol + R_SYMBOL_VALUE)) || is_method_table(heap, *symbol))
			continue;
		begin_variable(heap, *symbol, &(struct scope){ PATH_GLOBAL, "base::", "" });
		r_follow_at(heap, *symbol + R_SYMBOL_VALUE, 0, R_LAYOUT_VALUE);
	}
	uint64_t attached = exported_word(heap, "R_GlobalEnv");
	for (int i = 0; i < MAX_ATTACHED; i++) {
		attached = r_word(heap, attached + R_ENVIRONMENT_PARENT);
		char name[R_NAME_BYTES];
		if (r_type_of(heap, attached) != R_ENVIRONMENT)
			break;
		if (!r_attribute_text(heap, attached, "name", name) || strcmp(name, "package:methods") == 0)
			continue;
		const char *colon = strchr(name, ':');
		SCOPED(memory) char *before = string_format(colon ? "%s::" : "%s$", colon ? colon + 1 : name);
		r_each_binding(heap, attached, add_package_variable,
			       &(struct scope){ PATH_GLOBAL, before, "" });
	}
}

static void follow_object(struct r_heap *heap, uint64_t object)
{
	if (r_is_object(heap, object))
		traversal_follow(heap->traversal, object, (struct target){ .layout = R_LAYOUT_INNER });
}

/// For memory in which only some words are objects.
static void follow_objects_in(struct r_heap *heap, uint64_t start, uint64_t end)
{
	POINTERS_EACH(at, heap->image->copy, start, end)
		if (r_is_object(heap, r_word(heap, at)))
			r_follow_at(heap, at, 0, R_LAYOUT_INNER);
}

/// What lies above the top of a stack is stale.
static void follow_stack(struct r_heap *heap, uint64_t top)
{
	const struct graph_block *block = heap_image_block(heap->image, top);
	if (!block || object_set_has(&heap->objects, block))
		return;
	begin_own_root(heap, CALLS_ROOT);
	follow_objects_in(heap, block->start, top);
	begin_own_root(heap, OWN_ROOT);
	traversal_follow(heap->traversal, block->start,
			 (struct target){ .type = traversal_type(heap->traversal, "[R's stack]", false),
					  .evidence = EVIDENCE_RUNTIME,
					  .is_leaf = true });
}

static void add_temporaries(struct r_heap *heap)
{
	begin_own_root(heap, CALLS_ROOT);
	SCOPED(array) struct contexts contexts = list_contexts(heap);
	ARRAY_EACH(context, &contexts)
		follow_objects_in(heap, *context + CONTEXT_REST, *context + CONTEXT_OBJECTS_END);
	uint64_t protected_count = (uint32_t)exported_word(heap, "R_PPStackTop");
	follow_stack(heap, exported_word(heap, "R_PPStack") + 8 * protected_count);
	follow_stack(heap, exported_word(heap, "R_BCNodeStackTop"));
}

/// No other list has bare strings as its elements.
static bool is_string_cache(const struct r_heap *heap, uint64_t object)
{
	const uint64_t count = r_type_of(heap, object) == R_LIST ? r_pointer_count(heap, object) : 0;
	for (uint64_t i = 0; count >= LEAST_STRING_CACHE_LENGTH && i < count; i++) {
		uint64_t element = r_word(heap, object + R_VECTOR_DATA + 8 * i);
		if (element != heap->null)
			return r_type_of(heap, element) == R_CHARACTERS;
	}
	return false;
}

static void add_tables(struct r_heap *heap)
{
	struct sparse_copy *copy = heap->image->copy;
	begin_own_root(heap, OWN_ROOT);
	ARRAY_EACH(symbol, &heap->symbols)
		follow_object(heap, *symbol);
	follow_object(heap, heap->null);
	for (size_t i = 0; i < heap->root_environments.capacity; i++)
		if (heap->root_environments.slots[i].value)
			follow_object(heap, heap->root_environments.slots[i].key);
	ARRAY_EACH(weak, &heap->weak_references)
		follow_object(heap, weak->address);
	POINTERS_EACH(at, copy, heap->library->start, heap->library->end) {
		uint64_t object = r_word(heap, at);
		if (r_is_object(heap, object) && is_string_cache(heap, object))
			sparse_copy_discard(copy, object,
					    graph_block_end(heap_image_block(heap->image, object)));
	}
	follow_objects_in(heap, heap->library->start, heap->library->end);
	// Without a recording, a page that has no object is still a block.
	begin_own_root(heap, "[R's empty pages]");
	struct target empty = { .type = traversal_type(heap->traversal, "[R's empty page]", false),
				.evidence = EVIDENCE_RUNTIME,
				.is_leaf = true };
	ARRAY_EACH(page, &heap->pages)
		if (heap_image_block(heap->image, *page))
			traversal_follow(heap->traversal, *page, empty);
}

/// The rest of R's own variables lead to native tables, such as that of the symbols.
static void add_native_tables(struct r_heap *heap)
{
	begin_own_root(heap, OWN_ROOT);
	POINTERS_EACH(at, heap->image->copy, heap->library->start, heap->library->end) {
		uint64_t pointer = sparse_copy_take(heap->image->copy, at);
		if (!object_set_find(&heap->objects, pointer))
			traversal_follow(heap->traversal, pointer, (struct target){ 0 });
	}
}

void r_add_roots(struct r_heap *heap, enum strength strength)
{
	heap->is_within_r = strength == STRENGTH_UNTYPED_GLOBALS;
	if (strength == STRENGTH_GLOBALS) {
		add_globals(heap);
	} else if (strength == STRENGTH_LOCALS) {
		add_locals(heap);
	} else if (strength == STRENGTH_INTERNALS) {
		add_packages(heap);
		add_temporaries(heap);
	} else if (strength == STRENGTH_UNTYPED_GLOBALS) {
		add_tables(heap);
		add_native_tables(heap);
	} else if (strength == STRENGTH_STACKS) {
		object_set_follow_registers(&heap->objects, heap->traversal, heap->image->stopped);
	} else if (heap->is_incomplete) {
		traversal_note(
			heap->traversal, "holders_runtime",
			"R was collecting garbage when it was read, or its heap is damaged, so some objects "
			"may lack their holder, and none is called garbage.");
		object_set_follow_rest(&heap->objects, heap->traversal);
	}
}
