/* An application that links to libpython, and has its own copy of one of its variables. */
#include <Python.h>

__attribute__((noinline)) int run_scripts(int count, char **words)
{
	return Py_BytesMain(count, words) + !PyCode_Type.tp_name;
}

int main(int count, char **words)
{
	return !!run_scripts(count, words);
}
