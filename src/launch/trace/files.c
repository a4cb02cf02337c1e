/// Tells libdwfl which files a traced process has mapped as code.
#include "launch/trace/files.h"

#include "base/memory.h"
#include "base/proc.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define ROOT_LINK "/root/"

const char *traced_file_path(const char *module_name)
{
	const char *link =
		strncmp(module_name, "/proc/", strlen("/proc/")) ? NULL : strstr(module_name, ROOT_LINK);
	return link ? link + strlen(ROOT_LINK) - 1 : module_name;
}

static char *reachable_path(int32_t pid, const struct proc_area *area)
{
	struct stat file;
	if (stat(area->name, &file) == 0 && file.st_ino == area->inode)
		return string_copy(area->name);
	SCOPED(memory) char *within = string_format("/proc/%d" ROOT_LINK "%s", pid, area->name + 1);
	return stat(within, &file) == 0 ? TAKE(within) : string_copy(area->name);
}

/// Where the program headers put the file's start, given one area of its code. 0 if they cannot be read.
static uint64_t start_by_headers(const char *path, const struct proc_area *code)
{
	struct stat file;
	SCOPED(fd)
	int fd = stat(path, &file) == 0 && S_ISREG(file.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	uint64_t start = 0, lowest = UINT64_MAX, page_mask = -(uint64_t)getpagesize();
	GElf_Phdr segment;
	for (int i = 0; !start && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		lowest = LESSER(lowest, segment.p_vaddr & page_mask);
		if (segment.p_flags & PF_X && code->offset >= (segment.p_offset & page_mask) &&
		    code->offset < segment.p_offset + segment.p_filesz)
			start = code->start - (segment.p_vaddr - segment.p_offset + code->offset) + lowest;
	}
	elf_end(elf);
	return start;
}

/// The areas from `first` to `last` are of one file, or of none.
static void report_file(Dwfl *session, int32_t pid, const struct proc_area *first,
			const struct proc_area *last)
{
	size_t start_count = 0, code_count = 0;
	for (const struct proc_area *area = first; area <= last; area++) {
		start_count += area->inode && !area->offset;
		code_count += area->inode && area->executable;
	}
	if (!code_count)
		return;
	SCOPED(memory) char *path = reachable_path(pid, first);
	uint64_t start = 0, end = 0;
	for (const struct proc_area *area = first; start_count > 1 && area <= last; area++) {
		uint64_t found = area->inode && area->executable ? start_by_headers(path, area) : 0;
		if (!found)
			continue;
		if (start && found != start)
			dwfl_report_module(session, path, start, end);
		start = found;
		end = area->end;
	}
	dwfl_report_module(session, path, start ? start : first->start, start ? end : last->end);
}

void traced_files_report(Dwfl *session, int32_t pid)
{
	SCOPED(proc_areas) struct proc_areas areas = { 0 };
	proc_read_areas(pid, &areas);
	const struct proc_area *first = NULL, *last = NULL;
	ARRAY_EACH(area, &areas) {
		if (strcmp(area->name, "[vdso]") == 0) {
			SCOPED(memory)
			char *name = string_format("[vdso: %d]", pid); // libdwfl reads it from there.
			dwfl_report_module(session, name, area->start, area->end);
		}
		if (!area->inode || *area->name != '/')
			continue;
		if (first && (area->inode != first->inode || strcmp(area->name, first->name) != 0))
			report_file(session, pid, TAKE(first), last);
		first = first ? first : area;
		last = area;
	}
	if (first)
		report_file(session, pid, first, last);
}
