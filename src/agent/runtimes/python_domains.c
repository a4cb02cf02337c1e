/// Records CPython's objects, through hooks around its three allocators.
///
/// What an allocator takes from `malloc` is nested in our hook, and so counts once.
#include "agent/core/heap.h"
#include "agent/core/real.h"
#include "agent/leaks/leaks.h"
#include "agent/runtimes/pools.h"
#include "agent/runtimes/python.h"

#include <string.h>

enum {
	DOMAIN_RAW,
	DOMAIN_COUNT = 3,
	LAYER_COUNT = 2
};

/// PyMemAllocatorEx.
struct allocator {
	void *context;
	void *(*malloc)(void *context, size_t size);
	void *(*calloc)(void *context, size_t count, size_t size);
	void *(*realloc)(void *context, void *block, size_t size);
	void (*free)(void *context, void *block);
};

/// The allocators that we have wrapped. They never change, since others may have wrapped us in turn. Each
/// has hooks of its own, so the context stays as it is, and an allocator that is half replaced works too.
static struct allocator layers[DOMAIN_COUNT][LAYER_COUNT];
static void (*get_allocator)(int domain, struct allocator *out);
static void (*set_allocator)(int domain, struct allocator *allocator);

// NOLINTBEGIN(bugprone-macro-parentheses)
// clang-format off
#define DEFINE_LAYER(domain, index) \
	HOOK_ALLOCATE(static, malloc_##domain##index, layers[domain][index].malloc, ENTRY_PYTHON_RAW + domain, \
		      (void *context, size_t size), (context, size), size) \
	HOOK_ALLOCATE(static, calloc_##domain##index, layers[domain][index].calloc, ENTRY_PYTHON_RAW + domain, \
		      (void *context, size_t count, size_t size), (context, count, size), heap_product(count, size)) \
	HOOK_RESIZE(static, realloc_##domain##index, layers[domain][index].realloc, ENTRY_PYTHON_RAW + domain, \
		    (void *context, void *block, size_t size), (context, block, size), size) \
	HOOK_FREE(static, free_##domain##index, layers[domain][index].free, \
		  (void *context, void *block), (context, block))
#define LAYER_ROW(domain, index) \
	[domain][index] = { NULL, malloc_##domain##index, calloc_##domain##index, realloc_##domain##index, \
			    free_##domain##index },
#define EACH_LAYER(X) X(0, 0) X(0, 1) X(1, 0) X(1, 1) X(2, 0) X(2, 1)

EACH_LAYER(DEFINE_LAYER)
static const struct allocator hooks[DOMAIN_COUNT][LAYER_COUNT] = { EACH_LAYER(LAYER_ROW) };
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

/// The debug allocator, which has a context, moves each block. A raw block that is older than our hook
/// was recorded at `malloc`, so its free must be as well.
static bool is_recorded(int domain, const struct allocator *next)
{
	return runtime_is_wanted(PYTHON_RAW << domain) && (domain != DOMAIN_RAW || !next->context);
}

static void raw_free(void *context, void *block, int index)
{
	const struct allocator *next = &layers[DOMAIN_RAW][index];
	python_before_raw_free();
	(is_recorded(DOMAIN_RAW, next) ? &hooks[DOMAIN_RAW][index] : next)->free(context, block);
}

static void raw_free_0(void *context, void *block)
{
	raw_free(context, block, 0);
}

static void raw_free_1(void *context, void *block)
{
	raw_free(context, block, 1);
}

static struct allocator wrapped(int domain, int index)
{
	const struct allocator *next = &layers[domain][index];
	struct allocator result = is_recorded(domain, next) ? hooks[domain][index] : *next;
	result.context = next->context;
	if (domain == DOMAIN_RAW)
		result.free = index ? raw_free_1 : raw_free_0;
	return result;
}

static void hook_domain(int domain)
{
	struct allocator current;
	get_allocator(domain, &current);
	for (int index = 0; index < LAYER_COUNT; index++) {
		struct allocator *layer = &layers[domain][index];
		if (!layer->free)
			*layer = current;
		struct allocator ours = wrapped(domain, index);
		if (current.free == ours.free)
			return;
		if (memcmp(layer, &current, sizeof current) == 0) {
			set_allocator(domain, &ours);
			return;
		}
	}
}

void python_domains_hook(void)
{
	static atomic_bool is_busy;
	if (atomic_exchange(&is_busy, true))
		return;
	for (int domain = 0; domain < DOMAIN_COUNT; domain++)
		hook_domain(domain);
	is_busy = false;
}

/// A program that embeds Python may go on long after it has shut that down.
static void watch_shutdown(struct link_map *object)
{
	static const char *const entries[] = { "Py_BytesMain", NULL };
	struct link_map *program = objects_first();
	if (agent.settings.leaks && (object == program || object_imports_any(program, entries)))
		leaks_watch_python(runtime_symbol(object, python.layout.minor >= 13 ? "Py_IsFinalizing"
										    : "_Py_IsFinalizing"));
}

bool python_domains_start(struct link_map *object)
{
	get_allocator = runtime_symbol(object, "PyMem_GetAllocator");
	set_allocator = runtime_symbol(object, "PyMem_SetAllocator");
	if (!get_allocator || !set_allocator)
		return false;
	memset(layers, 0, sizeof layers);
	// These allocators call malloc, so even a block that is not sampled needs the guard.
	real.allocator_is_plain = false;
	python_domains_hook();
	watch_shutdown(object);
	if (runtime_is_wanted(PYTHON_MEM | PYTHON_OBJECT))
		pools_watch(object, false);
	return true;
}
