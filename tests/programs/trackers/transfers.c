// Copies and sets known numbers of bytes.
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define NOINLINE __attribute__((noinline))

void *__memcpy_chk(void *to, const void *from, size_t size, size_t room); // NOLINT: libc names it.

static char from[1000] = "twelve bytes", to[1000];
static wchar_t wide[100];

NOINLINE static void blocks(void)
{
	for (int i = 0; i < 10; i++)
		memcpy(to, from, 1000);
	memmove(to, to + 1, 200);
	memset(to, 0, 30);
	__memcpy_chk(to, from, 4, sizeof to);
}

NOINLINE static void strings(void)
{
	strcpy(to, from); // NOLINT: it is what is tested.
	strncat(to, from, 5);
	free(strdup(from));
	wcscpy(wide, L"abc");
}

int main(void)
{
	blocks();
	strings();
	return strcmp(to, "twelve bytestwelv") != 0;
}
