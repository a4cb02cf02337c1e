/// Maps an ELF file for reading.
#include "symbols/elf_file.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <lzma.h>
#include <string.h>
#include <sys/mman.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

#define MAX_INFLATED_BYTES (2 * GIB)
#define MAX_EMBEDDED_BYTES (256 * MIB)

/// Pages that hold a section's contents, or a whole embedded file.
struct inflated {
	struct inflated *next;
	void *pages;
	size_t size;
};

char *build_id_format(struct bytes id)
{
	char *text = NEW_ARRAY(char, 2 * id.size + 1);
	for (size_t i = 0; i < id.size; i++)
		snprintf(text + 2 * i, 3, "%02x", id.start[i]);
	return text;
}

static struct elf_file *elf_file_new(const char *path, int fd)
{
	elf_version(EV_CURRENT);
	struct elf_file *file = NEW(struct elf_file);
	file->path = string_copy(path);
	file->fd = fd;
	return file;
}

static struct error *read_header(struct elf_file *file)
{
	GElf_Ehdr header;
	if (!file->elf || !gelf_getehdr(file->elf, &header))
		return error_new("not an ELF file");
	if (header.e_ident[EI_DATA] != ELFDATA2LSB)
		return error_new("not a little-endian ELF file");
	const void *id = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
	file->build_id = build_id_format((struct bytes){ id, size > 0 ? (size_t)size : 0 });
	return NULL;
}

/// Owns `fd`, which may be the -1 of a call that has just failed.
static struct error *adopt_fd(int fd, const char *path, struct elf_file **out)
{
	if (fd < 0)
		return error_from_errno(errno, "cannot open it");
	SCOPED(elf_file) struct elf_file *file = elf_file_new(path, fd);
	if (fstat(fd, &file->status) < 0 || !S_ISREG(file->status.st_mode))
		return error_new("not a regular file");
	void *probe = mmap(NULL, (size_t)file->status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	file->is_mapped = probe != MAP_FAILED && munmap(probe, (size_t)file->status.st_size) == 0;
	file->elf = elf_begin(fd, file->is_mapped ? ELF_C_READ_MMAP : ELF_C_READ, NULL);
	TRY(read_header(file));
	*out = TAKE(file);
	return NULL;
}

struct error *elf_file_open(const char *path, struct elf_file **out)
{
	// Paths come from profiles, and merely opening a device or a pipe can have effects.
	struct stat status;
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_new("not a regular file");
	return adopt_fd(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), path, out);
}

struct error *elf_file_from_fd(int fd, const char *path, struct elf_file **out)
{
	return adopt_fd(fcntl(fd, F_DUPFD_CLOEXEC, 0), path, out);
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	while (file->inflated) {
		SCOPED(memory) struct inflated *first = file->inflated;
		file->inflated = first->next;
		pages_free(first->pages, first->size);
	}
	drop_fd(&file->fd);
	free(file->build_id);
	free(file->path);
	free(file);
}

static void *add_pages(struct elf_file *file, size_t size)
{
	struct inflated *added = NEW(struct inflated);
	// The spare zero ends a string that a damaged section leaves open.
	*added = (struct inflated){ file->inflated, pages_new(size + 1), size + 1 };
	file->inflated = added;
	file->inflated_bytes += size;
	return added->pages;
}

static bool unpack_xz(struct bytes packed, struct buffer *out)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, MAX_EMBEDDED_BYTES, 0);
	stream.next_in = packed.start;
	stream.avail_in = packed.size;
	while (status == LZMA_OK && out->count < MAX_EMBEDDED_BYTES) {
		array_reserve(out, out->count + 64 * KIB);
		stream.next_out = out->items + out->count;
		stream.avail_out = out->capacity - out->count;
		status = lzma_code(&stream, LZMA_FINISH);
		out->count = stream.total_out;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END && out->count;
}

struct elf_file *elf_file_open_embedded(const struct elf_file *file)
{
	struct bytes packed = elf_file_bytes(file, ".gnu_debugdata");
	SCOPED(array) struct buffer image = { 0 };
	if (!packed.size || !unpack_xz(packed, &image))
		return NULL;
	SCOPED(elf_file) struct elf_file *embedded = elf_file_new(file->path, -1);
	char *pages = memcpy(add_pages(embedded, image.count), image.items, image.count);
	embedded->elf = elf_memory(pages, image.count);
	SCOPED(error) struct error *err = read_header(embedded);
	return err ? NULL : TAKE(embedded);
}

/// Also fills `header`. False for a section without contents.
static bool section_is_named(const struct elf_file *file, Elf_Scn *section, const char *wanted,
			     GElf_Shdr *header)
{
	size_t names;
	if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS || !header->sh_size ||
	    elf_getshdrstrndx(file->elf, &names) < 0)
		return false;
	const char *name = elf_strptr(file->elf, names, header->sh_name);
	return name && (strcmp(name, wanted) == 0 ||
			(strncmp(name, ".zdebug", 7) == 0 && strcmp(name + 2, wanted + 1) == 0));
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (section_is_named(file, section, name, &header))
			return section;
	return NULL;
}

struct bytes elf_file_bytes(const struct elf_file *file, const char *name)
{
	const Elf_Data *data = elf_getdata(elf_file_section(file, name), NULL);
	return data && data->d_buf ? (struct bytes){ data->d_buf, data->d_size } : (struct bytes){ 0 };
}

static bool unpack(unsigned method, struct bytes packed, void *out, size_t size)
{
	if (method == ELFCOMPRESS_ZSTD)
		return ZSTD_decompress(out, size, packed.start, packed.size) == size;
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool whole = method == ELFCOMPRESS_ZLIB && inflater &&
		     libdeflate_zlib_decompress(inflater, packed.start, packed.size, out, size, NULL) ==
			     LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(inflater);
	return whole;
}

/// Does what elf_compress() would, at a third of the cost, and for zstd too.
static struct error *inflate_section(struct elf_file *file, Elf_Scn *section)
{
	GElf_Chdr header;
	size_t header_size = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *raw = elf_rawdata(section, NULL), *data = elf_getdata(section, NULL);
	if (!raw || !data || !gelf_getchdr(section, &header) || data->d_size < header_size)
		return error_new("a compressed section is damaged");
	if (header.ch_size > MAX_INFLATED_BYTES - file->inflated_bytes)
		return error_new("it inflates to more than %s", format_size(MAX_INFLATED_BYTES).text);

	struct bytes packed = { (const uint8_t *)data->d_buf + header_size, data->d_size - header_size };
	void *contents = add_pages(file, header.ch_size);
	if (!unpack(header.ch_type, packed, contents, header.ch_size))
		return error_new("a compressed section is damaged");
	// Newer versions of libdw read a section's raw data, and older ones its converted data.
	Elf_Data *forms[] = { data, raw };
	for (size_t i = 0; i < 2; i++) {
		forms[i]->d_buf = contents;
		forms[i]->d_size = header.ch_size;
		forms[i]->d_type = ELF_T_BYTE;
	}
	return NULL;
}

struct error *elf_file_inflate_only(struct elf_file *file, const char *const *names)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
			continue;
		const char *const *name = names;
		while (*name && !section_is_named(file, section, *name, &header))
			name++;
		if (*name)
			TRY(inflate_section(file, section));
		else
			header.sh_type = SHT_NOBITS;
		// libelf changes its own copy of the header, not the file.
		header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
		gelf_update_shdr(section, &header);
	}
	return NULL;
}

uint64_t elf_file_code_start(const struct elf_file *file)
{
	uint64_t start = UINT64_MAX;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
			start = LESSER(start, header.sh_addr);
	return start;
}

static uint64_t modified_ns(const struct stat *status)
{
	return (uint64_t)status->st_mtim.tv_sec * NS_PER_S + (uint64_t)status->st_mtim.tv_nsec;
}

uint64_t elf_file_modified_ns(const struct elf_file *file)
{
	return modified_ns(&file->status);
}

uint32_t elf_file_crc(const struct elf_file *file)
{
	uint8_t block[64 << 10];
	uint32_t crc = 0;
	ssize_t got;
	for (off_t at = 0; (got = TEMP_FAILURE_RETRY(pread(file->fd, block, sizeof block, at))) > 0;
	     at += got)
		crc = libdeflate_crc32(crc, block, (size_t)got);
	return crc;
}

bool elf_file_changed(const struct elf_file *file)
{
	struct stat now;
	return file->fd >= 0 && (fstat(file->fd, &now) < 0 || now.st_size != file->status.st_size ||
				 modified_ns(&now) != modified_ns(&file->status));
}

void elf_file_release_pages(const struct elf_file *file)
{
	size_t size = 0;
	char *image = file->is_mapped ? elf_rawfile(file->elf, &size) : NULL;
	if (image)
		madvise(image, size, MADV_DONTNEED);
}
