/// Reads facts from a process's loaded files, such as which allocator they hold.
#include "measure/loaded_files.h"

#include "base/allocator_markers.h"
#include "base/macros.h"
#include "base/map.h"
#include "profile/allocators.h"

#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/// An allocator's library has a name that starts so. Inside another file, it is known by a message.
static const struct {
	const char *name, *file, *message;
} allocators[] = {
	{ ALLOCATOR_GLIBC, "libc.so.6" },
	{ ALLOCATOR_GLIBC, "libc-2." },
	{ ALLOCATOR_JEMALLOC, "libjemalloc", JEMALLOC_MARKER },
	{ ALLOCATOR_MIMALLOC, "libmimalloc", MIMALLOC_MARKER "error: " },
	{ ALLOCATOR_TCMALLOC, "libtcmalloc", TCMALLOC_MARKER "RELEASE_RATE" },
	{ ALLOCATOR_SANITIZER, "libasan.", "Sanitizer CHECK failed: " },
	{ ALLOCATOR_SANITIZER, "libtsan.", "%s: CHECK failed: " },
};

static int compare_with_area(const void *key, const void *item)
{
	const uint64_t *address = key;
	const struct proc_area *area = item;
	return *address < area->start ? -1 : *address >= area->end;
}

const struct proc_area *loaded_area_at(const struct proc_areas *areas, uint64_t address)
{
	return areas->count ? bsearch(&address, areas->items, areas->count, sizeof *areas->items,
				      compare_with_area)
			    : NULL;
}

int loaded_file_open(const struct proc_area *area)
{
	struct stat file;
	if (stat(area->name, &file) != 0 || !S_ISREG(file.st_mode) || file.st_ino != area->inode)
		return -1;
	return open(area->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

uint64_t loaded_file_bss_end(const struct proc_area *area)
{
	SCOPED(fd) int fd = loaded_file_open(area);
	Elf64_Ehdr header;
	Elf64_Phdr segments[32];
	if (pread(fd, &header, sizeof header, 0) != sizeof header ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof *segments)
		return 0;
	ssize_t bytes = pread(fd, segments, LESSER(header.e_phnum, LENGTH(segments)) * sizeof *segments,
			      (off_t)header.e_phoff);
	const uint64_t page_mask = (uint64_t)getpagesize() - 1, shift = area->start - area->offset;
	uint64_t end = 0;
	for (ssize_t i = 0; i < bytes / (ssize_t)sizeof *segments; i++) {
		const Elf64_Phdr *segment = &segments[i];
		uint64_t start = segment->p_offset + shift;
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
		    ((start + segment->p_filesz + page_mask) & ~page_mask) == area->end)
			end = (start + segment->p_memsz + page_mask) & ~page_mask;
	}
	return end;
}

/// The row of the one allocator whose message is in the file, or else the table's length.
static uint32_t search_file(const struct proc_area *area)
{
	SCOPED(fd) int fd = loaded_file_open(area);
	struct stat file;
	void *text = fstat(fd, &file) == 0 ? mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
					   : MAP_FAILED;
	uint32_t found = LENGTH(allocators);
	if (text == MAP_FAILED)
		return found;
	bool is_ambiguous = false;
	for (uint32_t i = 0; i < LENGTH(allocators); i++) {
		const char *message = allocators[i].message;
		if (!message || !memmem(text, (size_t)file.st_size, message, strlen(message)))
			continue;
		is_ambiguous |=
			found < LENGTH(allocators) && strcmp(allocators[found].name, allocators[i].name) != 0;
		found = i;
	}
	munmap(text, (size_t)file.st_size);
	return is_ambiguous ? LENGTH(allocators) : found;
}

const char *loaded_file_allocator(const struct proc_area *area)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static struct map searched; // From a file's identity, to one more than what search_file() gave.
	const char *file = basename(area->name);
	for (size_t i = 0; i < LENGTH(allocators); i++)
		if (strncmp(file, allocators[i].file, strlen(allocators[i].file)) == 0)
			return allocators[i].name;
	uint64_t identity = hash_mix(area->device) ^ area->inode;
	pthread_mutex_lock(&mutex);
	if (!map_get(&searched, identity))
		map_put(&searched, identity, search_file(area) + 1);
	uint32_t row = map_get(&searched, identity) - 1;
	pthread_mutex_unlock(&mutex);
	return row < LENGTH(allocators) ? allocators[row].name : file;
}
