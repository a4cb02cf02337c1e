/// Compares files by device and inode, and those that do not exist yet by their folder and name.
#include "base/file_uses.h"

#include "base/file.h"
#include "base/memory.h"

#include <string.h>
#include <sys/stat.h>

struct file_use {
	char *label, *path;
	bool exists;
	bool only_appends; ///< It is written through a descriptor that the user has opened.
	dev_t device; ///< With `inode`: of the file, or else of its folder.
	ino_t inode;
};

/// NULL if there is nothing to lose, as with /dev/null or a missing folder.
static struct file_use *identify(const char *label, const char *path)
{
	if (!path)
		return NULL;
	struct stat status;
	bool exists = stat(path, &status) == 0;
	SCOPED(memory) char *folder = string_format("%.*s.", (int)(basename(path) - path), path);
	if (exists ? S_ISCHR(status.st_mode) : stat(folder, &status) != 0)
		return NULL;
	struct file_use *use = NEW(struct file_use);
	*use = (struct file_use){
		string_copy(label), string_copy(path), exists, file_descriptor_named(path) >= 0,
		status.st_dev,      status.st_ino
	};
	return use;
}

static bool is_same(const struct file_use *a, const struct file_use *b)
{
	return a->exists == b->exists && a->device == b->device && a->inode == b->inode &&
	       (a->exists || strcmp(basename(a->path), basename(b->path)) == 0);
}

static struct error *check_input(const struct file_use *output, const struct file_use *input)
{
	if (!input->exists || output->only_appends || !is_same(output, input))
		return NULL;
	return error_new("%s would overwrite %s, which is %s; name another file", output->label, output->path,
			 input->label);
}

struct error *file_uses_read(struct file_uses *uses, const char *label, const char *path)
{
	struct file_use *use = identify(label, path);
	if (!use)
		return NULL;
	array_add(&uses->inputs, use);
	ARRAY_EACH(output, &uses->outputs)
		TRY(check_input(*output, use));
	return NULL;
}

struct error *file_uses_write(struct file_uses *uses, const char *label, const char *path)
{
	struct file_use *use = identify(label, path);
	if (!use)
		return NULL;
	array_add(&uses->outputs, use);
	ARRAY_EACH(input, &uses->inputs)
		TRY(check_input(use, *input));
	ARRAY_EACH(other, &uses->outputs)
		if (strcmp((*other)->label, label) != 0 && is_same(use, *other))
			return error_new("%s and %s cannot both go to %s", (*other)->label, label, path);
	return NULL;
}

static void file_use_free(struct file_use *use)
{
	free(use->label);
	free(use->path);
	free(use);
}

void drop_file_uses(struct file_uses *uses)
{
	ARRAY_EACH(use, &uses->inputs)
		file_use_free(*use);
	ARRAY_EACH(use, &uses->outputs)
		file_use_free(*use);
	array_free(&uses->inputs);
	array_free(&uses->outputs);
}
