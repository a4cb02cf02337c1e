/// Unwinds the call stacks of a process that is stopped under ptrace.
#include "launch/trace/stacks.h"

#include "base/array.h"
#include "base/memory.h"
#include "base/proc.h"
#include "launch/trace/files.h"
#include "wire/system.h"

#include <elfutils/libdwfl.h>
#include <elfutils/version.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>

enum {
	MAX_DEPTH = 1024,
	ENTRY_CODE_BYTES = 64,
};

/// What a module's user data points to, once the observer has been told of it.
static char native_code, go_code;

struct remote_stacks {
	int32_t pid;
	const struct trace_observer *observer;
	Dwfl *session;
	bool is_current, is_attached;
	bool is_lost; ///< The walk has left all known code.
	bool is_beyond_tables; ///< The walk must go on from `frame_pointer`.
	uint64_t frame_pointer;
	ARRAY(uint64_t) words;
};

/// Unwind tables are in the binary itself. Searching further would cost time, or ask a server.
static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr start,
			      const char *path, const char *link, GElf_Word crc, char **found)
{
	(void)module, (void)data, (void)name, (void)start, (void)path, (void)link, (void)crc, (void)found;
	return -1;
}

struct remote_stacks *remote_stacks_new(int32_t pid, const struct trace_observer *observer)
{
	struct remote_stacks *stacks = NEW(struct remote_stacks);
	*stacks = (struct remote_stacks){ pid, observer };
	return stacks;
}

void remote_stacks_free(struct remote_stacks *stacks)
{
	if (!stacks)
		return;
	dwfl_end(stacks->session);
	array_free(&stacks->words);
	free(stacks);
}

void remote_stacks_invalidate(struct remote_stacks *stacks)
{
	stacks->is_current = false;
}

static bool refresh(struct remote_stacks *stacks, int32_t tid)
{
	static const Dwfl_Callbacks callbacks = { dwfl_linux_proc_find_elf, find_no_debug_file };
	if (stacks->is_current)
		return stacks->is_attached;
	if (!stacks->session && !(stacks->session = dwfl_begin(&callbacks)))
		return false;
	dwfl_report_begin(stacks->session);
	traced_files_report(stacks->session, proc_living_thread(stacks->pid));
	dwfl_report_end(stacks->session, NULL, NULL);
	stacks->is_attached = stacks->is_attached || dwfl_linux_proc_attach(stacks->session, tid, true) == 0;
	stacks->is_current = true;
	return stacks->is_attached;
}

static bool is_go(Elf *elf)
{
	size_t names;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL;
	     elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));) {
		const char *name =
			gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
		if (name && strcmp(name, ".go.buildinfo") == 0)
			return true;
	}
	return false;
}

/// Returns whether it is a Go program.
static bool announce(const struct remote_stacks *stacks, Dwfl_Module *module)
{
	void **announced;
	Dwarf_Addr start, end, bias;
	const char *name = dwfl_module_info(module, &announced, &start, &end, NULL, NULL, NULL, NULL);
	Elf *elf = *announced ? NULL : dwfl_module_getelf(module, &bias);
	if (!elf)
		return *announced == &go_code;
	*announced = is_go(elf) ? &go_code : &native_code;

	const char *path = traced_file_path(name);
	size_t bytes = sizeof(struct module_record) + strlen(path) + 1;
	SCOPED(memory) struct module_record *record = memory_new(bytes, 1);
	*record = (struct module_record){ .start = start, .end = end, .bias = bias };
	const unsigned char *id;
	GElf_Addr id_address;
	struct stat file;
	int id_bytes = dwfl_module_build_id(module, &id, &id_address);
	if (id_bytes > 0 && (size_t)id_bytes <= sizeof record->build_id) {
		memcpy(record->build_id, id, record->build_id_bytes = (uint8_t)id_bytes);
	} else if (stat(name, &file) == 0) {
		record->file_bytes = (uint64_t)file.st_size;
		record->modified_ns =
			(uint64_t)file.st_mtim.tv_sec * 1000000000 + (uint64_t)file.st_mtim.tv_nsec;
	}
	memcpy(record->path, path, strlen(path) + 1);
	stacks->observer->report(
		stacks->observer->context,
		&(struct trace_event){ TRACE_MODULE, stacks->pid, .data = record, .data_bytes = bytes });
	return *announced == &go_code;
}

static int add_frame(Dwfl_Frame *frame, void *context)
{
	struct remote_stacks *stacks = context;
	Dwarf_Addr pc;
	bool is_interrupted;
	if (!dwfl_frame_pc(frame, &pc, &is_interrupted) || pc <= FRAME_WORD_TRUNCATED)
		return DWARF_CB_ABORT;
	// libdw cannot look up a signed return address.
	bool is_signed = pc != address_without_signature(pc);
	// The innermost address follows the system call's instruction, as a return address follows a call.
	uint64_t word = address_without_signature(pc) + (is_interrupted && stacks->words.count);
	Dwfl_Module *module = dwfl_addrmodule(stacks->session, word - 1);
	if (!module && stacks->is_lost) // One frame may be generated code; after two it is guesswork.
		return DWARF_CB_ABORT;
	stacks->is_lost = !module;
	array_add(&stacks->words, word);
	bool needs_frame_pointer = module && (announce(stacks, module) || is_signed);
#if _ELFUTILS_PREREQ(0, 188)
	stacks->is_beyond_tables = needs_frame_pointer &&
				   dwfl_frame_reg(frame, FRAME_POINTER_REGISTER, &stacks->frame_pointer) == 0;
#else // libdw gives no registers, so the stack is marked as truncated here.
	if (needs_frame_pointer)
		return DWARF_CB_ABORT;
#endif
	return stacks->words.count < MAX_DEPTH && !stacks->is_beyond_tables ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/// Go's unwind tables stop where its runtime switches stacks, and stripping removes them. Its frame pointers
/// lead on to the goroutine. True if they reach the root.
static bool follow_frame_pointers(struct remote_stacks *stacks, int32_t tid)
{
	while (stacks->frame_pointer && stacks->words.count < MAX_DEPTH) {
		struct {
			uint64_t frame_pointer, pc;
		} saved;
		if (process_vm_readv(tid, &(struct iovec){ &saved, sizeof saved }, 1,
				     &(struct iovec){ (void *)stacks->frame_pointer, sizeof saved }, 1,
				     0) != sizeof saved)
			return false;
		saved.pc = address_without_signature(saved.pc);
		Dwfl_Module *module = dwfl_addrmodule(stacks->session, saved.pc - 1);
		if (!module)
			return false;
		announce(stacks, module);
		array_add(&stacks->words, saved.pc);
		stacks->frame_pointer = saved.frame_pointer;
	}
	return !stacks->frame_pointer;
}

/// The code at a file's entry point is a root, though the loader's has no tables to say so.
static bool ends_at_entry(const struct remote_stacks *stacks)
{
	uint64_t word = stacks->words.count ? stacks->words.items[stacks->words.count - 1] : 0;
	Dwfl_Module *module = word ? dwfl_addrmodule(stacks->session, word - 1) : NULL;
	Dwarf_Addr bias = 0;
	GElf_Ehdr header;
	return module && gelf_getehdr(dwfl_module_getelf(module, &bias), &header) &&
	       word - bias - header.e_entry <= ENTRY_CODE_BYTES;
}

const uint64_t *remote_stacks_walk(struct remote_stacks *stacks, int32_t tid, size_t *depth)
{
	stacks->words.count = 0;
	stacks->is_lost = stacks->is_beyond_tables = false;
	bool is_whole =
		refresh(stacks, tid) && dwfl_getthread_frames(stacks->session, tid, add_frame, stacks) == 0;
	stacks->words.count -= stacks->is_lost;
	is_whole =
		stacks->is_beyond_tables ? follow_frame_pointers(stacks, tid) : is_whole && !stacks->is_lost;
	if (!is_whole && !ends_at_entry(stacks))
		array_add(&stacks->words, FRAME_WORD_TRUNCATED);

	uint64_t *words = stacks->words.items;
	*depth = stacks->words.count;
	for (size_t i = 0; i < *depth / 2; i++) {
		uint64_t inner = words[i];
		words[i] = words[*depth - 1 - i];
		words[*depth - 1 - i] = inner;
	}
	return words;
}
