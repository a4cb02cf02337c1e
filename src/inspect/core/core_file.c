/// Opens a core file, lists the areas of its process, and reads their memory.
#include "inspect/core/core_file.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "inspect/core/core_notes.h"
#include "measure/loaded_files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define MAX_NOTES_BYTES (512 * MIB)
#define MAX_ADDRESS (UINT64_C(1) << 56)

enum {
	PAGE_BYTES = 4096, ///< Or a multiple.
};

struct program_headers {
	Elf64_Phdr *items;
	size_t count, capacity;
};

void core_file_free(struct core_file *core)
{
	if (!core)
		return;
	drop_proc_areas(&core->areas);
	array_free(&core->threads);
	array_free(&core->segments);
	ARRAY_EACH(fd, &core->files)
		if (*fd > 0)
			close(*fd);
	array_free(&core->files);
	close(core->fd);
	free(core);
}

static bool read_at(int fd, uint64_t offset, void *out, size_t size)
{
	return pread(fd, out, size, (off_t)offset) == (ssize_t)size;
}

static struct error *read_headers(const struct core_file *core, unsigned *machine,
				  struct program_headers *out)
{
	Elf64_Ehdr header;
	if (!read_at(core->fd, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return error_new("it is not a core file");
	if (header.e_type != ET_CORE)
		return error_new("it is a program or a library, not a core file");
	if (header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
		return error_new(
			"it is of a 32-bit program, or of another processor than x86-64 and aarch64");
	uint64_t count = header.e_phnum;
	Elf64_Shdr section;
	// The real count is then near the file's end. Without it, the headers reach up to the first contents.
	Elf64_Phdr first;
	if (count == PN_XNUM && read_at(core->fd, header.e_shoff, &section, sizeof section))
		count = section.sh_info;
	else if (count == PN_XNUM && read_at(core->fd, header.e_phoff, &first, sizeof first))
		count = LESSER((first.p_offset - header.e_phoff) / sizeof first, count);
	if (!count || header.e_phentsize != sizeof *out->items ||
	    count > core->file_bytes / sizeof *out->items ||
	    !read_at(core->fd, header.e_phoff, array_extend(out, count), count * sizeof *out->items))
		return error_new("it is cut off or damaged within its list of segments");
	*machine = header.e_machine;
	return NULL;
}

static void read_notes(struct core_file *core, const struct program_headers *headers, unsigned machine,
		       struct core_notes *out)
{
	uint64_t room_bytes = LESSER(core->file_bytes, MAX_NOTES_BYTES);
	ARRAY_EACH(header, headers) {
		if (header->p_type != PT_NOTE || header->p_offset >= core->file_bytes)
			continue;
		size_t size =
			LESSER(LESSER(header->p_filesz, core->file_bytes - header->p_offset), room_bytes);
		room_bytes -= size;
		SCOPED(memory) uint8_t *bytes = memory_new(size, 1);
		if (read_at(core->fd, header->p_offset, bytes, size))
			core_notes_read(bytes, size, machine, core, out);
	}
}

static int compare_headers(const void *a, const void *b)
{
	return COMPARE(((const Elf64_Phdr *)a)->p_vaddr, ((const Elf64_Phdr *)b)->p_vaddr);
}

static int compare_files(const void *a, const void *b)
{
	return COMPARE(((const struct mapped_file *)a)->start, ((const struct mapped_file *)b)->start);
}

/// Whether the range is made of whole pages, and lies above the areas so far.
static bool fits(const struct core_file *core, uint64_t start, uint64_t end)
{
	return start < end && end < MAX_ADDRESS && (start | end) % PAGE_BYTES == 0 &&
	       (!core->areas.count || core->areas.items[core->areas.count - 1].end <= start);
}

static struct proc_area area_of_file(const struct mapped_file *file)
{
	return (struct proc_area){ file->start, file->end, file->offset, .inode = file->name,
				   .readable = true };
}

/// `file` may be NULL.
static void add_segment(struct core_file *core, const Elf64_Phdr *header, const struct mapped_file *file)
{
	struct proc_area area = file ? area_of_file(file) : (struct proc_area){ 0 };
	area.start = header->p_vaddr;
	area.end = header->p_vaddr + header->p_memsz;
	if (!fits(core, area.start, area.end) || header->p_offset >= MAX_ADDRESS)
		return;
	area.readable = header->p_flags & PF_R;
	area.writable = header->p_flags & PF_W;
	area.executable = header->p_flags & PF_X;
	array_add(&core->areas, area);
	uint64_t bytes = LESSER(header->p_filesz, header->p_memsz);
	if (bytes)
		array_add(&core->segments, { area.start, area.start + bytes, header->p_offset });
	core->areas.items[core->areas.count - 1].resident_bytes = bytes;
	core->omitted_bytes += !file && area.writable ? header->p_memsz - bytes : 0;
}

/// gcore writes no segment for the part of a file that was never changed.
static void list_areas(struct core_file *core, struct program_headers *headers, struct core_notes *notes)
{
	array_sort(headers, compare_headers);
	array_sort(&notes->files, compare_files);
	size_t next = 0;
	for (size_t i = 0; i <= headers->count; i++) {
		const Elf64_Phdr *header = i < headers->count ? &headers->items[i] : NULL;
		if (header && header->p_type != PT_LOAD)
			continue;
		const struct mapped_file *file = NULL;
		for (; next < notes->files.count &&
		       (!header || notes->files.items[next].start <= header->p_vaddr);
		     next++) {
			const struct mapped_file *passed = &notes->files.items[next];
			if (header && passed->start == header->p_vaddr)
				file = passed;
			else if (fits(core, passed->start, passed->end) &&
				 (!header || passed->end <= header->p_vaddr))
				array_add(&core->areas, area_of_file(passed));
		}
		if (header)
			add_segment(core, header, file);
	}
}

static bool holds(const struct proc_area *area, uint64_t address)
{
	return address && address >= area->start && address < area->end;
}

static void name_areas(struct core_file *core, const struct core_notes *notes)
{
	struct buffer text = { 0 };
	SCOPED(memory) size_t *offsets = NEW_ARRAY(size_t, core->areas.count);
	for (size_t i = 0; i < core->areas.count; i++) {
		const struct proc_area *area = &core->areas.items[i];
		const char *name = area->inode ? string_pool_text(&notes->names, (uint32_t)area->inode)
				   : holds(area, notes->stack) ? "[stack]"
				   : holds(area, notes->vdso)  ? "[vdso]"
							       : "";
		offsets[i] = text.count;
		buffer_add(&text, name, strlen(name) + 1);
	}
	core->areas.text = (char *)text.items;
	for (size_t i = 0; i < core->areas.count; i++) {
		struct proc_area *area = &core->areas.items[i];
		area->name = core->areas.text + offsets[i];
		area->shared = starts_with(area->name, "/dev/zero") || starts_with(area->name, "/dev/shm/") ||
			       starts_with(area->name, "/SYSV") || starts_with(area->name, "/memfd:");
	}
}

static int compare_with_segment(const void *key, const void *item)
{
	const uint64_t *address = key;
	const struct core_segment *segment = item;
	return *address < segment->start ? -1 : *address >= segment->end;
}

static const struct core_segment *segment_at(const struct core_file *core, uint64_t address)
{
	return bsearch(&address, core->segments.items, core->segments.count, sizeof *core->segments.items,
		       compare_with_segment);
}

/// Reads up to the end of one segment or area, and returns how much that was.
static size_t read_piece(const struct core_file *core, uint64_t address, uint8_t *out, size_t size)
{
	const struct core_segment *segment = segment_at(core, address);
	if (segment) {
		ssize_t got = pread(core->fd, out, LESSER(size, segment->end - address),
				    (off_t)(segment->offset + (address - segment->start)));
		return got > 0 ? (size_t)got : 0;
	}
	const struct proc_area *area = loaded_area_at(&core->areas, address);
	int fd = area && area->inode < core->files.count ? core->files.items[area->inode] : 0;
	if (fd <= 0)
		return 0;
	// A file's last page is mapped whole.
	size = LESSER(size, area->end - address);
	ssize_t got = pread(fd, out, size, (off_t)(area->offset + (address - area->start)));
	if (got < 0 || size - (size_t)got >= PAGE_BYTES)
		return 0;
	memset(out + got, 0, size - (size_t)got);
	return size;
}

static ssize_t read_memory(struct memory_source *source, uint64_t address, void *out, size_t size)
{
	size_t done = 0;
	for (size_t piece = 1; piece && done < size; done += piece)
		piece = read_piece((struct core_file *)source, address + done, (uint8_t *)out + done,
				   size - done);
	return done ? (ssize_t)done : -1;
}

/// The kernel leaves a hole in the file for each page that was never touched.
static void visit_written_pages(struct memory_source *source, const struct proc_area *area,
				written_pages_visitor *visit, void *context)
{
	const struct core_file *core = (struct core_file *)source;
	const struct core_segment *segment = segment_at(core, area->start);
	if (!segment || segment->offset >= core->file_bytes)
		return;
	const uint64_t shift = segment->start - segment->offset, page_mask = PAGE_BYTES - 1;
	const uint64_t end = LESSER(segment->end, core->file_bytes + shift) & ~page_mask;
	for (uint64_t at = area->start; at < end;) {
		off_t data = lseek(core->fd, (off_t)(at - shift), SEEK_DATA);
		if (data < 0 && errno == ENXIO)
			return;
		off_t hole = data < 0 ? -1 : lseek(core->fd, data, SEEK_HOLE);
		uint64_t start = data < 0 ? at : ((uint64_t)data + shift) & ~page_mask;
		at = hole < 0 ? end : LESSER(((uint64_t)hole + shift + page_mask) & ~page_mask, end);
		if (start < at && !visit(context, start, at))
			return;
	}
}

struct error *core_file_new(int fd, struct core_file **out)
{
	SCOPED(core_file) struct core_file *core = NEW(struct core_file);
	core->source = (struct memory_source){ read_memory, visit_written_pages };
	core->fd = fd;
	struct stat status;
	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return error_new("it is not a core file");
	core->whole_bytes = core->file_bytes = (uint64_t)status.st_size;
	SCOPED(array) struct program_headers headers = { 0 };
	unsigned machine = 0;
	TRY(read_headers(core, &machine, &headers));
	ARRAY_EACH(header, &headers)
		if (header->p_filesz && header->p_filesz < MAX_ADDRESS && header->p_offset < MAX_ADDRESS)
			core->whole_bytes = GREATER(core->whole_bytes, header->p_offset + header->p_filesz);

	core->is_aarch64 = machine == EM_AARCH64;
	SCOPED(core_notes) struct core_notes notes = { 0 };
	read_notes(core, &headers, machine, &notes);
	list_areas(core, &headers, &notes);
	if (!core->segments.count)
		return error_new("it holds no memory");
	name_areas(core, &notes);
	*out = TAKE(core);
	return NULL;
}

void core_file_use_file(struct core_file *core, uint64_t inode, int fd)
{
	if (inode >= core->files.count)
		array_extend(&core->files, inode + 1 - core->files.count);
	if (inode && core->files.items[inode] <= 0)
		core->files.items[inode] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}
