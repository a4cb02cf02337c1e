/// Examines a program's file to learn whether LD_PRELOAD can load the agent into it.
#include "wire/program.h"

#include "wire/open_files.h"
#include "wire/system.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	MAX_INTERPRETERS = 4,
	HEAD_BYTES = 256,
	MAX_SEGMENTS = 64
};

union head {
	Elf64_Ehdr elf;
	char text[HEAD_BYTES];
};

/// Without a bit on the file, the program keeps our effective id. A call that a filter forbids tells nothing.
static bool differs_from_real(long real, long effective, bool file_sets_it, long of_file)
{
	long later = file_sets_it ? of_file : effective;
	return later >= 0 && real >= 0 && later != real;
}

static bool gains_privilege(int fd, const struct stat *file)
{
	long user = SYSTEM(getuid);
	bool sets_group = (file->st_mode & (S_ISGID | S_IXGRP)) == (S_ISGID | S_IXGRP);
	return differs_from_real(user, SYSTEM(geteuid), file->st_mode & S_ISUID, file->st_uid) ||
	       differs_from_real(SYSTEM(getgid), SYSTEM(getegid), sets_group, file->st_gid) ||
	       (user && fd >= 0 && SYSTEM(fgetxattr, fd, "security.capability", NULL, 0) > 0);
}

static enum preload_status inspect_loader(int fd, const Elf64_Phdr *segment)
{
	char loader[HEAD_BYTES] = { 0 };
	SYSTEM(pread64, fd, loader, segment->p_filesz < sizeof loader ? segment->p_filesz : sizeof loader - 1,
	       segment->p_offset);
	return strstr(loader, "ld-musl") || strstr(loader, "uClibc") ? PRELOAD_OTHER_LIBC : PRELOAD_OK;
}

static enum preload_status inspect_elf(int fd, const Elf64_Ehdr *elf)
{
	if (elf->e_ident[EI_CLASS] != ELFCLASS64)
		return PRELOAD_32_BIT;
	if (elf->e_machine != NATIVE_MACHINE)
		return PRELOAD_OTHER_MACHINE;
	for (unsigned i = 0; i < elf->e_phnum && i < MAX_SEGMENTS; i++) {
		Elf64_Phdr segment = { 0 };
		SYSTEM(pread64, fd, &segment, sizeof segment, elf->e_phoff + i * sizeof segment);
		if (segment.p_type == PT_INTERP)
			return inspect_loader(fd, &segment);
	}
	return PRELOAD_STATIC;
}

/// For a script, leaves the interpreter's path at `*interpreter`, within `head`.
static enum preload_status inspect_file(int directory, const char *path, union head *head,
					const char **interpreter)
{
	struct stat file = { 0 };
	if (SYSTEM(newfstatat, directory, path, &file, AT_EMPTY_PATH) < 0 || !S_ISREG(file.st_mode) ||
	    !(file.st_mode & 0111))
		return PRELOAD_MISSING;
	struct readable_file opened = readable_file_open(directory, path);
	int fd = opened.fd;
	*head = (union head){ .text = { 0 } }; // `path` may have been in here.
	SYSTEM(pread64, fd, head, sizeof *head - 1, 0);

	enum preload_status preload_status = PRELOAD_OK;
	if (memcmp(head->text, "#!", 2) == 0) {
		char *name = head->text + 2 + strspn(head->text + 2, " \t");
		name[strcspn(name, " \t\n")] = '\0';
		*interpreter = *name ? name : NULL;
	} else {
		if (memcmp(head->text, ELFMAG, SELFMAG) == 0)
			preload_status = inspect_elf(fd, &head->elf);
		if (preload_status == PRELOAD_OK && gains_privilege(fd, &file))
			preload_status = PRELOAD_PRIVILEGED;
	}
	readable_file_close(opened);
	return preload_status;
}

enum preload_status program_inspect(int directory, const char *path, const char *agent_path)
{
	union head head;
	enum preload_status preload_status = PRELOAD_OK;
	for (int i = 0; path && i <= MAX_INTERPRETERS; i++, directory = AT_FDCWD) {
		const char *interpreter = NULL;
		preload_status = inspect_file(directory, path, &head, &interpreter);
		path = interpreter;
	}
	if (preload_status == PRELOAD_OK && SYSTEM(faccessat, AT_FDCWD, agent_path, R_OK) < 0)
		return PRELOAD_AGENT_UNREADABLE;
	return preload_status;
}

bool program_search(const char *name, const char *search_path, char found[PATH_MAX])
{
	size_t name_length = strlen(name);
	if (strchr(name, '/'))
		search_path = "";
	for (const char *folder = search_path ? search_path : "/bin:/usr/bin";; folder++) {
		size_t length = strcspn(folder, ":");
		if (length + name_length + 2 <= PATH_MAX) {
			memcpy(found, folder, length);
			found[length] = '/';
			memcpy(found + length + !!length, name, name_length + 1);
			struct stat file = { 0 };
			if (SYSTEM(newfstatat, AT_FDCWD, found, &file, 0) == 0 && S_ISREG(file.st_mode) &&
			    SYSTEM(faccessat, AT_FDCWD, found, X_OK) == 0)
				return true;
		}
		folder += length;
		if (!*folder)
			return false;
	}
}

bool program_is_loader(const char *path)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	return strncmp(name, "ld-", strlen("ld-")) == 0 || strcmp(name, "ld.so") == 0;
}
