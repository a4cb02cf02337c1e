/// Decides from its call stack whom an anonymous mapping is charged to.
#include "query/mapping_makers.h"

#include "base/memory.h"
#include "base/wildcard.h"
#include "profile/mappings.h"

#include <string.h>

enum {
	/// An allocator inside a program is known by its functions' names, but not all of them are telling.
	MAX_UNTELLING_FRAMES = 3
};

/// Patterns are separated by spaces, and `*` stands for any text.
struct memory_name {
	const char *functions, *name;
};

/// A runtime with a garbage collector. The innermost frame that matches one of `kinds` names the memory.
static const struct runtime {
	const char *modules, *functions; ///< One of them matches the frame that called mmap().
	const char *name; ///< If none of `kinds` does.
	struct memory_name kinds[4];
} runtimes[] = {
	{ "",
	  "runtime.* x_cgo_mmap",
	  "Go heap and runtime",
	  { { "runtime.persistentalloc* runtime.(?pageAlloc).* runtime.sysAlloc*", "Go runtime's tables" },
	    { "runtime.(?mheap).grow runtime.(?mheap).sysAlloc", "Go heap" } } },
	{ "libjvm.so",
	  "",
	  "Java heap and other memory of the JVM",
	  { { "metaspace::* Metaspace* FileMapInfo::*", "JVM's classes (Metaspace)" },
	    { "CodeHeap::* CodeCache::*", "JVM's compiled code" },
	    { "G1* PS* *Generation::* *Heap::* HeapRegionManager::* Shenandoah* ZPhysicalMemory* "
	      "XPhysicalMemory* Universe::*heap*",
	      "Java heap" } } },
	{ "",
	  "v8::*",
	  "JavaScript heap (V8)",
	  { { "v8::internal::BackingStore::* v8::internal::wasm::*",
	      "WebAssembly's memory and code (V8)" } } },
	{ "libgc.so*", "", "Boehm GC heap" },
};

/// Functions that only pass the system call on.
static const char system_calls[] = "mmap mmap64 __mmap* __GI___mmap* mremap brk sbrk syscall.* "
				   "*runtime*/syscall*.* golang.org/x/sys/unix.*";
static const char system_modules[] = "libc.so* libc-2.* lib?san.so*";
static const char loader_modules[] = "ld-linux* ld-2.*";
/// In a library, these names are enough to tell a pool.
static const char allocator_words[] =
	"*alloc* *Alloc* *memalign* *pool* *Pool* *arena* *Arena* *slab* *Slab* "
	"je_* _rjem_* mi_* _mi_*";
/// In the program itself, where `alloc_table` may well be the owner, it takes one of these.
static const char pool_words[] =
	"*malloc* *pool* *Pool* *arena* *Arena* *slab* *Slab* je_* _rjem_* mi_* _mi_*";
/// Python's module `mmap` makes a mapping for each caller.
static const char plain_modules[] = "mmap.*.so";

/// What all the mappings of one call of mmap() in the code have in common.
struct call_place {
	uint64_t mapping_count;
	uint32_t first_caller; ///< Outside its module.
	bool has_several_callers;
};

struct mapping_makers {
	const struct stacks *stacks;
	struct call_place *places; ///< By label.
};

static bool matches(const char *patterns, const char *text)
{
	SCOPED(memory) char *copy = string_copy(patterns);
	for (char *rest = copy, *pattern; (pattern = strsep(&rest, " "));)
		if (*pattern && wildcard_matches(pattern, text))
			return true;
	return false;
}

static const struct label *label_at(const struct stacks *stacks, struct stack_end end)
{
	return stacks_label(stacks, stacks_innermost(stacks, end));
}

/// What lay between the system call and the first frame outside the C library.
enum passage {
	THROUGH_MALLOC = 1 << 0,
	THROUGH_LOADER = 1 << 1,
};

/// The innermost frame outside the C library. Adds to `*passed`.
static struct stack_end find_call(const struct stacks *stacks, uint32_t site, unsigned *passed)
{
	struct stack_end end = stacks_end(stacks, stacks_node_of(stacks, site), false);
	for (; end.count; end = stacks_caller(stacks, end)) {
		const struct label *label = label_at(stacks, end);
		// libc and the loader have the same source for these, so one label stands for both.
		if (matches(system_calls, label->name))
			continue;
		bool is_loader = matches(loader_modules, basename(label->module));
		if (!is_loader && !matches(system_modules, basename(label->module)))
			break;
		*passed |= is_loader                                  ? THROUGH_LOADER
			   : matches("*alloc *memalign", label->name) ? THROUGH_MALLOC
								      : 0;
	}
	return end;
}

static struct stack_end leave_module(const struct stacks *stacks, struct stack_end end)
{
	const char *module = label_at(stacks, end)->module;
	while (end.count && strcmp(label_at(stacks, end)->module, module) == 0)
		end = stacks_caller(stacks, end);
	return end;
}

struct mapping_makers *mapping_makers_new(const struct stacks *stacks)
{
	const struct profile *profile = stacks->profile;
	struct mapping_makers *makers = NEW(struct mapping_makers);
	*makers = (struct mapping_makers){ stacks, NEW_ARRAY(struct call_place, stacks->labels.count) };
	unsigned resource = profile_mapping_resource(profile);
	for (uint32_t site = 1; resource && site < profile->sites.count; site++) {
		if (profile->sites.items[site].resource != resource)
			continue;
		struct stack_end call = find_call(stacks, site, &(unsigned){ 0 });
		struct call_place *place = &makers->places[stacks_innermost(stacks, call)];
		uint32_t caller = stacks_innermost(stacks, leave_module(stacks, call));
		place->mapping_count += profile->sites.items[site].allocated.count;
		place->has_several_callers |= place->first_caller && place->first_caller != caller;
		place->first_caller = caller;
	}
	return makers;
}

void mapping_makers_free(struct mapping_makers *makers)
{
	if (!makers)
		return;
	free(makers->places);
	free(makers);
}

static const char *name_runtime_memory(const struct stacks *stacks, struct stack_end call)
{
	const struct label *label = label_at(stacks, call);
	for (const struct runtime *runtime = runtimes; runtime < runtimes + LENGTH(runtimes); runtime++) {
		if (!matches(runtime->modules, basename(label->module)) &&
		    !matches(runtime->functions, label->name))
			continue;
		for (struct stack_end end = call; end.count; end = stacks_caller(stacks, end))
			for (const struct memory_name *kind = runtime->kinds; kind->name; kind++)
				if (matches(kind->functions, label_at(stacks, end)->name))
					return kind->name;
		return runtime->name;
	}
	return NULL;
}

/// The user's own frame at or above `end`.
static uint32_t owner_from(const struct stacks *stacks, struct stack_end end)
{
	struct stack_end first = end;
	while (end.count && label_at(stacks, end)->flags & LABEL_WRAPPER)
		end = stacks_caller(stacks, end);
	end = end.count ? end : first;
	if (label_at(stacks, end)->flags & LABEL_LIBRARY_INSIDE)
		end = stacks_end(stacks, end.node, true);
	return stacks_innermost(stacks, end);
}

static bool is_library_pool(const struct mapping_makers *makers, struct stack_end call)
{
	const struct stacks *stacks = makers->stacks;
	const struct label *label = label_at(stacks, call);
	const struct call_place *place = &makers->places[stacks_innermost(stacks, call)];
	if (matches(plain_modules, basename(label->module)))
		return false;
	for (struct stack_end end = call;
	     end.count && strcmp(label_at(stacks, end)->module, label->module) == 0;
	     end = stacks_caller(stacks, end))
		if (matches(allocator_words, label_at(stacks, end)->name))
			return true;
	return place->mapping_count > 1 && (label->flags & LABEL_UNNAMED || place->has_several_callers);
}

/// The outermost function of the allocator that made `call`, or an empty stack if there seems to be none.
static struct stack_end find_program_pool(const struct mapping_makers *makers, struct stack_end call)
{
	const struct stacks *stacks = makers->stacks;
	struct stack_end entry = { 0 };
	unsigned untelling_count = 0, telling_count = 0;
	for (struct stack_end end = call; end.count && untelling_count <= MAX_UNTELLING_FRAMES;
	     end = stacks_caller(stacks, end)) {
		bool is_telling = matches(pool_words, label_at(stacks, end)->name);
		untelling_count = is_telling ? 0 : untelling_count + 1;
		telling_count += is_telling;
		entry = is_telling ? end : entry;
	}
	bool has_grown = makers->places[stacks_innermost(stacks, call)].mapping_count > 1;
	return has_grown || telling_count > 2 ? entry : (struct stack_end){ 0 };
}

struct mapping_maker mapping_makers_find(const struct mapping_makers *makers, uint32_t site)
{
	const struct stacks *stacks = makers->stacks;
	unsigned passed = 0;
	struct stack_end call = find_call(stacks, site, &passed);
	if (!call.count || passed)
		return (struct mapping_maker){ .label = stacks_owner(stacks, site),
					       .pool = passed & THROUGH_MALLOC ? "malloc" : NULL,
					       .is_loader = passed == THROUGH_LOADER };
	const char *runtime_memory = name_runtime_memory(stacks, call);
	if (runtime_memory)
		return (struct mapping_maker){ runtime_memory };

	const char *module = basename(label_at(stacks, call)->module), *pool = NULL;
	struct stack_end caller = call;
	if (matches("*.so *.so.*", module)) {
		pool = is_library_pool(makers, call) ? module : NULL;
		caller = pool ? leave_module(stacks, call) : call;
	} else {
		struct stack_end entry = find_program_pool(makers, call);
		pool = entry.count ? label_at(stacks, entry)->name : NULL;
		caller = pool ? stacks_caller(stacks, entry) : call;
	}
	// In a script, the user's own line is further out than the first frame that is no wrapper.
	uint32_t owner = stacks_owner(stacks, site);
	bool is_script = stacks_label(stacks, owner)->flags & LABEL_SCRIPT;
	return (struct mapping_maker){ .label = is_script || !caller.count ? owner
									   : owner_from(stacks, caller),
				       .pool = pool };
}
