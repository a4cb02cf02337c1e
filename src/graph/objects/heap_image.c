/// Reads bytes, words and names from the copy of a process's memory and from its modules' files.
#include "graph/objects/heap_image.h"

#include <string.h>

static bool read_word(const struct heap_image *image, uint64_t address, uint64_t *out)
{
	if (sparse_copy_word(image->copy, address, out))
		return true;
	if (sparse_copy_has_page(image->copy, address))
		return false;
	struct bytes bytes = loaded_code_bytes(&image->code, address);
	*out = 0;
	if (bytes.size)
		memcpy(out, bytes.start, LESSER(bytes.size, sizeof *out));
	return bytes.size;
}

size_t heap_image_read(const struct heap_image *image, uint64_t address, void *out, size_t size)
{
	size_t done = 0;
	for (uint64_t word; done < size && read_word(image, (address + done) & -8, &word);) {
		size_t skipped = (address + done) % 8, count = LESSER(8 - skipped, size - done);
		memcpy((char *)out + done, (char *)&word + skipped, count);
		done += count;
	}
	memset((char *)out + done, 0, size - done);
	return done;
}

uint64_t heap_image_word(const struct heap_image *image, uint64_t address)
{
	uint64_t word;
	bool is_known = address % 8 ? heap_image_read(image, address, &word, sizeof word) == sizeof word
				    : read_word(image, address, &word);
	return is_known ? word : 0;
}

bool heap_image_name(const struct heap_image *image, uint64_t address, char *out, size_t size)
{
	for (size_t done = 0, got; done < size; done += got) {
		got = heap_image_read(image, address + done, out + done,
				      LESSER(8 - (address + done) % 8, size - done));
		for (size_t i = done; i < done + got; i++)
			if ((unsigned char)out[i] < ' ')
				return i && !out[i];
		if (!got)
			break;
	}
	return false;
}
