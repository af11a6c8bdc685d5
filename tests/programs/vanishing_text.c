/* Passes strings that cannot be read, or soon cannot, to a function that does not read them. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#define PAGE 4096
#define UNTRACED __attribute__((no_instrument_function))

static const char constant[PAGE] __attribute__((aligned(PAGE))) = "text";
static char *mapped;
static atomic_int flips, is_done;

__attribute__((noipa)) static void take(const char *text)
{
	(void)text;
}

UNTRACED static void flip(int unused)
{
	(void)unused;
	mprotect(mapped, PAGE, flips++ % 2 ? PROT_READ : PROT_NONE);
}

UNTRACED static void *keep_flipping(void *unused)
{
	while (!is_done)
		flip(0);
	return unused;
}

UNTRACED static void give_up(int number)
{
	_exit(number);
}

static void take_through_flips(int count)
{
	take(mapped);
	for (int first = flips, calls = 0; flips - first < count || calls < count; calls++)
		take(mapped);
}

static void race_thread(void)
{
	pthread_t thread;

	take(mapped);
	pthread_create(&thread, NULL, keep_flipping, NULL);
	take_through_flips(20000);
	is_done = 1;
	pthread_join(thread, NULL);
}

static void race_handler(void)
{
	take(mapped);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = flip }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
	take_through_flips(1000);
	signal(SIGALRM, SIG_IGN);
}

static void hide(const char *text)
{
	take(text);
	take(text);
	mprotect((void *)text, PAGE, PROT_NONE);
	take(text);
	mprotect((void *)text, PAGE, PROT_READ);
}

static void cut_file(void)
{
	int file = memfd_create("text", 0);

	if (write(file, "text", sizeof("text")) < 0)
		return;
	const char *text = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, file, 0);

	take(text);
	take(text);
	if (!ftruncate(file, 0))
		take(text);
}

/* Takes a way for the string to go, and what a fault would meet: default, handled or blocked. */
int main(int argc, char **argv)
{
	sigset_t faults;

	if (argc != 3)
		return 2;
	mapped = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(mapped, "text", sizeof("text"));
	sigemptyset(&faults);
	sigaddset(&faults, SIGSEGV);
	sigaddset(&faults, SIGBUS);
	if (!strcmp(argv[2], "blocked"))
		sigprocmask(SIG_BLOCK, &faults, NULL);
	if (!strcmp(argv[2], "handled")) {
		signal(SIGSEGV, give_up);
		signal(SIGBUS, give_up);
	}
	if (!strcmp(argv[1], "thread"))
		race_thread();
	else if (!strcmp(argv[1], "handler"))
		race_handler();
	else if (!strcmp(argv[1], "file"))
		cut_file();
	else
		hide(!strcmp(argv[1], "constant") ? constant : mapped);
	return 0;
}
