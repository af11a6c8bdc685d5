/* Sets signal handlers in ways that would confuse a table of them by signal. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MANY 300

static struct kernel_action {
	void (*handler)(int number, siginfo_t *info, void *context);
	unsigned long rest[3];
} before_second;
static struct sigaction before_third;
static volatile long last;

static void first(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info, (void)context;
	puts("first");
}

static void second(int number, siginfo_t *info, void *context)
{
	puts("second");
	before_second.handler(number, info, context);
}

static void third(int number, siginfo_t *info, void *context)
{
	puts("third");
	before_third.sa_sigaction(number, info, context);
}

static void set(int number, void *handler, struct sigaction *old)
{
	sigaction(number, &(struct sigaction){ .sa_sigaction = handler, .sa_flags = SA_SIGINFO },
		  old);
}

static void chain_past_libc(int number)
{
	set(number, first, NULL);
	syscall(SYS_rt_sigaction, number, NULL, &before_second, sizeof(long));

	struct kernel_action action = before_second;

	action.handler = second;
	syscall(SYS_rt_sigaction, number, &action, NULL, sizeof(long));
	set(number, third, &before_third);
	raise(number);
}

static void change_in_child(int number)
{
	set(number, first, NULL);
	if (!vfork()) {
		set(number, third, NULL);
		_exit(0);
	}
	wait(NULL);
	raise(number);
}

/* Each is `mov $index,%eax; mov %rax,last; ret`. */
static void generate_handlers(int number)
{
	unsigned char *code = mmap(NULL, MANY * 16, PROT_READ | PROT_WRITE | PROT_EXEC,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	volatile long *place = &last;
	struct sigaction old;
	int right = 0;

	for (int i = 0; i < MANY; i++, code += 16) {
		/* NOLINTNEXTLINE(bugprone-not-null-terminated-result): it is code */
		memcpy(code, "\xb8....\x48\xa3........\xc3", 16);
		memcpy(code + 1, &i, sizeof(i));
		memcpy(code + 7, &place, sizeof(place));
		set(number, code, &old);
		raise(number);
		right += last == i && (!i || (void *)old.sa_sigaction == code - 16);
	}
	printf("%d\n", right);
}

int main(void)
{
	chain_past_libc(SIGUSR1);
	chain_past_libc(SIGSEGV);
	change_in_child(SIGUSR1);
	change_in_child(SIGSEGV);
	generate_handlers(SIGUSR2);
}
