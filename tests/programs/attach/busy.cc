/*
 * Sixteen threads that compute, throw, jump, fork, spawn, load a library, start threads and take
 * signals, and check every result. It answers each line with "done", and aborts at a wrong result.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#define APART __attribute__((noinline))
#define CHECK(condition) ((condition) || (fprintf(stderr, "wrong: %s\n", #condition), abort(), 0))

static std::atomic<bool> is_ending;
static std::atomic<long> rounds[16];
static int end_pipe[2];

APART long fibonacci(int n)
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

APART double halve(double x, int times)
{
	return times ? 0.0 + halve(x / 2, times - 1) : x;
}

APART int choose(int which)
{
	switch (which % 6) {
	case 0:
		return (int)fibonacci(3);
	case 1:
		return which;
	case 2:
		return 7;
	case 3:
		return which * 3;
	case 4:
		return (int)fibonacci(4) + 1;
	default:
		return -1;
	}
}

APART void compute()
{
	int sum = 0;

	for (int i = 0; i < 60; i++)
		sum += choose(i);
	CHECK(sum == 1300 && fibonacci(12) == 144 && halve(1024, 10) == 1);
}

struct Counted {
	int &count;
	APART ~Counted()
	{
		count++;
	}
};

APART void throw_from(int depth, int &destroyed)
{
	Counted counted{ destroyed };

	if (!depth)
		throw std::runtime_error("thrown");
	throw_from(depth - 1, destroyed);
}

APART void throw_and_catch()
{
	int destroyed = 0;

	try {
		throw_from(5, destroyed);
	} catch (const std::runtime_error &error) {
		CHECK(error.what() == std::string("thrown"));
	}
	CHECK(destroyed == 6);
}

APART void jump_from(int depth, jmp_buf target)
{
	if (!depth)
		longjmp(target, 3);
	jump_from(depth - 1, target);
	abort();
}

APART void jump()
{
	jmp_buf target;

	if (setjmp(target) != 3)
		jump_from(4, target);
}

APART void allocate()
{
	std::map<int, std::string> names;

	for (int i = 0; i < 20; i++)
		names[i] = std::string(40 + i, 'x');
	CHECK(names[19].size() == 59);
}

APART void await_child(pid_t child, int expected)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) &&
	      WEXITSTATUS(status) == expected);
}

APART void fork_child()
{
	pid_t child = fork();

	if (!child) {
		compute();
		_exit(7);
	}
	await_child(child, 7);
	usleep(5000);
}

APART void run_program()
{
	pid_t child = vfork();

	if (!child)
		_exit(execl("/bin/true", "true", nullptr));
	await_child(child, 0);
	usleep(20000);
}

APART void load_library()
{
	void *plugin = dlopen("./plugin.so", RTLD_LAZY);

	((void (*)())dlsym(plugin, "plugin_request"))();
	CHECK(!dlclose(plugin));
	usleep(5000);
}

APART void start_thread()
{
	std::thread(compute).join();
	usleep(1000);
}

/* No signal reaches this thread, so nothing may interrupt it. */
APART void wait_for_events()
{
	epoll_event event = { EPOLLIN, {} };
	int poller = epoll_create1(EPOLL_CLOEXEC);
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, nullptr);
	epoll_ctl(poller, EPOLL_CTL_ADD, end_pipe[0], &event);
	CHECK(epoll_wait(poller, &event, 1, 50) >= 0);
	close(poller);
}

APART void on_signal(int)
{
	CHECK(fibonacci(8) == 21);
}

/* The argument is a pause after each round, in microseconds. */
int main(int argc, char **argv)
{
	static void (*const jobs[16])() = { compute,	     compute,	      compute,
					    compute,	     compute,	      throw_and_catch,
					    throw_and_catch, throw_and_catch, jump,
					    allocate,	     allocate,	      fork_child,
					    run_program,     load_library,    start_thread,
					    wait_for_events };
	const itimerval often = { { 0, 500 }, { 0, 500 } };
	const int pause = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
	std::vector<std::thread> threads;
	sigset_t alarm;
	char line[64];

	/* On ARM, a library among stacks of the usual size may have no free memory within reach. */
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 512 << 10);
	CHECK(sizeof(long) == 8 || !pthread_setattr_default_np(&small));
	CHECK(!pipe(end_pipe));
	signal(SIGALRM, on_signal);
	for (int i = 0; i < 16; i++) {
		threads.emplace_back([=] {
			for (; !is_ending; rounds[i]++) {
				jobs[i]();
				if (pause && rounds[i] % 16 == 0)
					usleep(pause);
			}
		});
	}
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm, nullptr);
	setitimer(ITIMER_REAL, &often, nullptr);
	do {
		/* Each thread shows that it is still going. */
		for (auto &count : rounds) {
			for (long seen = count; count == seen;)
				usleep(200);
		}
	} while (write(STDOUT_FILENO, "done\n", 5) == 5 &&
		 read(STDIN_FILENO, line, sizeof(line)) > 0);
	is_ending = true;
	for (auto &thread : threads)
		thread.join();
	return 0;
}
