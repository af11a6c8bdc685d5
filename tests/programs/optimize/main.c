/* Does some work, and then what each argument asks. Its file's size tells one build from another.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef DELAY_MS
#define DELAY_MS 0
#endif
#ifndef ROUNDS
#define ROUNDS 100000
#endif

long work(long rounds);

static long own_size(void)
{
	struct stat status;

	return stat("/proc/self/exe", &status) ? 0 : status.st_size;
}

static void save(const char *path, long number)
{
	FILE *file = fopen(path, "w");

	fprintf(file, "%ld\n", number);
	fclose(file);
}

/* As clang finds its headers. */
static int has_neighbour(void)
{
	char path[4096] = "";

	if (readlink("/proc/self/exe", path, sizeof(path) - 32) < 0)
		return 0;
	strcpy(strrchr(path, '/'), "/../share/data");
	return !access(path, R_OK);
}

static void log_input(void)
{
	FILE *log = fopen(getenv("INPUT_LOG"), "a");

	for (int byte; (byte = getchar()) != EOF;)
		putc(byte, log);
	fclose(log);
}

int main(int argc, char **argv)
{
	const char *size = getenv("ORIGINAL_SIZE");
	int is_new = size && own_size() != strtol(size, NULL, 10);

	printf("%s: %ld\n", argv[0], work(ROUNDS));
	usleep(DELAY_MS * 1000);
	for (int i = 1; i < argc; i++) {
#define ASKS(word) (!strcmp(argv[i], word))
		if (ASKS("stdout"))
			printf("is new: %d\n", is_new);
		if (ASKS("stderr"))
			fprintf(stderr, "is new: %d\n", is_new);
		if (ASKS("status"))
			return is_new;
		if (ASKS("crash") && is_new)
			raise(SIGSEGV);
		if (ASKS("hang") && is_new)
			pause();
		if (ASKS("file"))
			save(argv[++i], is_new);
		else if (ASKS("no-file") && !is_new)
			save("result", 0);
		if (ASKS("pid"))
			printf("%d\n", getpid());
		if (ASKS("noise")) {
			fprintf(stderr, "%d\n", getpid());
			save("log", getpid());
			save("result", 7);
		}
		if (ASKS("neighbour") && !has_neighbour())
			abort();
		if (ASKS("input"))
			log_input();
	}
	return 0;
}
