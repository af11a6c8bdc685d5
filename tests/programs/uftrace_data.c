/* One of everything that a uftrace.data directory can hold. argv[1] picks the part to run. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum colour { RED, GREEN = 2, BLUE = 4 };

struct pair {
	int first;
	int second;
};

static int global;
static jmp_buf landing;

static int mixed(int number, const char *text, enum colour colour, struct pair pair, char letter,
		 const int *pointer)
{
	return number + colour + pair.second + letter + (text != NULL) + (pointer != NULL);
}

static double real(double wide, float narrow, long double widest)
{
	return wide + narrow + (double)widest;
}

static void arguments(void)
{
	char text[200] = { 0 };

	memset(text, 'x', sizeof(text) - 1);
	mixed(-1, "a\n\tb", GREEN, (struct pair){ 1, 2 }, '\n', &global);
	mixed(200000, text, GREEN | BLUE, (struct pair){ 1, 2 }, 'q', NULL);
	mixed(-200000, NULL, 9, (struct pair){ 1, 2 }, 0, (int *)16);
	real(1.5, 2.5F, -3.25L);
	close(open("missing", O_RDWR | O_CLOEXEC));
}

static void leaf(void)
{
}

static void *worker(void *unused)
{
	prctl(PR_SET_NAME, "worker");
	leaf();
	usleep(1000);
	return unused;
}

static void tasks(char *program)
{
	pthread_t thread;

	pthread_create(&thread, NULL, worker, NULL);
	pthread_join(thread, NULL);
	if (!fork()) {
		leaf();
		execl(program, program, "nothing", NULL);
	}
	wait(NULL);
}

static void recurse(int levels)
{
	if (levels)
		recurse(levels - 1);
}

static void jump(void)
{
	longjmp(landing, 1);
}

static void plugin(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	((void (*)(void))dlsym(library, "plugin_run"))();
	dlclose(library);
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "arguments"))
		arguments();
	else if (!strcmp(argv[1], "tasks"))
		tasks(argv[0]);
	else if (!strcmp(argv[1], "recurse"))
		recurse(2500);
	else if (!strcmp(argv[1], "plugin"))
		plugin(argv[argc - 1]);
	else if (!strcmp(argv[1], "jump") && !setjmp(landing))
		jump();
	leaf();
	return 0;
}
