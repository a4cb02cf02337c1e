// usage: allocator_entry_points NAME:ARGUMENTS...
// Calls each function that the allocator has, and prints its name. One letter stands for each argument:
// h a heap, t a thread's heap, p a block of 1 byte, s a size of 96, c a count of 2 and then a size of 48,
// a an alignment, 0 a zero, x a text of 96 bytes. A block that is returned is kept.
#include "snippet.h"

typedef uintptr_t any_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

SITE static void site_call(any_function *function, const uintptr_t *a)
{
	function(a[0], a[1], a[2], a[3], a[4], a[5]);
}

SITE static uintptr_t site_old_block(void)
{
	return (uintptr_t)malloc(1);
}

static uintptr_t call(const char *name)
{
	return ((uintptr_t(*)(void))dlsym(RTLD_DEFAULT, name))();
}

int main(int count, char **arguments)
{
	static char text[96];
	memset(text, 'x', sizeof text - 1);
	for (int i = 1; i < count; i++) {
		const char *name = strsep(&arguments[i], ":");
		any_function *function = dlsym(RTLD_DEFAULT, name);
		uintptr_t values[6] = { 0 }, *value = values;
		for (const char *letter = arguments[i]; function && *letter; letter++) {
			if (*letter == 'c')
				*value++ = 2;
			*value++ = *letter == 'h'   ? call("mi_heap_new")
				   : *letter == 't' ? call("mi_theap_get_default")
				   : *letter == 'p' ? site_old_block()
				   : *letter == 'x' ? (uintptr_t)text
				   : *letter == 's' ? 96
				   : *letter == 'c' ? 48
				   : *letter == 'a' ? 8
						    : 0;
		}
		if (function) {
			site_call(function, values);
			puts(name);
		}
	}
	return 0;
}
