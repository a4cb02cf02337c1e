// Usage: two_callers LIBRARY CODE. Compiles the code once, and runs it from two functions whose frames are
// equally large, so that only the outer frames tell their stacks apart.
#include <dlfcn.h>

enum {
	FILE_INPUT = 257
};

static void *(*evaluate)(void *code, void *globals, void *locals);
static void *code, *globals;
static volatile int last_caller;

static __attribute__((noinline)) int first_caller(void)
{
	return evaluate(code, globals, globals) ? last_caller = 1 : 0;
}

static __attribute__((noinline)) int second_caller(void)
{
	return evaluate(code, globals, globals) ? last_caller = 2 : 0;
}

int main(int count, char **arguments)
{
	void *library = count == 3 ? dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL) : 0;
	if (!library)
		return 1;
	((void (*)(void))dlsym(library, "Py_Initialize"))();
	void *(*compile)(const char *, const char *, int) = dlsym(library, "Py_CompileString");
	evaluate = dlsym(library, "PyEval_EvalCode");
	code = compile(arguments[2], "code.py", FILE_INPUT);
	globals = ((void *(*)(void))dlsym(library, "PyDict_New"))();
	return !code || !first_caller() || !second_caller();
}
