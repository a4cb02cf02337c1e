/// Samples R's small vectors, and learns from its marks which of them live. Large ones are plain blocks.
#include "agent/core/redirect.h"
#include "agent/core/writer.h"
#include "agent/leaks/teardown.h"
#include "agent/patches/patch.h"
#include "agent/runtimes/r_pages.h"
#include "agent/runtimes/r_script.h"
#include "agent/runtimes/samples.h"

enum {
	MAX_SMALL_DATA_BYTES = 128,
	LAST_GRAPHICS_DEVICE = 63,
	/// Allocations between two polls of the pages, for each step that a poll takes.
	CALLS_PER_POLL_STEP = 4,
};

static struct {
	void *(*allocate)(unsigned type, ptrdiff_t length, void *allocator);
	void *(*cons)(void *head, void *tail);
	void *(*get_device)(int number);
	void *(*malloc)(size_t size);
	void (*free)(void *block);
	void (*clean_up)(int saves, int status, int runs_last);
} next;

/// R calls this to shut down. Whatever program runs R sets it as R starts.
static void (**clean_up)(int saves, int status, int runs_last);

static struct sample_set vectors;
static intptr_t bytes_until_sample, calls_until_poll;
/// A collection has run since the last sweep.
static bool must_sweep;
static bool reported_unseen_collections;
static uintptr_t page_caller;

static INLINE void mark_r_thread(void)
{
	if (likely(r_runs_here()))
		return;
	if (atomic_exchange(&r_activity.thread, r_this_thread()))
		r_activity.has_moved = true;
}

/// Nothing announces a collection, but its marking asks for each graphics device in turn.
static void *hook_get_device(int number)
{
	static int previous;
	if (number == LAST_GRAPHICS_DEVICE && previous == number - 1) {
		mark_r_thread();
		r_activity.collection_count++;
		must_sweep = true;
	}
	previous = number;
	return next.get_device(number);
}

/// Marks stay set until the next collection.
static bool is_marked(struct object_sample *sample)
{
	return FIELD_AT(uint32_t, sample->object, 0) & R_IS_MARKED;
}

static void sweep_if_due(struct thread *self, struct caller caller)
{
	if (!must_sweep)
		return;
	must_sweep = false;
	samples_sweep(self, &vectors, is_marked);
	r_pages_sweep(self, caller);
	samples_report_collection(self, RUNTIME_R);
}

static void poll_if_due(struct thread *self, struct caller caller)
{
	if (calls_until_poll < 0)
		calls_until_poll = (intptr_t)r_pages_poll(self, caller) * CALLS_PER_POLL_STEP;
}

static NOINLINE void catch_up(void)
{
	struct thread *self = thread_enter();
	sweep_if_due(self, CALLER());
	poll_if_due(self, CALLER());
	thread_leave(self);
}

/// The room that a vector takes in a page, or 0 if it is large or a bare node.
static INLINE size_t small_vector_bytes(unsigned type, size_t length)
{
	static const uint8_t widths[R_NEW_CHARACTERS + 1] = {
		[R_LOGICALS] = 4, [R_INTEGERS] = 4,    [R_REALS] = 8, [R_COMPLEXES] = 16,     [R_STRINGS] = 8,
		[R_LIST] = 8,     [R_EXPRESSIONS] = 8, [R_RAWS] = 1,  [R_NEW_CHARACTERS] = 1,
	};
	if (type > R_NEW_CHARACTERS || length > MAX_SMALL_DATA_BYTES)
		return 0;
	size_t bytes = (length + (type == R_NEW_CHARACTERS)) * widths[type];
	if (!bytes || bytes > MAX_SMALL_DATA_BYTES)
		return 0;
	return R_VECTOR_DATA + ((size_t)1 << (64 - __builtin_clzll((bytes - 1) | 7)));
}

/// The real call is outside the guard, since it may collect, and may jump out with an error.
static NOINLINE void *allocate_watched(unsigned type, ptrdiff_t length, void *allocator, size_t size)
{
	void *vector = next.allocate(type, length, allocator);
	struct thread *self = thread_enter();
	sweep_if_due(self, CALLER());
	if (size && bytes_until_sample < 0) {
		bytes_until_sample = samples_draw(&vectors, R_VECTOR_SAMPLE_BYTES);
		samples_add(self, &vectors, vector, size, ENTRY_R_VECTOR, CALLER());
	}
	poll_if_due(self, CALLER());
	thread_leave(self);
	return vector;
}

static void *hook_allocate(unsigned type, ptrdiff_t length, void *allocator)
{
	mark_r_thread();
	size_t size = allocator ? 0 : small_vector_bytes(type, (size_t)length);
	bytes_until_sample -= (intptr_t)size;
	if (unlikely((bytes_until_sample | --calls_until_poll) < 0 || must_sweep))
		return allocate_watched(type, length, allocator, size);
	return next.allocate(type, length, allocator);
}

/// R makes most nodes in other ways. This only keeps the polls coming while it makes no vectors.
static void *hook_cons(void *head, void *tail)
{
	if (unlikely(--calls_until_poll < 0) && r_runs_here())
		catch_up();
	return next.cons(head, tail);
}

static void hook_clean_up(int saves, int status, int runs_last)
{
	teardown_scan();
	next.clean_up(saves, status, runs_last);
}

static void watch_clean_up(void)
{
	if (!agent.settings.holders || !clean_up || !*clean_up)
		return;
	next.clean_up = *clean_up;
	*clean_up = hook_clean_up;
}

static NOINLINE void *allocate_page(void)
{
	mark_r_thread();
	struct thread *self = thread_enter();
	sweep_if_due(self, CALLER());
	static bool has_pages;
	if (!has_pages) {
		r_script_start();
		watch_clean_up();
	}
	has_pages = true;
	void *page = next.malloc(R_PAGE_BYTES);
	if (page)
		r_pages_add(self, page, CALLER());
	thread_leave(self);
	return page;
}

/// A vector may have a page's size by chance, but R needs pages long before it makes one.
static void *hook_malloc(size_t size)
{
	uintptr_t caller = (uintptr_t)__builtin_return_address(0);
	if (size == R_PAGE_BYTES && caller == (page_caller = page_caller ? page_caller : caller))
		return allocate_page();
	if (unlikely(must_sweep) && r_runs_here())
		catch_up();
	return next.malloc(size);
}

static bool is_never_alive(struct object_sample *sample)
{
	(void)sample;
	return false;
}

static NOINLINE void free_page(void *page)
{
	struct thread *self = thread_enter();
	// Only a collection frees pages. If none was seen, no sample can be trusted to have memory behind it.
	if (!r_activity.collection_count) {
		samples_sweep(self, &vectors, is_never_alive);
		if (self && !reported_unseen_collections)
			writer_blind_spot(self, BLIND_R_COLLECTIONS, 0);
		reported_unseen_collections = true;
	}
	r_pages_remove(self, page);
	next.free(page);
	thread_leave(self);
}

static void hook_free(void *block)
{
	bool may_be_page = block && r_runs_here();
	if (may_be_page && unlikely(must_sweep))
		catch_up();
	if (may_be_page && r_pages_has(block))
		free_page(block);
	else
		next.free(block);
}

static struct patch_route route_to_device_hook(const struct patch *patch, const struct patched *patched,
					       void *context)
{
	(void)patch, (void)context;
	next.get_device = patched->original;
	return (struct patch_route){ hook_get_device, ROUTE_PLAIN };
}

/// R's garbage collector is in another source file, so it counts on no register even though this is a leaf.
static bool patch_get_device(struct link_map *object)
{
	uintptr_t function = (uintptr_t)runtime_symbol(object, "GEgetDevice");
	if (!function)
		return false;
	struct patch_answer *answer = patch_ask_for_function(object, function);
	bool done = answer && answer->count == 1 && patch_apply(object, answer, route_to_device_hook, NULL);
	patch_answer_free(answer);
	return done;
}

bool r_heap_start(struct link_map *object)
{
	static const struct redirection device = REDIRECTION("GEgetDevice", hook_get_device, next.get_device),
					freeing = REDIRECTION("free", hook_free, next.free),
					paging = REDIRECTION("malloc", hook_malloc, next.malloc),
					vector = REDIRECTION("Rf_allocVector3", hook_allocate, next.allocate);
	if (next.get_device) // It has been unloaded once, and its pages are gone.
		return false;
	// Some distributions link R so that it calls its own functions directly.
	bool binds_directly = !redirect_import(object, &device);
	// Samples are safe to read only if every collection, and every page that it frees, is seen.
	if ((binds_directly && !patch_get_device(object)) || !redirect_import(object, &freeing) ||
	    !redirect_import(object, &paging))
		return false;
	clean_up = runtime_symbol(object, "ptr_R_CleanUp");
	bytes_until_sample = samples_draw(&vectors, R_VECTOR_SAMPLE_BYTES);
	if (binds_directly)
		return patch_entry(runtime_symbol(object, vector.name), hook_allocate, &next.allocate);
	redirect_import(object, &(struct redirection)REDIRECTION("Rf_cons", hook_cons, next.cons));
	return redirect(object, &vector, 1);
}
