/// Starts and ends recordings in a process into which `heaptally attach` has loaded the agent.
#include "agent/attach.h"

#include "agent/core/modules.h"
#include "agent/core/real.h"
#include "agent/core/redirect.h"
#include "agent/core/upcalls.h"
#include "agent/core/writer.h"
#include "agent/hooks/api.h"
#include "agent/hooks/hooks.h"
#include "agent/patches/patch.h"
#include "agent/resources/tracker.h"
#include "agent/runtimes/runtimes.h"
#include "agent/stop/context.h"
#include "agent/stop/signal.h"

#include <fcntl.h>
#include <string.h>

enum {
	MAX_EXPORTS = 128,
	MAX_COMMAND_BYTES = 4096,
	BUSY_LIMIT_NS = 2000 * 1000 * 1000,
};

static struct redirection exports[MAX_EXPORTS];
static void *displaced[MAX_EXPORTS];
static size_t export_count;

static struct attach_call *_Atomic current_call;

void *attach_displaced(const char *name)
{
	for (size_t i = 0; i < export_count; i++)
		if (strcmp(exports[i].name, name) == 0)
			return displaced[i];
	return NULL;
}

/// A function of the program's own comes before a preloaded one too. One that is redirected has its hook.
static bool would_be_preempted(const char *name)
{
	struct definition first = objects_find(objects_first(), name);
	return first.object != objects_first() && first.object != objects_own() &&
	       object_segment_at(first.object, first.object->l_addr + first.symbol->st_value);
}

/// Gives the exported hooks the calls that they would have had if the agent were preloaded.
static bool take_exported_names(void)
{
	struct link_map *own = objects_own();
	const Elf64_Sym *symbols = object_table(own, DT_SYMTAB);
	const char *names = object_table(own, DT_STRTAB);
	for (size_t i = 0, count = object_symbol_count(own); i < count && export_count < MAX_EXPORTS; i++) {
		const char *name = names + symbols[i].st_name;
		if (ELF64_ST_TYPE(symbols[i].st_info) != STT_FUNC || symbols[i].st_shndx == SHN_UNDEF ||
		    strncmp(name, "__", 2) == 0 || !would_be_preempted(name))
			continue;
		exports[export_count] =
			(struct redirection){ name, (void *)(own->l_addr + symbols[i].st_value),
					      &displaced[export_count] };
		export_count++;
	}
	return redirect(NULL, exports, export_count);
}

/// The loader has pointers of its own, and its frees report libraries that are unloaded.
static void redirect_loader(void)
{
	struct link_map *loader = objects_loader();
	if (!loader || real.allocator == objects_first())
		return;
	redirect_pointers(loader, real.free, free);
	redirect_pointers(loader, real.realloc, realloc);
	redirect_pointers(loader, real.calloc, calloc);
	redirect_pointers(loader, real.malloc, malloc);
}

static void report_command(struct thread *self)
{
	long file = SYSTEM(openat, AT_FDCWD, "/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
	char *text = writer_begin(self, MAX_COMMAND_BYTES);
	long length = SYSTEM(read, file, text, MAX_COMMAND_BYTES);
	SYSTEM(close, file);
	while (length > 0 && !text[length - 1]) // A program that sets its title pads it.
		length--;
	writer_end(self, RECORD_COMMAND, length > 0 ? (size_t)length : 0);
}

void attach_start_hooks(struct thread *self)
{
	static bool hooked, hooked_all;
	report_command(self);
	modules_announce_again(self);
	api_listen();
	malloc_hooks_start(self); // It tells each recording of what cannot be seen.
	if (!hooked) {
		hooked = true;
		lifetime_hooks_start();
		redirect_loader();
		allocator_hooks_start();
		new_hooks_start(self);
		hooked_all = take_exported_names();
	}
	resources_forget_types();
	trackers_start(self);
	runtimes_start();
	if (!hooked_all)
		writer_blind_spot(self, BLIND_UNPATCHED, 0);
}

static void *answer_call(void)
{
	struct attach_call *call = current_call;
	if (call && call->outcome == ATTACH_UNANSWERED)
		call->outcome = agent_reconnect(call->address);
	return &current_call;
}

/// dlsym() runs the resolver with the loader's lock held, so no library comes or goes while the imports
/// are changed. That is all this function is for.
static void (*resolve_locked(void))(void)
{
	return (void (*)(void))answer_call();
}

EXPORT void heaptally_attach_locked(void) __attribute__((ifunc("resolve_locked")));

static void attach(struct attach_call *call)
{
	struct attach_call *none = NULL;
	if (!atomic_compare_exchange_strong(&current_call, &none, call)) {
		call->outcome = ATTACH_TAKEN;
		return;
	}
	deferred_jumps.is_collecting = true;
	stop_signal_listen();
	void *(*look_up)(void *, const char *) = objects_next("dlsym");
	if (look_up)
		look_up(objects_own(), "heaptally_attach_locked");
	answer_call(); // Before glibc 2.34, a program may be without dlsym().
	call->jumps = (uintptr_t)deferred_jumps.items;
	call->jump_count = deferred_jumps.count;
	call->state_offset = (int64_t)((uintptr_t)&thread_current - context_own_thread_pointer());
	deferred_jumps.is_collecting = false;
	current_call = NULL;
}

EXPORT struct attach_post heaptally_attach_post = { WIRE_VERSION, attach, &agent.control };

EXPORT const char *heaptally_attach_self(const char *address);

/// For a process that has loaded the agent itself, with the address from `heaptally self-attach`. Returns
/// NULL once it is recorded, and otherwise the reason why it is not.
EXPORT const char *heaptally_attach_self(const char *address)
{
	if (heaptally_attach_post.is_preloaded)
		return "this process was started under a recording that is paused or over, and cannot begin "
		       "another";
	struct attach_call call = { .outcome = ATTACH_BUSY };
	memcpy(call.address, address, strnlen(address, sizeof call.address - 1));
	for (uint64_t started_ns = nolibc_now_ns();
	     call.outcome == ATTACH_BUSY && nolibc_now_ns() - started_ns < BUSY_LIMIT_NS; nolibc_sleep()) {
		call.outcome = ATTACH_UNANSWERED;
		attach(&call);
	}
	if (call.outcome == ATTACH_BUSY)
		return "a thread is still inside a hook of the last recording";
	if (call.outcome == ATTACH_TAKEN)
		return "this process is being recorded already";
	if (call.outcome != ATTACH_RECORDING)
		return "the collector cannot be reached; the process may be out of descriptors or memory";
	struct thread *self = thread_enter();
	if (self)
		patch_write_deferred(self);
	thread_leave(self);
	return NULL;
}

__attribute__((constructor)) static void report_how_loaded(void)
{
	heaptally_attach_post.is_preloaded = !objects_own_is_late();
}
