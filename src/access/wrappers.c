/// Wraps libc's commonest string and I/O functions, which are not instrumented, and counts the bytes they
/// touch.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,clang-analyzer-security.insecureAPI.strcpy)
#include "access/count.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/// With its NUL, unless `limit` comes first.
static size_t text_bytes(const char *text, size_t limit)
{
	size_t length = strnlen(text, limit);
	return length + (length < limit);
}

/// A comparison stops at the first difference.
static void count_comparison(const char *a, const char *b, size_t limit, bool is_text)
{
	size_t same = 0;
	if (!access_map.zones)
		return;
	while (same < limit && a[same] == b[same] && (a[same] || !is_text))
		same++;
	count_read(a, same + (same < limit));
	count_read(b, same + (same < limit));
}

static ssize_t count_transfer(const void *buffer, ssize_t size, bool fills_it)
{
	count_access(buffer, size > 0 ? (size_t)size : 0, fills_it);
	return size;
}

EXPORTED(void *, __wrap_memmove, void *to, const void *from, size_t size)
{
	count_read(from, size);
	count_write(to, size);
	return memmove(to, from, size);
}

EXPORTED(void *, __wrap_memset, void *to, int byte, size_t size)
{
	count_write(to, size);
	return memset(to, byte, size);
}

// From version 16 on, clang calls the last three itself.
#define ALIAS(name, other) __attribute__((visibility("default"), alias(#other))) __typeof__(other)(name)
ALIAS(__wrap_memcpy, __wrap_memmove);
ALIAS(__tsan_memcpy, __wrap_memmove);
ALIAS(__tsan_memmove, __wrap_memmove);
ALIAS(__tsan_memset, __wrap_memset);

EXPORTED(int, __wrap_memcmp, const void *a, const void *b, size_t size)
{
	count_comparison(a, b, size, false);
	return memcmp(a, b, size);
}

EXPORTED(void *, __wrap_memchr, const void *bytes, int byte, size_t size)
{
	char *found = (char *)memchr(bytes, byte, size);
	count_read(bytes, found ? (size_t)(found - (const char *)bytes) + 1 : size);
	return found;
}

EXPORTED(size_t, __wrap_strlen, const char *text)
{
	size_t length = strlen(text);
	count_read(text, length + 1);
	return length;
}

EXPORTED(char *, __wrap_strcpy, char *to, const char *from)
{
	return __wrap_memmove(to, from, strlen(from) + 1);
}

EXPORTED(char *, __wrap_strncpy, char *to, const char *from, size_t size)
{
	count_read(from, text_bytes(from, size));
	count_write(to, size);
	return strncpy(to, from, size);
}

EXPORTED(char *, __wrap_strcat, char *to, const char *from)
{
	__wrap_strcpy(to + __wrap_strlen(to), from);
	return to;
}

EXPORTED(int, __wrap_strcmp, const char *a, const char *b)
{
	count_comparison(a, b, SIZE_MAX, true);
	return strcmp(a, b);
}

EXPORTED(int, __wrap_strncmp, const char *a, const char *b, size_t size)
{
	count_comparison(a, b, size, true);
	return strncmp(a, b, size);
}

EXPORTED(char *, __wrap_strchr, const char *text, int letter)
{
	char *end = strchrnul(text, letter);
	count_read(text, (size_t)(end - text) + 1);
	return *end == (char)letter ? end : NULL;
}

EXPORTED(ssize_t, __wrap_read, int fd, void *buffer, size_t size)
{
	return count_transfer(buffer, read(fd, buffer, size), true);
}

EXPORTED(ssize_t, __wrap_write, int fd, const void *buffer, size_t size)
{
	return count_transfer(buffer, write(fd, buffer, size), false);
}

EXPORTED(ssize_t, __wrap_pread, int fd, void *buffer, size_t size, off_t offset)
{
	return count_transfer(buffer, pread(fd, buffer, size, offset), true);
}

EXPORTED(ssize_t, __wrap_pwrite, int fd, const void *buffer, size_t size, off_t offset)
{
	return count_transfer(buffer, pwrite(fd, buffer, size, offset), false);
}

EXPORTED(ssize_t, __wrap_recv, int fd, void *buffer, size_t size, int flags)
{
	return count_transfer(buffer, recv(fd, buffer, size, flags), true);
}

EXPORTED(ssize_t, __wrap_send, int fd, const void *buffer, size_t size, int flags)
{
	return count_transfer(buffer, send(fd, buffer, size, flags), false);
}

EXPORTED(size_t, __wrap_fread, void *buffer, size_t size, size_t count, FILE *file)
{
	count = fread(buffer, size, count, file);
	count_write(buffer, size * count);
	return count;
}

EXPORTED(size_t, __wrap_fwrite, const void *buffer, size_t size, size_t count, FILE *file)
{
	count_read(buffer, size * count);
	return fwrite(buffer, size, count, file);
}

EXPORTED(char *, __wrap_fgets, char *line, int size, FILE *file)
{
	char *result = fgets(line, size, file);
	count_write(line, result ? strlen(line) + 1 : 0);
	return result;
}

EXPORTED(int, __wrap_fputs, const char *text, FILE *file)
{
	__wrap_strlen(text);
	return fputs(text, file);
}

EXPORTED(int, __wrap_puts, const char *text)
{
	__wrap_strlen(text);
	return puts(text);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,clang-analyzer-security.insecureAPI.strcpy)
