/// Samples the objects in Julia's pools. Its large objects and arrays are plain blocks, and its functions
/// are native code, which it is asked to describe as it would for a debugger.
#include "agent/core/redirect.h"
#include "agent/core/writer.h"
#include "agent/leaks/teardown.h"
#include "agent/patches/patch.h"
#include "agent/runtimes/julia_top_level.h"
#include "agent/runtimes/local_symbols.h"
#include "agent/runtimes/pools.h"
#include "agent/runtimes/samples.h"

#include <string.h>

enum {
	FIRST_MINOR_VERSION = 10,
	COLLECTION_AUTOMATIC = 0,
	HEADER_BYTES = 8,
	MAX_POOLED_BYTES = 2032, ///< With the header.

	// The low bits of a header. A survivor becomes old, and then stays marked until a full sweep.
	HEADER_AGE_MASK = 3,
	HEADER_OLD = 2,
	HEADER_OLD_MARKED = 3,
	HEADER_FLAG_MASK = 15,
};

static struct {
	void *(*from_pool)(void *thread, int pool, int size, void *type);
	void *(*from_pool_inside)(void *thread, int pool, int size);
	void *(*by_size)(void *thread, size_t size, void *type);
	void (*shut_down)(int status);
	char *(*getenv)(const char *name);
} next;

static THREAD_LOCAL intptr_t bytes_until_sample;
/// One of the runtime's inner allocators may call the other.
static THREAD_LOCAL const void *counted_last;

static struct lock lock;
static struct sample_set objects;
static _Atomic unsigned unswept_collections;
/// For the sweep under way.
static bool may_be_newly_old, old_means_alive;

static uintptr_t header_of(const void *object)
{
	return __atomic_load_n((const uintptr_t *)object - 1, __ATOMIC_RELAXED);
}

/// Julia frees a page without survivors as it is, so a dead object may still look old.
static bool is_alive(struct object_sample *sample)
{
	uintptr_t header = header_of(sample->object), age = header & HEADER_AGE_MASK;
	uintptr_t known_type = sample->note;
	sample->note = header | HEADER_FLAG_MASK;
	if (!age || (known_type && known_type != sample->note))
		return false;
	return age != HEADER_OLD || old_means_alive || (may_be_newly_old && !known_type);
}

/// Pools are never unmapped, so a dead object's header is safe to read.
static void sweep_if_due(struct thread *self)
{
	unsigned collections = atomic_exchange(&unswept_collections, 0);
	if (!collections)
		return;
	may_be_newly_old = collections == 1;
	old_means_alive = true; // As after a full sweep, which leaves no mark.
	for (const struct object_sample *sample = objects.items; sample < objects.items + objects.count;
	     sample++) {
		uintptr_t header = header_of(sample->object);
		if ((header & HEADER_AGE_MASK) == HEADER_OLD_MARKED &&
		    sample->note == (header | HEADER_FLAG_MASK))
			old_means_alive = false;
	}
	samples_sweep(self, &objects, is_alive);
	samples_report_collection(self, RUNTIME_JULIA);
}

static void before_collection(int kind)
{
	writer_send(RECORD_COLLECTING, &(struct collecting_record){ kind == COLLECTION_AUTOMATIC },
		    sizeof(struct collecting_record));
}

static void on_marking(int is_full)
{
	(void)is_full;
	unswept_collections++;
}

/// The other threads are running again by now, and whichever takes a sample first sweeps instead.
static void after_collection(int is_full)
{
	(void)is_full;
	struct thread *self = thread_enter();
	lock_acquire(&lock);
	sweep_if_due(self);
	lock_release(&lock);
	thread_leave(self);
}

static NOINLINE void *take_sample(void *object, size_t size)
{
	// A thread's count starts at 0, which is not a distance that was drawn.
	bool is_first = bytes_until_sample == -(intptr_t)size;
	struct thread *self = thread_enter();
	lock_acquire(&lock);
	bytes_until_sample = samples_draw(&objects, JULIA_SAMPLE_BYTES) | 1;
	sweep_if_due(self);
	if (!is_first)
		samples_add(self, &objects, object, size, ENTRY_JULIA_OBJECT, CALLER());
	lock_release(&lock);
	thread_leave(self);
	return object;
}

static NOINLINE void *sample_from_pool(void *thread, int pool, int size, void *type)
{
	return take_sample(next.from_pool(thread, pool, size, type), (size_t)size);
}

/// What compiled code calls.
static void *hook_from_pool(void *thread, int pool, int size, void *type)
{
	if (unlikely((bytes_until_sample -= size) < 0))
		return sample_from_pool(thread, pool, size, type);
	return next.from_pool(thread, pool, size, type);
}

static INLINE void *count_once(void *object, size_t size)
{
	if (object == counted_last)
		return object;
	counted_last = object;
	return unlikely((bytes_until_sample -= (intptr_t)size) < 0) ? take_sample(object, size) : object;
}

static void *hook_from_pool_inside(void *thread, int pool, int size)
{
	return count_once(next.from_pool_inside(thread, pool, size), (size_t)size);
}

static void *hook_by_size(void *thread, size_t size, void *type)
{
	void *object = next.by_size(thread, size, type);
	if (size > MAX_POOLED_BYTES - HEADER_BYTES)
		return object;
	return count_once(object, (size + HEADER_BYTES + 7) & -(size_t)8);
}

/// It runs the functions of atexit() and all finalizers.
static void hook_shut_down(int status)
{
	teardown_scan();
	next.shut_down(status);
}

static void *first_symbol(struct link_map *object, const char *const *names, size_t count)
{
	void *found = NULL;
	for (size_t i = 0; i < count && !found; i++)
		found = runtime_symbol(object, names[i]);
	return found;
}

/// Which of these the compiler has left as functions varies from build to build.
static bool patch_inner_allocators(struct link_map *object)
{
	static const char *const names[] = { "jl_gc_alloc_", "jl_gc_small_alloc_noinline",
					     "jl_gc_pool_alloc_noinline" };
	void *found[LENGTH(names)];
	local_symbols_find(object, names, found, LENGTH(names));
	void *by_size = found[0] ? found[0] : runtime_symbol(object, "jl_gc_alloc");
	void *from_pool = found[1] ? found[1] : found[2];
	return (found[0] || from_pool) && patch_entry(by_size, hook_by_size, &next.by_size) &&
	       (!from_pool || patch_entry(from_pool, hook_from_pool_inside, &next.from_pool_inside));
}

static bool start(struct link_map *object)
{
	static const char *const names[] = { "ijl_gc_small_alloc", "ijl_gc_pool_alloc_instrumented",
					     "ijl_gc_pool_alloc" };
	typedef void callback_setter(void (*callback)(int), int enable);
	int (*major)(void) = runtime_symbol(object, "ijl_ver_major");
	int (*minor)(void) = runtime_symbol(object, "ijl_ver_minor");
	callback_setter *set_marking = runtime_symbol(object, "ijl_gc_set_cb_root_scanner");
	callback_setter *set_before = runtime_symbol(object, "ijl_gc_set_cb_pre_gc");
	callback_setter *set_after = runtime_symbol(object, "ijl_gc_set_cb_post_gc");
	// Only Julia's own collector is known to leave objects where they are.
	const char *(*collector)(void) = runtime_symbol(object, "jl_gc_active_impl");
	void *from_pool = first_symbol(object, names, LENGTH(names));
	if (!major || !minor || major() != 1 || minor() < FIRST_MINOR_VERSION || !set_marking || !set_after ||
	    !from_pool || (collector && !strstr(collector(), "stock")))
		return false;
	julia_top_level_start(object);
	if (agent.settings.ignores_heap)
		return true;

	if (set_before)
		set_before(before_collection, true);
	set_marking(on_marking, true);
	set_after(after_collection, true);
	samples_report_collection(thread_current, RUNTIME_JULIA);
	pools_watch(object, true);
	if (agent.settings.holders)
		patch_entry(runtime_symbol(object, "ijl_atexit_hook"), hook_shut_down, &next.shut_down);
	if (!patch_entry(from_pool, hook_from_pool, &next.from_pool))
		return false;
	if (!patch_inner_allocators(object))
		writer_blind_spot(thread_current, BLIND_JULIA_INNER, 0);
	return true;
}

static void after_fork(void)
{
	lock = (struct lock){ 0 };
}

/// Only the compiler sees the variable, so the program's environment stays as it is.
static char *hook_getenv(const char *name)
{
	static char yes[] = "1";
	char *value = next.getenv(name);
	return !value && strcmp(name, "ENABLE_GDBLISTENER") == 0 ? yes : value;
}

static bool start_compiler(struct link_map *object)
{
	return redirect_import(object, &(struct redirection)REDIRECTION("getenv", hook_getenv, next.getenv));
}

static const struct runtime compiler = {
	.part = RUNTIME_JULIA,
	.marker = "jl_init_codegen_impl",
	.if_unknown = BLIND_JULIA,
	.start = start_compiler,
};

const struct runtime julia_runtime = {
	.part = RUNTIME_JULIA,
	.marker = "jl_gc_perm_alloc",
	.if_unknown = BLIND_JULIA,
	.start = start,
	.hash_frames = julia_top_level_hash,
	.list_frames = julia_top_level_list,
	.after_fork = after_fork,
	.companion = &compiler,
};
