// Usage: jit debugger|perf|damaged OBJECT. Runs the code of an object file as a JIT compiler would.
#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct entry {
	struct entry *next, *previous;
	const void *file;
	uint64_t file_bytes;
};

struct {
	uint32_t version, action;
	struct entry *changed, *first;
} __jit_debug_descriptor = { 1 }; // NOLINT: debuggers know it by this name.

static _Alignas(8) char file[1 << 16];

static void damage(const Elf64_Ehdr *header, Elf64_Shdr *sections)
{
	for (Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
		if (section->sh_type == SHT_RELA)
			memset(file + section->sh_offset, 0xfe, section->sh_size);
		else if (section->sh_type == SHT_SYMTAB)
			section->sh_size = UINT64_MAX;
	}
}

int main(int count, char **arguments)
{
	FILE *object = count == 3 ? fopen(arguments[2], "rb") : NULL;
	if (!object)
		return 1;
	static struct entry entry = { .file = file };
	entry.file_bytes = fread(file, 1, sizeof file, object);
	fclose(object);
	const Elf64_Ehdr *header = (const void *)file;
	Elf64_Shdr *sections = (void *)(file + header->e_shoff), *text = sections;
	while (!(text->sh_flags & SHF_EXECINSTR))
		text++;
	char *code = mmap(NULL, text->sh_size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(code, file + text->sh_offset, text->sh_size);
	__builtin___clear_cache(code, code + text->sh_size);
	text->sh_addr = (uintptr_t)code;

	if (strcmp(arguments[1], "damaged") == 0)
		damage(header, sections);
	void *(*generated)(void *(*)(size_t)) = (void *(*)(void *(*)(size_t)))code;
	bool is_late = strcmp(arguments[1], "late") == 0;
	void *block = is_late ? generated(malloc) : NULL;
	if (is_late || strcmp(arguments[1], "perf") == 0) {
		char path[64];
		snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
		FILE *map = fopen(path, "w");
		fprintf(map, "%lx %lx older code\nnonsense\n%lx %lx from_map\n", text->sh_addr, text->sh_size,
			text->sh_addr, text->sh_size);
		fclose(map);
		printf("%s", path);
	} else {
		__jit_debug_descriptor.first = &entry;
	}
	return !(is_late ? block : generated(malloc));
}
