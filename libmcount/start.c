/* Start-up, and the few symbols that keep other runtimes from getting in the way. */
#include <fcntl.h>
#include <unistd.h>

#include "libmcount/access.h"
#include "libmcount/clock.h"
#include "libmcount/hooks.h"
#include "libmcount/lookup.h"
#include "libmcount/patching/loader.h"
#include "libmcount/process.h"
#include "libmcount/processes/forks.h"
#include "libmcount/recorder.h"
#include "libmcount/sequences.h"
#include "libmcount/signals/crash.h"
#include "libmcount/signals/switches.h"
#include "libmcount/surroundings.h"
#include "libmcount/thread.h"
#include "libmcount/values/capture.h"

/*
 * What an emulated program runs may be native. An emulator gets the library from EMULATED_PRELOAD.
 */
static void stop_preloading(char **environment)
{
	for (; *environment; environment++) {
		char *libraries = (char *)text_after(*environment, NATIVE_PRELOAD);
		const char *rest = libraries ? text_after(libraries, session->library_path) : NULL;

		if (rest)
			put_text(libraries, rest + (*rest == ':'));
	}
}

/* A call with no exit hook would otherwise end at the last event, however long it ran after it. */
__attribute__((destructor)) static void finish(void)
{
	if (thread_has_ring())
		thread_send_alone(RING_EXITING, 0, NULL, 0);
}

static void start(int argc, char **argv, char **environment)
{
	if (!recorder_attach(environment))
		return;
	if (session->is_emulated)
		stop_preloading(environment);
	surroundings_read(argc, argv, environment);
	sequences_start();
	clock_start();
	process_begin();
	forks_follow();
	loader_start();
	/* Only now, or the bank would take the room that areas need beside the libraries. */
	access_ring(0);
	switches_watch();
	if (process_is_left_out)
		return;
	capture_start();
	crash_watch();
	if (clock_kind != SESSION_CLOCK_NONE && !session->hook_cost)
		session->hook_cost = hooks_measure_cost();
}

/* The kernel put the arguments and their number just before the environment. */
static void start_without_glibc(void)
{
	int argc = 0;

	while (environ[-2 - argc] != (char *)(uintptr_t)argc)
		argc++;
	start(argc, environ - 1 - argc, environ);
}

/* The port's STATIC_ENTRY_NAME calls this, and then jumps to the address that it gives. */
uintptr_t forward_tracer_start_static(void);
uintptr_t forward_tracer_start_static(void)
{
	char **argv = (char **)(uintptr_t)static_program.stack + 1;
	int argc = 0;

	/* On ARM, glibc's start-up code has overwritten their number. */
	while (argv[argc])
		argc++;
	surroundings_read_vector(argv + argc + 1);
	static_program_restore();
	start(argc, argv, argv + argc + 1);
	int (*at_exit)(void (*)(void), void *, void *) = lookup_in_libc("__cxa_atexit");

	if (at_exit)
		at_exit(finish, NULL, NULL);
	return (uintptr_t)static_program.constructors.start;
}

/* Runs before any other constructor, libc's included, because of -z initfirst. */
__attribute__((constructor)) static void start_preloaded(int argc, char **argv, char **environment)
{
	/* Only glibc gives a constructor arguments. */
	if (lookup_has_glibc())
		start(argc, argv, environment);
	else
		start_without_glibc();
}

/* With these empty, -pg starts no SIGPROF timer and writes no gmon.out. */
EXPORT void __monstartup(unsigned long low, unsigned long high);
void __monstartup(unsigned long low, unsigned long high)
{
	(void)low, (void)high;
}

EXPORT void _mcleanup(void);
void _mcleanup(void)
{
}

/* gcc's ASan refuses to start behind a preloaded library, though this one has no allocator. */
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
