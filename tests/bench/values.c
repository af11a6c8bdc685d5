/* Calls with values: `values KIND N` makes N, with numbers or strings of some kind. */
#include <pthread.h>
#include <signal.h>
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
	int has_strings = !strstr(argv[1], "numbers"), is_random = !!strstr(argv[1], "random"),
	    sum = 0;
	unsigned noise = 1;
	sigset_t all;

	sigfillset(&all);
	if (strstr(argv[1], "signals"))
		pthread_sigmask(SIG_BLOCK, &all, NULL);
	for (long i = 0; i < count; i++) {
		noise = noise * 1664525 + 1013904223;
		sum = has_strings ? letter(texts[i % 3], sum % 8) :
				    add(sum % 1000, (int)((is_random ? noise >> 8 : i) % 1000));
	}
	free(on_heap);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 3)
		return 2;
	if (strstr(argv[1], "thread"))
		return pthread_create(&thread, NULL, call, argv) || pthread_join(thread, NULL);
	call(argv);
	return 0;
}
