/* The types of libc's common functions, for -a. The constants are those that all ports share. */
#include "utils/plan/capture/spec.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

/* Names with spaces around them, and their specs. */
static const struct {
	const char *names;
	const char *specs;
} functions[] = {
	{ " malloc valloc sbrk _Znwm _Znam _Znwj _Znaj __cxa_allocate_exception ",
	  "arg1/u,retval/p" },
	{ " calloc aligned_alloc memalign ", "arg1/u,arg2/u,retval/p" },
	{ " realloc ", "arg1/p,arg2/u,retval/p" },
	{ " free _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm rewind ", "arg1/p" },
	{ " posix_memalign ", "arg1/p,arg2/u,arg3/u,retval/d32" },
	{ " mmap mmap64 ",
	  "arg1/p,arg2/u,arg3/e:uft_mmap_prot,arg4/e:uft_mmap_flag,arg5/d32,arg6,retval/p" },
	{ " munmap ", "arg1/p,arg2/u,retval/d32" },
	{ " mprotect ", "arg1/p,arg2/u,arg3/e:uft_mmap_prot,retval/d32" },
	{ " memcpy memmove mempcpy __memcpy_chk ", "arg1/p,arg2/p,arg3/u" },
	{ " memset __memset_chk ", "arg1/p,arg2/d32,arg3/u" },
	{ " memcmp bcmp ", "arg1/p,arg2/p,arg3/u,retval/d32" },
	{ " memchr memrchr ", "arg1/p,arg2/c,arg3/u,retval/p" },
	{ " strlen ", "arg1/s,retval/u" },
	{ " strnlen ", "arg1/s,arg2/u,retval/u" },
	{ " strcmp strcasecmp strcoll rename link symlink ", "arg1/s,arg2/s,retval/d32" },
	{ " strncmp strncasecmp ", "arg1/s,arg2/s,arg3/u,retval/d32" },
	{ " strcpy stpcpy __strcpy_chk ", "arg1/p,arg2/s" },
	{ " strncpy ", "arg1/p,arg2/s,arg3/u" },
	{ " strcat ", "arg1/s,arg2/s" },
	{ " strncat ", "arg1/s,arg2/s,arg3/u" },
	{ " strchr strrchr strchrnul ", "arg1/s,arg2/c,retval/s" },
	{ " strstr strcasestr strpbrk strtok strtok_r ", "arg1/s,arg2/s,retval/s" },
	{ " strspn strcspn ", "arg1/s,arg2/s,retval/u" },
	{ " strdup getenv secure_getenv basename dirname realpath gettext ", "arg1/s,retval/s" },
	{ " strndup ", "arg1/s,arg2/u,retval/s" },
	{ " strerror strsignal ", "arg1/d32,retval/s" },
	{ " atoi puts printf vprintf scanf system unlink remove rmdir chdir unsetenv putenv ",
	  "arg1/s,retval/d32" },
	{ " atol ", "arg1/s,retval" },
	{ " atof ", "arg1/s,retval/f" },
	{ " strtol strtoul ", "arg1/s,arg2/p,arg3/d32,retval" },
	{ " strtoll strtoull ", "arg1/s,arg2/p,arg3/d32,retval/d64" },
	{ " strtod ", "arg1/s,arg2/p,retval/f" },
	{ " perror execv execvp execve execl execlp ", "arg1/s" },
	{ " fprintf vfprintf sprintf asprintf fscanf ", "arg1/p,arg2/s,retval/d32" },
	{ " snprintf vsnprintf ", "arg1/p,arg2/u,arg3/s,retval/d32" },
	{ " dprintf __printf_chk ", "arg1/d32,arg2/s,retval/d32" },
	{ " __fprintf_chk ", "arg1/p,arg2/d32,arg3/s,retval/d32" },
	{ " sscanf __isoc99_sscanf setenv ", "arg1/s,arg2/s,retval/d32" },
	{ " putchar toupper tolower ", "arg1/c,retval/d32" },
	{ " putc fputc ", "arg1/c,arg2/p,retval/d32" },
	{ " fputs stat stat64 lstat lstat64 ", "arg1/s,arg2/p,retval/d32" },
	{ " fgets ", "arg1/p,arg2/d32,arg3/p,retval/s" },
	{ " fopen fopen64 popen ", "arg1/s,arg2/s,retval/p" },
	{ " fdopen ", "arg1/d32,arg2/s,retval/p" },
	{ " fread fwrite ", "arg1/p,arg2/u,arg3/u,arg4/p,retval/u" },
	{ " fseek ", "arg1/p,arg2,arg3/e:uft_seek_whence,retval/d32" },
	{ " fclose pclose fflush getc fgetc feof ferror fileno closedir dlclose pipe wait sem_wait sem_post"
	  " pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock pthread_cond_signal"
	  " pthread_cond_broadcast pthread_detach ",
	  "arg1/p,retval/d32" },
	{ " pthread_join pthread_cond_wait pthread_mutex_init nanosleep gettimeofday ",
	  "arg1/p,arg2/p,retval/d32" },
	{ " pthread_create ", "arg1/p,arg2/p,arg3/p,arg4/p,retval/d32" },
	{ " qsort ", "arg1/p,arg2/u,arg3/u,arg4/p" },
	{ " open open64 ", "arg1/s,arg2/e:uft_open_flag,retval/d32" },
	{ " openat openat64 ", "arg1/d32,arg2/s,arg3/e:uft_open_flag,retval/d32" },
	{ " mkdir chmod creat ", "arg1/s,arg2/o32,retval/d32" },
	{ " access ", "arg1/s,arg2/e:uft_access_flag,retval/d32" },
	{ " opendir dlopen ", "arg1/s,retval/p" },
	{ " dlsym ", "arg1/p,arg2/s,retval/p" },
	{ " read write recv send ", "arg1/d32,arg2/p,arg3/u,retval" },
	{ " lseek ", "arg1/d32,arg2,arg3/e:uft_seek_whence,retval" },
	{ " close dup fsync isatty sleep usleep alarm abs ", "arg1/d32,retval/d32" },
	{ " dup2 listen shutdown fcntl ", "arg1/d32,arg2/d32,retval/d32" },
	{ " fstat fstat64 clock_gettime bind connect accept waitpid ",
	  "arg1/d32,arg2/p,retval/d32" },
	{ " ioctl ", "arg1/d32,arg2/x,retval/d32" },
	{ " socket ", "arg1/d32,arg2/d32,arg3/d32,retval/d32" },
	{ " poll ", "arg1/p,arg2/u,arg3/d32,retval/d32" },
	{ " fork getpid getppid gettid getuid geteuid getchar rand ", "retval/d32" },
	{ " exit _exit srand ", "arg1/d32" },
	{ " signal ", "arg1/e:uft_signal,arg2/p,retval/p" },
	{ " sigaction ", "arg1/e:uft_signal,arg2/p,arg3/p,retval/d32" },
	{ " raise ", "arg1/e:uft_signal,retval/d32" },
	{ " kill ", "arg1/d32,arg2/e:uft_signal,retval/d32" },
	{ " sqrt sin cos tan exp log log2 log10 floor ceil ", "fparg1,retval/f" },
	{ " pow fmod atan2 ", "fparg1,fparg2,retval/f" },
};

const char *libc_specs(const char *function)
{
	AUTO_FREE char *word = format_string(" %s ", function);

	for (size_t i = 0; i < COUNT_OF(functions); i++) {
		if (strstr(functions[i].names, word))
			return functions[i].specs;
	}
	return NULL;
}

#define NAMED(constant) \
	{ \
#constant, constant \
	}

static const struct {
	const char *name;
	struct enumerator values[24];
} enumerations[] = {
	{ "uft_mmap_prot",
	  { NAMED(PROT_NONE), NAMED(PROT_READ), NAMED(PROT_WRITE), NAMED(PROT_EXEC) } },
	{ "uft_mmap_flag",
	  { NAMED(MAP_SHARED), NAMED(MAP_PRIVATE), NAMED(MAP_FIXED), NAMED(MAP_ANON),
	    NAMED(MAP_NORESERVE), NAMED(MAP_POPULATE), NAMED(MAP_STACK) } },
	{ "uft_seek_whence", { NAMED(SEEK_SET), NAMED(SEEK_CUR), NAMED(SEEK_END) } },
	{ "uft_access_flag", { NAMED(F_OK), NAMED(X_OK), NAMED(W_OK), NAMED(R_OK) } },
	{ "uft_open_flag",
	  { NAMED(O_RDONLY), NAMED(O_WRONLY), NAMED(O_RDWR), NAMED(O_CREAT), NAMED(O_EXCL),
	    NAMED(O_NOCTTY), NAMED(O_TRUNC), NAMED(O_APPEND), NAMED(O_NONBLOCK),
	    NAMED(O_CLOEXEC) } },
	{ "uft_signal",
	  { NAMED(SIGHUP),   NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),  NAMED(SIGTRAP),
	    NAMED(SIGABRT),  NAMED(SIGBUS),  NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1),
	    NAMED(SIGSEGV),  NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM),
	    NAMED(SIGCHLD),  NAMED(SIGCONT), NAMED(SIGSTOP), NAMED(SIGTSTP), NAMED(SIGPROF),
	    NAMED(SIGWINCH), NAMED(SIGSYS) } },
};

const char *libc_enumerators(const char *name, enumerator_vec *out)
{
	for (size_t i = 0; i < COUNT_OF(enumerations); i++) {
		if (strcmp(name, enumerations[i].name) != 0)
			continue;
		for (const struct enumerator *value = enumerations[i].values; value->name; value++)
			VEC_PUSH(out, *value);
		return enumerations[i].name;
	}
	return NULL;
}
