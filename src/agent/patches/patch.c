/// Hooks a function by writing a jump over its first instructions.
#include "agent/patches/patch.h"

#include "agent/core/modules.h"
#include "agent/core/writer.h"
#include "agent/patches/arch.h"
#include "agent/stop/tasks.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum {
	SLEEP_LIMIT_NS = 2000 * 1000 * 1000 ///< How long to wait for a time when all other threads sleep.
};

/// All that one patch needs near its function.
struct trampoline {
	alignas(16) uint8_t stub[STUB_MAX_BYTES];
	uint8_t moved[PATCH_MAX_CODE_BYTES];
	struct patched patched;
};

struct deferred_jumps deferred_jumps;

/// The trampolines of libraries, so that a program that opens and closes one again and again does not grow.
static struct {
	const void *_Atomic object; ///< NULL marks a free entry.
	struct trampoline *trampolines;
	size_t size;
} owned[64];

static void remember_trampolines(const struct link_map *object, struct trampoline *trampolines, size_t size)
{
	for (size_t i = 0; i < LENGTH(owned); i++) {
		const void *none = NULL;
		if (atomic_compare_exchange_strong(&owned[i].object, &none, object)) {
			owned[i].trampolines = trampolines;
			owned[i].size = size;
			return;
		}
	}
}

void patch_release(const void *object)
{
	for (size_t i = 0; object && i < LENGTH(owned); i++) {
		if (owned[i].object == object) {
			nolibc_unmap(owned[i].trampolines, owned[i].size);
			owned[i].object = NULL;
		}
	}
}

struct readable_file patch_open_file(const struct link_map *object)
{
	// /proc/self/exe works even if the file has been replaced, but is the loader if that was run by hand.
	struct readable_file file = { -1 };
	if (!object->l_name[0] && getauxval(AT_BASE))
		file = readable_file_open(AT_FDCWD, "/proc/self/exe");
	char *path = file.fd < 0 ? nolibc_map(PATH_MAX) : NULL;
	if (path) {
		module_path(object, path);
		file = readable_file_open(AT_FDCWD, path);
		nolibc_unmap(path, PATH_MAX);
	}
	return file;
}

struct patch_answer *patch_ask(int file, struct patch_request request)
{
	struct patch_answer *answer = file < 0 ? NULL : nolibc_map(sizeof *answer);
	// Once the collector has gone, any process may bind its socket's name.
	bool is_there = !agent.control->abandoned && !control_collector_died(agent.control);
	if (answer && is_there && handshake_for_patches(&agent.address, file, &request, answer))
		return answer;
	patch_answer_free(answer);
	return NULL;
}

struct patch_answer *patch_ask_for_function(const struct link_map *object, uintptr_t address)
{
	struct readable_file file = patch_open_file(object);
	struct patch_answer *answer = patch_ask(file.fd, (struct patch_request){ address - object->l_addr });
	readable_file_close(file);
	return answer;
}

void patch_answer_free(struct patch_answer *answer)
{
	if (answer)
		nolibc_unmap(answer, sizeof *answer);
}

/// Asks for places below the object only: above a program lies the room for its heap. Where they are taken,
/// the kernel's own choice may still be near enough to a library.
static struct trampoline *map_near(const struct link_map *object, size_t size)
{
	size_t count;
	const Elf64_Phdr *segment = object_segments(object, &count);
	while (count && segment->p_type != PT_LOAD)
		count--, segment++;
	uintptr_t start = count ? (object->l_addr + segment->p_vaddr) & -nolibc_page_bytes() : 0;
	for (uintptr_t gap = size; gap < start && gap < patch_reach_bytes / 2;
	     gap += size + (gap / 8 & -nolibc_page_bytes())) {
		void *memory = system_address(SYSTEM(mmap, start - gap, size, PROT_READ | PROT_WRITE,
						     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
		if (!memory || start - (uintptr_t)memory + patch_reach_bytes / 2 < patch_reach_bytes)
			return memory;
		nolibc_unmap(memory, size);
	}
	return NULL;
}

/// The file may not be the one that was loaded, and a debugger may have put a breakpoint there.
static bool is_as_planned(const struct link_map *object, const struct patch *patch)
{
	uintptr_t entry = object->l_addr + patch->address;
	const Elf64_Phdr *segment = object_segment_at(object, entry);
	return segment && segment->p_flags == (PF_R | PF_X) &&
	       memcmp((const void *)entry, patch->moved, patch->moved_bytes) == 0;
}

/// The code stays executable throughout, for the sake of other threads.
static bool protect_code(uintptr_t start, size_t bytes, int protection)
{
	uintptr_t page = start & -nolibc_page_bytes();
	return SYSTEM(mprotect, page, start + bytes - page, protection) == 0;
}

static bool protect_entries(const struct link_map *object, const struct patch_answer *answer, int protection)
{
	bool done = true;
	for (const struct patch *patch = answer->patches; patch < answer->patches + answer->count; patch++)
		done &= protect_code(object->l_addr + patch->address, patch->moved_bytes, protection);
	return done;
}

/// The write is atomic if the jump lies within one aligned word.
static void write_jump(struct attach_jump jump)
{
	size_t offset = jump.address % sizeof(uint64_t);
	if (offset + jump.code_bytes <= sizeof(uint64_t)) {
		uint64_t *place = (uint64_t *)(jump.address - offset), word = *place;
		memcpy((uint8_t *)&word + offset, jump.code, jump.code_bytes);
		__atomic_store_n(place, word, __ATOMIC_RELEASE);
	} else {
		memcpy((void *)jump.address, jump.code, jump.code_bytes);
	}
	__builtin___clear_cache((char *)jump.address, (char *)jump.address + jump.code_bytes);
}

static void defer_jump(struct attach_jump jump)
{
	memcpy(jump.replaced, (const void *)jump.address, jump.code_bytes);
	deferred_jumps.items[deferred_jumps.count++] = jump;
}

/// Drops the jumps that an earlier attach has written, and those of libraries that are gone.
static void drop_settled_jumps(void)
{
	size_t count = 0;
	for (size_t i = 0; i < deferred_jumps.count; i++) {
		struct attach_jump jump = deferred_jumps.items[i];
		if (modules_object_at(jump.address) &&
		    memcmp((const void *)jump.address, jump.replaced, jump.code_bytes) == 0)
			deferred_jumps.items[count++] = jump;
	}
	deferred_jumps.count = count;
}

static bool protect_deferred(int protection)
{
	bool done = true;
	for (size_t i = 0; i < deferred_jumps.count; i++)
		done &= protect_code(deferred_jumps.items[i].address, deferred_jumps.items[i].code_bytes,
				     protection);
	return done;
}

void patch_write_deferred(struct thread *self)
{
	drop_settled_jumps();
	if (!deferred_jumps.count)
		return;
	bool can_write = protect_deferred(PROT_READ | PROT_WRITE | PROT_EXEC);
	for (uint64_t started_ns = nolibc_now_ns(); can_write && !tasks_others_sleep(); nolibc_sleep())
		can_write = nolibc_now_ns() - started_ns < SLEEP_LIMIT_NS;
	for (size_t i = 0; can_write && i < deferred_jumps.count; i++)
		write_jump(deferred_jumps.items[i]);
	protect_deferred(PROT_READ | PROT_EXEC);
	if (!can_write)
		modules_blind_spot(self, BLIND_UNPATCHED, deferred_jumps.items[0].address);
}

static bool write_jumps(const struct link_map *object, const struct patch_answer *answer,
			const struct trampoline *trampolines)
{
	bool defers = deferred_jumps.is_collecting;
	void (*write)(struct attach_jump) = defers ? defer_jump : write_jump;
	bool can_write = defers ? deferred_jumps.count + answer->count <= PATCH_MAX_COUNT
				: protect_entries(object, answer, PROT_READ | PROT_WRITE | PROT_EXEC);
	for (size_t i = 0; can_write && i < answer->count; i++)
		write(patch_make_jump(&answer->patches[i], object->l_addr + answer->patches[i].address,
				      trampolines[i].stub));
	if (!defers)
		protect_entries(object, answer, PROT_READ | PROT_EXEC);
	return can_write;
}

bool patch_apply(const struct link_map *object, const struct patch_answer *answer,
		 struct patch_route (*route)(const struct patch *, const struct patched *, void *context),
		 void *context)
{
	size_t size =
		(answer->count * sizeof(struct trampoline) + nolibc_page_bytes() - 1) & -nolibc_page_bytes();
	struct trampoline *trampolines = map_near(object, size);
	if (!trampolines)
		return false;
	bool ready = true;
	for (size_t i = 0; ready && i < answer->count; i++) {
		const struct patch *patch = &answer->patches[i];
		struct trampoline *trampoline = &trampolines[i];
		ready = is_as_planned(object, patch) &&
			patch_write_moved(trampoline->moved, patch, object->l_addr);
		trampoline->patched = (struct patched){ trampoline->moved, patch->shape };
		patch_write_stub(trampoline->stub, route(patch, &trampoline->patched, context),
				 &trampoline->patched);
	}
	__builtin___clear_cache((char *)trampolines, (char *)trampolines + size);
	if (ready && SYSTEM(mprotect, trampolines, size, PROT_READ | PROT_EXEC) == 0 &&
	    write_jumps(object, answer, trampolines)) {
		remember_trampolines(object, trampolines, size);
		return true;
	}
	nolibc_unmap(trampolines, size);
	return false;
}

struct plain_hook {
	void *hook, *original;
};

static struct patch_route route_plainly(const struct patch *patch, const struct patched *patched,
					void *context)
{
	(void)patch;
	const struct plain_hook *plain = context;
	memcpy(plain->original, &patched->original, sizeof patched->original);
	return (struct patch_route){ plain->hook, ROUTE_PLAIN };
}

bool patch_entry(void *function, void *hook, void *original)
{
	const struct module *module = modules_find((uintptr_t)function);
	if (!module)
		return false;
	struct patch_answer *answer = patch_ask_for_function(module->object, (uintptr_t)function);
	bool is_explained = answer && !answer->count;
	bool done =
		answer && answer->count && answer->patches[0].is_conventional &&
		patch_apply(module->object, answer, route_plainly, &(struct plain_hook){ hook, original });
	patch_answer_free(answer);
	if (!done)
		memcpy(original, &function, sizeof function);
	if (!done && !is_explained)
		writer_blind_spot(thread_current, BLIND_UNPATCHED, (uintptr_t)function);
	return done;
}
