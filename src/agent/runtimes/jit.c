/// Finds the debugger objects and perf maps that describe code generated at run time.
#include "agent/runtimes/jit.h"

#include "agent/core/writer.h"
#include "agent/runtimes/runtimes.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>

enum {
	MAX_LISTS = 4,
	MAX_EXTENTS = 1 << 20,
	MAX_SECTIONS = 4096,
	CHUNK_BYTES = RECORD_MAX_BODY_BYTES - sizeof(struct jit_code_record),
};

/// These two are as GDB's manual defines them. New entries go first.
struct debugger_entry {
	uintptr_t next, previous;
	uintptr_t file;
	uint64_t file_bytes;
};

struct debugger_list {
	uint32_t version, action;
	uintptr_t changed, first;
};

static struct {
	const struct link_map *_Atomic object;
	const struct debugger_list *_Atomic list;
	uintptr_t newest_seen;
} lists[MAX_LISTS];

/// The code that one entry describes.
struct extent {
	uintptr_t start, end;
	uintptr_t file;
	uint32_t file_bytes;
	bool is_sent;
};

static struct lock lock;
static struct extent *extents;
static size_t extent_count;
static time_t started_s;
static atomic_bool reported_map;
/// Some stack has held code that no list describes.
static atomic_bool wants_map;

void jit_start(void)
{
	struct timespec now = { 0 };
	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	started_s = now.tv_sec;
}

void jit_notice(struct link_map *object)
{
	const struct debugger_list *list = definition_address(object_find(object, "__jit_debug_descriptor"));
	for (size_t i = 0; list && i < MAX_LISTS; i++) {
		const struct link_map *holder = NULL;
		if (atomic_compare_exchange_strong(&lists[i].object, &holder, object) || holder == object) {
			lists[i].list = list;
			return;
		}
	}
}

void jit_unloaded(const struct link_map *object)
{
	for (size_t i = 0; i < MAX_LISTS; i++) {
		if (lists[i].object == object) {
			lists[i].list = NULL;
			lists[i].object = NULL;
		}
	}
}

void jit_after_fork(void)
{
	lock = (struct lock){ 0 };
	reported_map = false;
	wants_map = false;
	for (size_t i = 0; i < extent_count; i++)
		extents[i].is_sent = false;
}

/// The runtime may free an entry at any time, so the kernel does the reading.
static bool copy_safely(void *to, uintptr_t from, size_t bytes)
{
	struct iovec local = { to, bytes }, remote = { (void *)from, bytes };
	return SYSTEM(process_vm_readv, agent.own_pid, &local, 1, &remote, 1, 0) == (long)bytes;
}

static void add_extents(const struct debugger_entry *entry)
{
	Elf64_Ehdr header;
	if (entry->file_bytes > JIT_MAX_FILE_BYTES || !copy_safely(&header, entry->file, sizeof header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_shnum > MAX_SECTIONS)
		return;
	Elf64_Shdr sections[8];
	for (size_t first = 0; first < header.e_shnum; first += LENGTH(sections)) {
		size_t count =
			header.e_shnum - first < LENGTH(sections) ? header.e_shnum - first : LENGTH(sections);
		if (!copy_safely(sections, entry->file + header.e_shoff + first * sizeof *sections,
				 count * sizeof *sections))
			return;
		for (const Elf64_Shdr *section = sections; section < sections + count; section++)
			if (section->sh_flags & SHF_EXECINSTR && section->sh_size &&
			    extent_count < MAX_EXTENTS)
				extents[extent_count++] =
					(struct extent){ section->sh_addr,
							 section->sh_addr + section->sh_size, entry->file,
							 (uint32_t)entry->file_bytes };
	}
}

static void read_new_entries(void)
{
	for (size_t i = 0; i < MAX_LISTS; i++) {
		struct debugger_list list;
		if (!lists[i].list || !copy_safely(&list, (uintptr_t)lists[i].list, sizeof list) ||
		    !list.first || (!extents && !(extents = nolibc_map(MAX_EXTENTS * sizeof *extents))))
			continue;
		struct debugger_entry entry = { list.first };
		for (int left = MAX_EXTENTS; left && entry.next && entry.next != lists[i].newest_seen &&
					     copy_safely(&entry, entry.next, sizeof entry);
		     left--)
			add_extents(&entry);
		lists[i].newest_seen = list.first;
	}
}

static void send_file(struct thread *self, struct extent extent)
{
	for (size_t i = 0; i < extent_count; i++)
		extents[i].is_sent |= extents[i].file == extent.file;
	for (uint32_t offset = 0; offset < extent.file_bytes; offset += CHUNK_BYTES) {
		size_t bytes =
			extent.file_bytes - offset < CHUNK_BYTES ? extent.file_bytes - offset : CHUNK_BYTES;
		struct jit_code_record *record = writer_begin(self, sizeof *record + bytes);
		*record = (struct jit_code_record){ extent.file_bytes, offset };
		if (!copy_safely(record->part, extent.file + offset, bytes))
			return;
		writer_end(self, RECORD_JIT_CODE, sizeof *record + bytes);
	}
}

static bool send_listed(struct thread *self, uintptr_t address)
{
	read_new_entries();
	for (size_t i = extent_count; i--;) {
		if (address < extents[i].start || address >= extents[i].end)
			continue;
		if (!extents[i].is_sent)
			send_file(self, extents[i]);
		return true;
	}
	return false;
}

static void look_for_map(struct thread *self)
{
	wants_map = true;
	char path[32];
	stpcpy(text_put_number(stpcpy(path, PERF_MAP_PREFIX), (uint32_t)agent.own_pid, 10), PERF_MAP_SUFFIX);
	// An older file is from an earlier process with this id.
	struct stat file = { 0 };
	reported_map = SYSTEM(newfstatat, AT_FDCWD, path, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
		       S_ISREG(file.st_mode) && file.st_uid == (uid_t)SYSTEM(geteuid) &&
		       file.st_mtim.tv_sec >= started_s;
	if (reported_map)
		writer_put(self, RECORD_PERF_MAP, &(struct perf_map_record){ agent.own_pid },
			   sizeof(struct perf_map_record));
}

void jit_describe(uintptr_t address)
{
	if (!runtime_is_wanted(RUNTIME_JIT | RUNTIME_JULIA))
		return;
	lock_acquire(&lock);
	if (!send_listed(thread_current, address) && !reported_map && runtime_is_wanted(RUNTIME_JIT))
		look_for_map(thread_current);
	lock_release(&lock);
}

void jit_before_exit(struct thread *self)
{
	// No lock is needed: at worst the map is reported twice.
	if (wants_map && !reported_map)
		look_for_map(self);
}
