/// Decides which allocation functions of a file are patched.
#include "patch/patch_set.h"

#include "base/allocator_markers.h"
#include "base/memory.h"
#include "patch/inlining.h"
#include "patch/plan.h"
#include "wire/record.h"

#include <string.h>

struct candidate {
	struct function function;
	enum function_family family;
	struct call_shape shape;
	bool is_front; ///< It only calls the allocator, so it may be inlined without loss.
	struct patch patch;
	const char *refusal;
};

struct findings {
	ARRAY(struct candidate) candidates;
	bool allocates[FAMILY_COUNT], frees[FAMILY_COUNT];
	bool has_sanitizer, has_python, has_redis, has_default_rust_allocator;
};

static void drop_findings(struct findings *findings)
{
	array_free(&findings->candidates);
}

static void consider(struct findings *findings, const struct function *function, enum function_family family,
		     struct call_shape shape)
{
	array_add(&findings->candidates, { *function, family, shape });
	findings->allocates[family] |= shape.action == CALL_ALLOCATES;
	findings->frees[family] |= shape.action == CALL_FREES;
}

static void find_wrapped(struct findings *findings, const struct binary *binary, struct wraps *wraps)
{
	ARRAY_EACH(wrap, wraps) {
		ARRAY_EACH(function, &binary->functions) {
			if (strcmp(function->name, wrap->symbol) != 0)
				continue;
			wrap->found = true;
			consider(findings, function, FAMILY_WRAPPED, wrap->shape);
		}
	}
}

/// `mallocx` is a symbol whose first `prefix_bytes` may be the prefix of a jemalloc. They are if that has a
/// function to free such blocks too.
static void find_prefixed_jemalloc(struct findings *findings, const struct binary *binary,
				   const char *mallocx, size_t prefix_bytes)
{
	SCOPED(findings) struct findings found = { 0 };
	bool frees = false;
	ARRAY_EACH(function, &binary->functions) {
		struct call_shape shape;
		if (strncmp(function->name, mallocx, prefix_bytes) != 0 ||
		    !known_function_of_jemalloc(function->name + prefix_bytes, &shape))
			continue;
		consider(&found, function, FAMILY_JEMALLOC, shape);
		frees |= strstr(function->name + prefix_bytes, "dallocx") != NULL;
	}
	ARRAY_EACH(candidate, &found.candidates)
		if (frees)
			consider(findings, &candidate->function, candidate->family, candidate->shape);
}

static void find_known(struct findings *findings, const struct binary *binary)
{
	ARRAY_EACH(function, &binary->functions) {
		const char *name = known_function_plain_name(function->name);
		enum function_family family;
		struct call_shape shape;
		size_t prefix_bytes;
		if (known_function_find(name, &family, &shape))
			consider(findings, function, family, shape);
		else if ((prefix_bytes = known_function_jemalloc_prefix(name)))
			find_prefixed_jemalloc(findings, binary, name, prefix_bytes);
		findings->has_sanitizer |= strcmp(name, "__sanitizer_get_allocated_size") == 0;
		findings->has_redis |= strcmp(name, "zmalloc_used_memory") == 0;
		findings->has_python |= strcmp(name, "Py_GetVersion") == 0;
		findings->has_default_rust_allocator |= strcmp(name, "__rdl_alloc") == 0;
	}
}

static bool is_whole(const struct findings *findings, enum function_family family)
{
	// CPython reaches its own mimalloc by inlined code, and is followed as a runtime.
	return findings->allocates[family] && findings->frees[family] && !findings->has_sanitizer &&
	       !(family == FAMILY_MIMALLOC && findings->has_python);
}

static void find_redis(struct findings *findings, const struct binary *binary)
{
	if (!findings->has_redis || !is_whole(findings, FAMILY_JEMALLOC))
		return;
	ARRAY_EACH(candidate, &findings->candidates) // These pass their calls on to je_calloc_internal().
		candidate->is_front = candidate->shape.entry == ENTRY_CALLOC;
	ARRAY_EACH(function, &binary->functions) {
		struct call_shape shape;
		if (known_function_of_redis(function->name, &shape))
			array_add(&findings->candidates,
				  { *function, FAMILY_JEMALLOC, shape, .is_front = true });
	}
}

static bool has_c_allocator(const struct findings *findings)
{
	for (enum function_family family = 0; family < FAMILY_OPERATORS; family++)
		if (is_whole(findings, family))
			return true;
	return false;
}

static bool is_wanted(const struct findings *findings, enum function_family family)
{
	switch (family) {
	case FAMILY_WRAPPED:
		return true;
	case FAMILY_OPERATORS: // Without an allocator beside them, they call libc's.
		return is_whole(findings, family) && has_c_allocator(findings);
	case FAMILY_RUST: // What lies beneath is the better place, since these may be inlined.
		return is_whole(findings, family) && !has_c_allocator(findings) &&
		       !findings->has_default_rust_allocator;
	default:
		return is_whole(findings, family);
	}
}

static bool is_release(const struct candidate *candidate)
{
	return candidate->shape.action == CALL_FREES || candidate->shape.action == CALL_RESIZES;
}

/// Leaves the wanted candidates, one for each address, each with its plan or refusal.
static void plan_candidates(struct findings *findings, struct binary *binary)
{
	struct candidate *const first = findings->candidates.items;
	size_t count = 0;
	ARRAY_EACH(candidate, &findings->candidates) {
		bool is_new = candidate->shape.action == CALL_PREPARES
				      ? has_c_allocator(findings)
				      : is_wanted(findings, candidate->family);
		for (size_t i = 0; i < count && is_new; i++)
			is_new = first[i].function.address != candidate->function.address;
		if (!is_new)
			continue;
		if (candidate->function.is_indirect)
			candidate->refusal = "its code is chosen when the program starts";
		else if (count >= PATCH_MAX_COUNT)
			candidate->refusal = "the file has too many such functions";
		else
			candidate->refusal =
				patch_plan(binary, candidate->function.address, &candidate->patch);
		candidate->patch.shape = candidate->shape;
		// Nothing is known of the further arguments of a function that the user names.
		candidate->patch.is_conventional &=
			candidate->family != FAMILY_WRAPPED && !candidate->shape.has_sixth_argument;
		first[count++] = *candidate;
	}
	findings->candidates.count = count;
}

/// An allocator leaves its messages even in a file that has lost its symbols. A program that only knows of
/// the allocator has such a text too, but not as often.
static const struct {
	const char *name, *text;
	size_t min_count;
	enum function_family family;
} well_known[] = {
	{ "jemalloc", JEMALLOC_MARKER, 4, FAMILY_JEMALLOC },
	{ "mimalloc", MIMALLOC_MARKER, 3, FAMILY_MIMALLOC },
	{ "tcmalloc", TCMALLOC_MARKER, 6, FAMILY_TCMALLOC },
};

/// A bit for each row of `well_known` that the file holds.
static unsigned find_well_known(const struct binary *binary)
{
	const char *texts[LENGTH(well_known)];
	size_t counts[LENGTH(well_known)] = { 0 };
	for (size_t i = 0; i < LENGTH(well_known); i++)
		texts[i] = well_known[i].text;
	binary_count_texts(binary, texts, LENGTH(texts), counts);
	unsigned found = 0;
	for (size_t i = 0; i < LENGTH(well_known); i++)
		found |= (unsigned)(counts[i] >= well_known[i].min_count) << i;
	return found;
}

/// A bit for each row of `well_known` that the file might hold without its symbols.
static unsigned suspect_nameless(const struct findings *findings)
{
	if (findings->has_python || findings->has_sanitizer || is_whole(findings, FAMILY_LIBC) ||
	    is_whole(findings, FAMILY_TIKV_JEMALLOC) || findings->allocates[FAMILY_WRAPPED])
		return 0;
	unsigned suspects = 0;
	for (size_t i = 0; i < LENGTH(well_known); i++)
		suspects |= (unsigned)!is_whole(findings, well_known[i].family) << i;
	return suspects;
}

struct patch_set patch_set_find_nameless(const struct binary *binary, const char *name, unsigned suspects)
{
	struct patch_set set = { 0 };
	unsigned found = find_well_known(binary) & suspects;
	for (size_t i = 0; i < LENGTH(well_known); i++)
		if (found >> i & 1)
			array_add(&set.unseen,
				  string_format(
					  "%s seems to have %s linked in, but no symbols for it, so the "
					  "blocks that it hands out were not recorded. Use a build that is "
					  "not stripped.",
					  name, well_known[i].name));
	return set;
}

static void look_for_inlining(struct patch_set *set, const struct findings *findings,
			      const struct binary *binary, const char *name)
{
	SCOPED(array) ARRAY(struct function) functions = { 0 };
	ARRAY_EACH(candidate, &findings->candidates)
		if (!candidate->is_front && candidate->family != FAMILY_RUST &&
		    candidate->shape.action != CALL_PREPARES && is_wanted(findings, candidate->family))
			array_add(&functions, candidate->function);
	size_t count = functions.count;
	ARRAY_EACH(candidate, &findings->candidates)
		if (candidate->is_front)
			array_add(&functions, candidate->function);
	SCOPED(inlining)
	struct inlining inlining = inlining_find(binary, functions.items, count, functions.count);
	if (inlining.callee)
		array_add(&set->unseen,
			  string_format(
				  "In %s, the compiler has inlined %s into %s, and perhaps elsewhere. Such "
				  "calls were not seen; declare the allocator's functions noinline.",
				  name, inlining.callee, inlining.caller));
	else if (!inlining.is_known && is_whole(findings, FAMILY_LIBC) && !findings->frees[FAMILY_TCMALLOC] &&
		 !find_well_known(binary))
		array_add(&set->unseen,
			  string_format(
				  "%s has a malloc of its own. If the compiler has inlined it, those calls "
				  "were not seen; a build with -g would tell.",
				  name));
}

struct patch_set patch_set_for_allocators(struct binary *binary, const char *name, bool wants_known,
					  struct wraps *wraps)
{
	struct patch_set set = { 0 };
	SCOPED(findings) struct findings findings = { 0 };
	find_wrapped(&findings, binary, wraps);
	if (wants_known) {
		find_known(&findings, binary);
		find_redis(&findings, binary);
		set.nameless_suspects = suspect_nameless(&findings);
	}
	if (is_wanted(&findings, FAMILY_RUST))
		array_add(&set.unseen,
			  string_format(
				  "%s has a global allocator of its own. Where the compiler has inlined it, "
				  "as it "
				  "may in the crate that defines it, allocations and frees were not seen.",
				  name));
	look_for_inlining(&set, &findings, binary, name);
	plan_candidates(&findings, binary);

	// With a free unseen, every block would look leaked. The operators share their blocks with the rest.
	bool lacks_free_patch[FAMILY_COUNT] = { 0 };
	ARRAY_EACH(candidate, &findings.candidates) {
		if (!candidate->refusal || !is_release(candidate) || lacks_free_patch[candidate->family])
			continue;
		lacks_free_patch[candidate->family] = true;
		array_add(&set.unseen,
			  string_format("In %s, %s could not be patched, because %s. So the functions that "
					"allocate for it were not recorded either.",
					name, candidate->function.name, candidate->refusal));
	}
	ARRAY_EACH(candidate, &findings.candidates) {
		if (!candidate->refusal &&
		    (!lacks_free_patch[candidate->family] || candidate->shape.action == CALL_FREES))
			array_add(&set.patches, candidate->patch);
		else if (!lacks_free_patch[candidate->family] && candidate->shape.action != CALL_PREPARES)
			array_add(&set.unseen,
				  string_format(
					  "In %s, %s could not be patched, because %s. Its blocks were not "
					  "recorded, unless another allocation function made them.",
					  name, candidate->function.name, candidate->refusal));
	}
	return set;
}

struct patch_set patch_set_for_function(struct binary *binary, const char *name, uint64_t address)
{
	struct patch_set set = { 0 };
	struct patch patch;
	const char *refusal = patch_plan(binary, address, &patch), *function_name = "a function";
	if (!refusal) {
		array_add(&set.patches, patch);
		return set;
	}
	ARRAY_EACH(function, &binary->functions)
		if (function->address == address)
			function_name = function->name;
	array_add(&set.unseen,
		  string_format("In %s, %s could not be patched, because %s. Its calls were not seen.", name,
				function_name, refusal));
	return set;
}

void drop_patch_set(struct patch_set *set)
{
	ARRAY_EACH(sentence, &set->unseen)
		free(*sentence);
	array_free(&set->unseen);
	array_free(&set->patches);
}
