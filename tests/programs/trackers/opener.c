// Opens a library, calls its run() and closes it, as often as it is named.
#include <dlfcn.h>

int main(int count, char **arguments)
{
	for (int i = 1; i < count; i++) {
		void *library = dlopen(arguments[i], RTLD_NOW);
		int (*run)(void) = library ? (int (*)(void))dlsym(library, "run") : 0;
		if (!run || run())
			return 1;
		dlclose(library);
	}
	return 0;
}
