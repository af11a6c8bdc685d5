/*
 * Blocks faults in the way that its argument names, after a string has been read with them open,
 * and then passes that string when it is gone.
 */
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define PAGE 4096

static char *text;
static sigset_t all, none;

__attribute__((noipa)) static void take(const char *string)
{
	(void)string;
}

static void take_while_there(int unused)
{
	(void)unused;
	take(text);
}

static void take_when_gone(int unused)
{
	(void)unused;
	mprotect(text, PAGE, PROT_NONE);
	take(text);
	_exit(0);
}

static void fail(int unused)
{
	(void)unused;
	_exit(1);
}

static void open_and_take(void)
{
	sigprocmask(SIG_SETMASK, &none, NULL);
	take(text);
}

static void come_back_by_jump(void)
{
	static sigjmp_buf back;

	if (sigsetjmp(back, 1))
		return;
	open_and_take();
	siglongjmp(back, 1);
}

static void come_back_from_context(void)
{
	static ucontext_t back, fiber;
	static char stack[0x10000];

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	fiber.uc_link = &back;
	makecontext(&fiber, open_and_take, 0);
	swapcontext(&back, &fiber);
}

static void come_back_from_handler(void)
{
	signal(SIGUSR1, take_while_there);
	raise(SIGUSR1);
	sigsuspend(&none);
}

static void come_back_from_child(void)
{
	if (!vfork()) {
		open_and_take();
		_exit(0);
	}
}

/* The program must get back just what it set. */
static int sets_handler(int number, sighandler_t handler, int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_mask = all, .sa_flags = flags }, old;

	return !sigaction(number, &action, NULL) && !sigaction(number, NULL, &old) &&
	       old.sa_handler == handler && (old.sa_flags & (SA_SIGINFO | SA_RESETHAND)) == flags;
}

int main(int argc, char **argv)
{
	const char *way = argv[argc - 1];

	sigfillset(&all);
	text = strcpy(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		      "text");
	take(text), take(text);
	if (!strcmp(way, "pthread_sigmask"))
		pthread_sigmask(SIG_BLOCK, &all, NULL);
	else if (!strcmp(way, "syscall"))
		syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, 8);
	else if (!strcmp(way, "handler"))
		return !sets_handler(SIGUSR1, take_when_gone, 0) || (take(text), raise(SIGUSR1), 1);
	else if (!strcmp(way, "fault"))
		return !sets_handler(SIGSEGV, take_when_gone, 0) || (take(text), raise(SIGSEGV), 1);
	else if (!strcmp(way, "one-shot") && sets_handler(SIGSEGV, fail, (int)SA_RESETHAND)) {
		mprotect(text, PAGE, PROT_NONE);
		take(text);
		return signal(SIGSEGV, SIG_DFL) != fail;
	} else
		sigprocmask(SIG_BLOCK, &all, NULL);
	if (!strcmp(way, "siglongjmp"))
		come_back_by_jump();
	if (!strcmp(way, "uc_link"))
		come_back_from_context();
	if (!strcmp(way, "sigsuspend"))
		come_back_from_handler();
	if (!strcmp(way, "vfork"))
		come_back_from_child();
	take_when_gone(0);
}
