/* Calls with values: `values KIND N` makes N, with numbers, strings, or strings in a thread. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noipa)) static int add(int left, int right)
{
	return left + right;
}

__attribute__((noipa)) static int letter(const char *text, int position)
{
	return text[position];
}

static void *call(void *arguments)
{
	char **argv = arguments, on_stack[] = "on the stack", *on_heap = strdup("on the heap");
	const char *texts[] = { "a literal", on_stack, on_heap };
	long count = strtol(argv[2], NULL, 10);
	int has_strings = strcmp(argv[1], "numbers") != 0, sum = 0;

	for (long i = 0; i < count; i++)
		sum = has_strings ? letter(texts[i % 3], sum % 8) :
				    add(sum % 1000, (int)(i % 1000));
	free(on_heap);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 3)
		return 2;
	if (!strcmp(argv[1], "strings in a thread"))
		return pthread_create(&thread, NULL, call, argv) || pthread_join(thread, NULL);
	call(argv);
	return 0;
}
