// Loads libpython as a program that embeds it would: embedder LIBRARY ARGUMENTS...
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments)
{
	void *library = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
	int (*run)(int, char **) = library ? dlsym(library, "Py_BytesMain") : 0;
	if (!run)
		return fprintf(stderr, "%s\n", dlerror());
	// The test on the result keeps main on the stack.
	return run(count - 1, arguments + 1) != 0;
}
