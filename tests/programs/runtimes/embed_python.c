// Usage: embed_python LIBRARY CODE. Loads Python late, runs the code in two lives of it, and unloads it.
#include <dlfcn.h>
#include <stdlib.h>

static void *volatile kept;

static __attribute__((noinline)) int run_once(void *library, const char *code)
{
	((void (*)(void))dlsym(library, "Py_Initialize"))();
	int failed = ((int (*)(const char *))dlsym(library, "PyRun_SimpleString"))(code);
	return ((int (*)(void))dlsym(library, "Py_FinalizeEx"))() || failed;
}

static __attribute__((noinline)) void afterwards(void)
{
	kept = malloc(12345);
}

int main(int count, char **arguments)
{
	void *library = count == 3 ? dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
	if (!library || run_once(library, arguments[2]) || run_once(library, arguments[2]))
		return 1;
	dlclose(library);
	afterwards();
	return 0;
}
