/// Parses the notes of a core file. The layouts are spelt out, so that a core of another processor reads too.
#include "inspect/core/core_notes.h"

#include <elf.h>
#include <string.h>

enum {
	// Offsets in `struct elf_prstatus`.
	STATUS_SIGNAL = 12,
	STATUS_TID = 32,
	STATUS_REGISTERS = 112,
	// Offsets in `struct elf_prpsinfo`.
	INFO_PID = 24,
	INFO_PARENT_PID = 28,
	INFO_NAME = 40,
	INFO_COMMAND = 56,
	INFO_BYTES = 136,

	X86_GENERAL_COUNT = 15,
	X86_PC = 16,
	X86_SP = 19,
	X86_FS_BASE = 21,
	X86_RED_ZONE_BYTES = 128,
	ARM_GENERAL_COUNT = 31,
	ARM_SP = 31,
	ARM_PC = 32,
};

struct note {
	uint32_t type;
	const uint8_t *bytes;
	size_t size;
};

void drop_core_notes(struct core_notes *notes)
{
	array_free(&notes->files);
	string_pool_free(&notes->names);
}

/// 0 beyond the note's end.
static uint64_t number_at(struct note note, size_t offset, size_t size)
{
	uint64_t number = 0;
	if (offset <= note.size && size <= note.size - offset)
		memcpy(&number, note.bytes + offset, size);
	return number;
}

static uint64_t word_at(struct note note, size_t index)
{
	return number_at(note, index * sizeof(uint64_t), sizeof(uint64_t));
}

static void read_thread(struct note note, unsigned machine, struct core_file *core)
{
	const size_t first = STATUS_REGISTERS / sizeof(uint64_t);
	const bool is_x86 = machine == EM_X86_64;
	if (note.size < (first + (is_x86 ? X86_FS_BASE : ARM_PC) + 1) * sizeof(uint64_t))
		return;
	if (!core->threads.count)
		core->signal = (int32_t)number_at(note, STATUS_SIGNAL, sizeof(int16_t));
	struct core_thread *thread = array_extend(&core->threads, 1);
	thread->tid = (int32_t)number_at(note, STATUS_TID, sizeof thread->tid);
	struct thread_registers *registers = &thread->registers;
	registers->pc = word_at(note, first + (is_x86 ? X86_PC : ARM_PC));
	registers->stack_bottom =
		is_x86 ? word_at(note, first + X86_SP) - X86_RED_ZONE_BYTES : word_at(note, first + ARM_SP);
	registers->thread_pointer = is_x86 ? word_at(note, first + X86_FS_BASE) : 0;
	for (size_t i = 0; i < (is_x86 ? X86_GENERAL_COUNT : ARM_GENERAL_COUNT); i++)
		registers->words[i] = word_at(note, first + i);
}

static void read_process(struct note note, struct core_file *core)
{
	if (note.size < INFO_BYTES)
		return;
	core->pid = (int32_t)number_at(note, INFO_PID, sizeof core->pid);
	core->parent_pid = (int32_t)number_at(note, INFO_PARENT_PID, sizeof core->parent_pid);
	memcpy(core->name, note.bytes + INFO_NAME, sizeof core->name - 1);
	memcpy(core->command, note.bytes + INFO_COMMAND, sizeof core->command - 1);
	for (size_t length = strlen(core->command); length && core->command[length - 1] == ' ';)
		core->command[--length] = '\0';
}

static void read_auxiliary_vector(struct note note, struct core_file *core, struct core_notes *out)
{
	for (size_t i = 0; word_at(note, i) != AT_NULL; i += 2) {
		uint64_t type = word_at(note, i), value = word_at(note, i + 1);
		core->entry = type == AT_ENTRY ? value : core->entry;
		out->stack = type == AT_RANDOM ? value : out->stack;
		out->vdso = type == AT_SYSINFO_EHDR ? value : out->vdso;
	}
}

/// A count and the unit of the offsets, then three words for each mapping, then their names.
static void read_files(struct note note, struct core_notes *out)
{
	uint64_t count = word_at(note, 0), unit_bytes = word_at(note, 1);
	if (count > note.size / (3 * sizeof(uint64_t)))
		return;
	size_t at = (2 + 3 * count) * sizeof(uint64_t);
	for (size_t i = 0; i < count && at < note.size; i++) {
		const char *name = (const char *)note.bytes + at;
		size_t length = strnlen(name, note.size - at);
		array_add(&out->files, { word_at(note, 2 + 3 * i), word_at(note, 3 + 3 * i),
					 word_at(note, 4 + 3 * i) * unit_bytes,
					 string_pool_intern_n(&out->names, name, length) });
		at += length + 1;
	}
}

void core_notes_read(const uint8_t *bytes, size_t size, unsigned machine, struct core_file *core,
		     struct core_notes *out)
{
	Elf64_Nhdr header;
	for (size_t at = 0; at + sizeof header <= size;) {
		memcpy(&header, bytes + at, sizeof header);
		const uint8_t *owner = bytes + at + sizeof header;
		at += sizeof header + (((size_t)header.n_namesz + 3) & -4);
		if (at > size || header.n_descsz > size - at)
			return;
		struct note note = { header.n_type, bytes + at, header.n_descsz };
		at += (note.size + 3) & -4;
		if (note.type == NT_ARM_TLS && machine == EM_AARCH64 && core->threads.count)
			core->threads.items[core->threads.count - 1].registers.thread_pointer =
				word_at(note, 0);
		if (header.n_namesz != sizeof "CORE" || memcmp(owner, "CORE", sizeof "CORE") != 0)
			continue;
		if (note.type == NT_PRSTATUS)
			read_thread(note, machine, core);
		else if (note.type == NT_PRPSINFO)
			read_process(note, core);
		else if (note.type == NT_AUXV)
			read_auxiliary_vector(note, core, out);
		else if (note.type == NT_FILE)
			read_files(note, out);
	}
}
