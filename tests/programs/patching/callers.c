/* Learns its callers by less direct ways than return_address.c does. -DLIBRARY builds one way. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

void *library_caller(void);

#ifdef LIBRARY
void *library_caller(void)
{
	return __builtin_return_address(0);
}
#else
static __attribute__((noinline)) void show(void *address)
{
	Dl_info info;

	puts(dladdr(address, &info) && info.dli_sname ? info.dli_sname : "?");
}

__attribute__((noinline, cold)) void prepare(void)
{
	fflush(stdout);
}

__attribute__((noinline)) int complains_in_cold_part(int number)
{
	if (number == 1) {
		prepare();
		show(__builtin_return_address(0));
		return 0;
	}
	return number + 1;
}

__attribute__((noinline, no_instrument_function)) void *unhooked_caller(void)
{
	return __builtin_return_address(0);
}

__attribute__((noinline)) void *jumps_to_unhooked(void)
{
	return unhooked_caller();
}

int main(int argc, char **argv)
{
	show(library_caller());
	show(jumps_to_unhooked());
	return complains_in_cold_part(argc) + !argv[0];
}
#endif
