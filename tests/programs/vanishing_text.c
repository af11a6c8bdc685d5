/* Passes strings that cannot be read, or soon cannot, to a function that does not read them. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 65536 /* the largest of any port */
#define UNTRACED __attribute__((no_instrument_function))

static const char constant[PAGE] __attribute__((aligned(PAGE))) = "text";
static char variable[PAGE] __attribute__((aligned(PAGE))) = "text";
extern char __executable_start;
static char *target;
static long file_place;
static struct progress {
	atomic_int flips, is_done;
} * progress; /* shared with a child */

__attribute__((noipa)) static void take(const char *text)
{
	(void)text;
}

UNTRACED static void flip(int unused)
{
	(void)unused;
	mprotect(target, PAGE, progress->flips++ % 2 ? PROT_READ : PROT_NONE);
}

UNTRACED static void *keep_flipping(void *unused)
{
	while (!progress->is_done)
		flip(0);
	return unused;
}

UNTRACED static void give_up(int number)
{
	_exit(number);
}

static void take_through_flips(int count)
{
	for (int first = progress->flips, calls = 0;
	     progress->flips - first < count || calls < count; calls++)
		take(target);
	progress->is_done = 1;
}

static void race_thread(void)
{
	pthread_t thread;

	take(target);
	pthread_create(&thread, NULL, keep_flipping, NULL);
	take_through_flips(20000);
	pthread_join(thread, NULL);
}

static void race_handler(void)
{
	take(target);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = flip }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
	take_through_flips(1000);
	signal(SIGALRM, SIG_IGN);
}

static int map_file(void)
{
	int file = memfd_create("text", 0);

	if (write(file, "text", sizeof("text")) < 0)
		_exit(1);
	target = mmap((void *)file_place, PAGE, PROT_READ, MAP_SHARED, file, 0);
	return file;
}

static void race_process(void)
{
	int file = map_file();
	pid_t parent = getpid();

	take(target);
	if (fork()) {
		take_through_flips(20000);
		wait(NULL);
		if (!ftruncate(file, 0))
			take(target);
		return;
	}
	while (!progress->is_done && getppid() == parent) {
		if (progress->flips++ % 2 ? pwrite(file, "text", sizeof("text"), 0) < 0 :
					    ftruncate(file, 0))
			break;
	}
	_exit(0);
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
	int file = map_file();

	take(target);
	take(target);
	if (!ftruncate(file, 0))
		take(target);
}

static void set_fault_handler(sighandler_t handler)
{
	signal(SIGSEGV, handler);
	signal(SIGBUS, handler);
}

static void prepare_for_faults(const char *fate)
{
	sigset_t faults;

	sigemptyset(&faults);
	sigaddset(&faults, SIGSEGV);
	sigaddset(&faults, SIGBUS);
	if (!strcmp(fate, "blocked"))
		sigprocmask(SIG_BLOCK, &faults, NULL);
	if (strstr(fate, "handled"))
		set_fault_handler(give_up);
	if (!strcmp(fate, "handled-in-parent") && !vfork()) {
		set_fault_handler(SIG_DFL);
		_exit(0);
	}
	wait(NULL);
}

/* Takes a way for the string to go, and what a fault would meet. */
int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	progress = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	target = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(target, "text", sizeof("text"));
	prepare_for_faults(argv[2]);
	/* In a hole between the program's segments, if it is linked to have one. */
	file_place = ((long)&__executable_start | 0xfffff) + 1;
	if (strstr(argv[1], "above-stack"))
		file_place = ((long)argv | 0xfffff) + 1 + 0x100000;
	if (strstr(argv[1], "variable"))
		target = variable;
	if (strstr(argv[1], "constant"))
		target = (char *)constant;
	if (strstr(argv[1], "thread"))
		race_thread();
	else if (strstr(argv[1], "process"))
		race_process();
	else if (strstr(argv[1], "handler"))
		race_handler();
	else if (!strcmp(argv[1], "file"))
		cut_file();
	else
		hide(target);
	mprotect(target, PAGE, PROT_READ);
	return 0;
}
