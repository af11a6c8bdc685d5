// Short, frequent functions that now and then do something else. The argument chooses what.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT extern "C" __attribute__((noinline, used))
#define TOUCH(value) __asm__ volatile("" : "+r"(value))

// Far more than a ring holds, so the recorder has had its say.
static const int ROUNDS = 300000, SELDOM = 50000;
static void (*volatile rare_action)();

KEPT int leaf(int x)
{
	TOUCH(x);
	return x + 1;
}

KEPT int inner(int x)
{
	if (x % SELDOM == SELDOM - 1 && rare_action)
		rare_action();
	x = leaf(x);
	TOUCH(x);
	return x;
}

KEPT int outer(int x)
{
	x = inner(x);
	TOUCH(x);
	return x;
}

KEPT void *spin(void *)
{
	for (int i = 0; i < ROUNDS; i++)
		outer(i);
	return nullptr;
}

KEPT void nap()
{
	usleep(20000);
}

static jmp_buf landing;

KEPT void jump()
{
	longjmp(landing, 1);
}

KEPT void jumps()
{
	for (volatile int i = 0; i < ROUNDS; i = i + 1) {
		if (!setjmp(landing))
			outer(i);
	}
}

KEPT void fail()
{
	throw 1;
}

KEPT void throws()
{
	for (int i = 0; i < ROUNDS; i++) {
		try {
			outer(i);
		} catch (int) {
			leaf(i);
		}
	}
}

KEPT void split()
{
	if (fork()) {
		wait(nullptr);
		return;
	}
	rare_action = nullptr;
	spin(nullptr);
	_exit(0);
}

static ucontext_t home, fiber;

KEPT void to_fiber()
{
	swapcontext(&home, &fiber);
}

KEPT void in_fiber()
{
	for (;;) {
		for (int i = 0; i < SELDOM; i++)
			leaf(i);
		swapcontext(&fiber, &home);
	}
}

static volatile int handled;

KEPT int last(int x)
{
	TOUCH(x);
	return x;
}

KEPT int passing(int x)
{
	TOUCH(x);
	return last(x);
}

// Each is a tail call, which takes the hooks' rarer paths.
KEPT void pass()
{
	for (int i = 0; i < ROUNDS; i++)
		passing(i);
}

KEPT void on_alarm(int)
{
	outer(0);
	getppid();
	handled = handled + 1;
}

KEPT void quit()
{
	static int times;

	if (++times == 5)
		_exit(0);
}

KEPT void crash()
{
	static int times;

	if (++times == 5)
		*(volatile int *)8 = 0;
}

KEPT int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

KEPT void use_libc()
{
	static int numbers[ROUNDS / 10];
	char text[] = "words";

	for (int i = 0; i < ROUNDS; i++) {
		char *at = text;

		TOUCH(at);
		numbers[i / 10] = (int)(strlen(at) * 7919 * (size_t)i % 1000);
	}
	qsort(numbers, ROUNDS / 10, sizeof(int), compare);
}

KEPT void reload(char **paths)
{
	for (; *paths; paths++) {
		void *library = dlopen(*paths, RTLD_NOW);

		((void (*)(int))dlsym(library, "work"))(ROUNDS);
		dlclose(library);
	}
}

int main(int, char **argv)
{
	static char stack[65536];
	pthread_t threads[3];
	itimerval often = { { 0, 200 }, { 0, 200 } }, never = {};
	auto is = [&](const char *name) { return !strcmp(argv[1], name); };

	getcontext(&fiber);
	fiber.uc_stack = { stack, 0, sizeof(stack) };
	makecontext(&fiber, in_fiber, 0);
	rare_action = is("nap")	  ? nap :
		      is("jump")  ? jump :
		      is("throw") ? fail :
		      is("fork")  ? split :
		      is("fiber") ? to_fiber :
		      is("exit")  ? quit :
		      is("crash") ? crash :
				    nullptr;
	if (is("jump")) {
		jumps();
	} else if (is("throw")) {
		throws();
	} else if (is("libc")) {
		use_libc();
	} else if (is("reload")) {
		reload(argv + 2);
	} else if (is("threads")) {
		for (pthread_t &thread : threads)
			pthread_create(&thread, nullptr, spin, nullptr);
		for (pthread_t thread : threads)
			pthread_join(thread, nullptr);
	} else if (is("signals")) {
		signal(SIGALRM, on_alarm);
		setitimer(ITIMER_REAL, &often, nullptr);
		while (handled < 500) {
			spin(nullptr);
			pass();
		}
		setitimer(ITIMER_REAL, &never, nullptr);
		printf("%d\n", handled);
	} else {
		spin(nullptr);
	}
}
