/* The prototypes of libc's common functions, for -a. */
#include "utils/plan/capture/libc.h"

#include "utils/base/text.h"

#define INT "d32"
#define LONG "d"
#define SIZE "u"
#define ID "i32" /* of a process, user or group, which is decimal however large */
#define OFF64 "d64"
#define CHAR "c"
#define STR "s"
#define PTR "p"
#define DOUBLE "f"
#define ENUM(name) ("e:uft_" #name)

/* The names have spaces around them. Those of C++'s operators stand for all their overloads. */
static const struct libc_prototype prototypes[] = {
	/* Memory */
	{ " malloc valloc pvalloc __cxa_allocate_exception ", PTR, { SIZE } },
	{ " calloc aligned_alloc memalign ", PTR, { SIZE, SIZE } },
	{ " realloc ", PTR, { PTR, SIZE } },
	{ " posix_memalign ", INT, { PTR, SIZE, SIZE } },
	{ " free freeaddrinfo rewind pthread_exit ", NULL, { PTR } },
	{ " _Znw _Zna ", "x", { SIZE } },
	{ " _Zdl _Zda ", NULL, { "x" } },
	{ " sbrk ", PTR, { LONG } },
	{ " mmap ", PTR, { PTR, SIZE, ENUM(mmap_prot), ENUM(mmap_flag), INT, LONG } },
	{ " mmap64 ", PTR, { PTR, SIZE, ENUM(mmap_prot), ENUM(mmap_flag), INT, OFF64 } },
	{ " munmap ", INT, { PTR, SIZE } },
	{ " mprotect ", INT, { PTR, SIZE, ENUM(mmap_prot) } },
	{ " madvise ", INT, { PTR, SIZE, ENUM(madvise) } },
	{ " posix_madvise ", INT, { PTR, SIZE, ENUM(posix_madvise) } },

	/* Strings */
	{ " memcpy memmove mempcpy __memcpy_chk ", NULL, { PTR, PTR, SIZE } },
	{ " memset __memset_chk ", NULL, { PTR, INT, SIZE } },
	{ " memcmp bcmp ", INT, { PTR, PTR, SIZE } },
	{ " memchr memrchr ", PTR, { PTR, INT, SIZE } },
	{ " rawmemchr ", PTR, { PTR, INT } },
	{ " strlen ", SIZE, { STR } },
	{ " strnlen ", SIZE, { STR, SIZE } },
	{ " strcmp strcasecmp strcoll rename link symlink sscanf vsscanf execl execle execlp ",
	  INT,
	  { STR, STR } },
	{ " strncmp strncasecmp ", INT, { STR, STR, SIZE } },
	{ " strcpy stpcpy __strcpy_chk ", NULL, { PTR, STR } },
	{ " strncpy ", NULL, { PTR, STR, SIZE } },
	{ " strcat strstr strcasestr strpbrk strtok dgettext ", STR, { STR, STR } },
	{ " strncat ", STR, { STR, STR, SIZE } },
	{ " strtok_r ", STR, { STR, STR, PTR } },
	{ " strsep ", STR, { PTR, STR } },
	{ " strchr strrchr strchrnul ", STR, { STR, CHAR } },
	{ " strspn strcspn ", SIZE, { STR, STR } },
	{ " strdup getenv secure_getenv basename dirname realpath gettext ", STR, { STR } },
	{ " strndup ", STR, { STR, SIZE } },
	{ " strerror strsignal ", STR, { INT } },
	{ " atoi puts printf vprintf scanf vscanf system unlink remove mkdir rmdir chdir unsetenv putenv"
	  " execv execve execvp execvpe ",
	  INT,
	  { STR } },
	{ " atol inet_addr inet_network ", LONG, { STR } },
	{ " atof ", DOUBLE, { STR } },
	{ " strtol ", LONG, { STR, PTR, INT } },
	{ " strtoul ", SIZE, { STR, PTR, INT } },
	{ " strtoll strtoull strtoimax strtoumax ", "d64", { STR, PTR, INT } },
	{ " strtod ", DOUBLE, { STR, PTR } },
	{ " strtof ", "f32", { STR, PTR } },
	{ " setlocale ", STR, { ENUM(locale), STR } },
	{ " dcgettext ", STR, { STR, STR, INT } },
	{ " perror textdomain ", NULL, { STR } },
	{ " bindtextdomain ", NULL, { STR, STR } },

	/* Streams */
	{ " fprintf vfprintf sprintf asprintf fscanf vfscanf ", INT, { PTR, STR } },
	{ " snprintf vsnprintf ", INT, { PTR, SIZE, STR } },
	{ " dprintf __printf_chk ", INT, { INT, STR } },
	{ " __fprintf_chk ", INT, { PTR, INT, STR } },
	{ " putchar toupper tolower ", INT, { CHAR } },
	{ " putc fputc ", INT, { CHAR, PTR } },
	{ " getchar ", CHAR, { NULL } },
	{ " getc fgetc ", CHAR, { PTR } },
	{ " ungetc ", CHAR, { CHAR, PTR } },
	{ " fputs stat stat64 lstat lstat64 inet_aton ", INT, { STR, PTR } },
	{ " fgets ", STR, { PTR, INT, PTR } },
	{ " fopen fopen64 popen ", PTR, { STR, STR } },
	{ " freopen ", PTR, { STR, STR, PTR } },
	{ " fdopen ", PTR, { INT, STR } },
	{ " fread fwrite ", SIZE, { PTR, SIZE, SIZE, PTR } },
	{ " fseek ", INT, { PTR, LONG, INT } },
	{ " ftell ", LONG, { PTR } },
	{ " fclose pclose fflush feof ferror fileno closedir dlclose pipe brk sem_wait sem_post"
	  " sigemptyset sigfillset pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock"
	  " pthread_mutex_destroy pthread_cond_signal pthread_cond_broadcast ",
	  INT,
	  { PTR } },

	/* Files */
	{ " open open64 ", INT, { STR, ENUM(open_flag) } },
	{ " openat openat64 ", INT, { INT, STR, ENUM(open_flag) } },
	{ " chmod creat creat64 ", INT, { STR, ENUM(mode) } },
	{ " fchmod ", INT, { INT, ENUM(mode) } },
	{ " umask ", NULL, { ENUM(mode) } },
	{ " chown lchown ", INT, { STR, ID, ID } },
	{ " fchown ", INT, { INT, ID, ID } },
	{ " access ", INT, { STR, ENUM(access_flag) } },
	{ " unlinkat ", INT, { INT, STR, INT } },
	{ " getcwd ", STR, { PTR, SIZE } },
	{ " opendir gethostbyname ", PTR, { STR } },
	{ " read write recv send ", LONG, { INT, PTR, SIZE } },
	{ " pread pwrite ", LONG, { INT, PTR, SIZE, LONG } },
	{ " pread64 pwrite64 ", LONG, { INT, PTR, SIZE, OFF64 } },
	{ " readv writev sendmsg recvmsg ", LONG, { INT, PTR, INT } },
	{ " readlink ", LONG, { STR, PTR, SIZE } },
	{ " ftruncate ", INT, { INT, LONG } },
	{ " lseek ", LONG, { INT, LONG, ENUM(seek_whence) } },
	{ " lseek64 ", OFF64, { INT, OFF64, ENUM(seek_whence) } },
	{ " close dup fsync fdatasync isatty epoll_create epoll_create1 alarm abs ", INT, { INT } },
	{ " dup2 listen shutdown ", INT, { INT, INT } },
	{ " fcntl fcntl64 ", INT, { INT, ENUM(fcntl_cmd) } },
	{ " ioctl ", INT, { INT, SIZE, LONG } },
	{ " fstat fstat64 ", INT, { INT, PTR } },
	{ " fallocate ", INT, { INT, ENUM(falloc_mode), LONG, LONG } },
	{ " fallocate64 ", INT, { INT, ENUM(falloc_mode), OFF64, OFF64 } },
	{ " posix_fadvise ", INT, { INT, LONG, LONG, ENUM(posix_fadvise) } },
	{ " posix_fadvise64 ", INT, { INT, OFF64, OFF64, ENUM(posix_fadvise) } },
	{ " poll ", INT, { PTR, LONG, INT } },
	{ " ppoll ", INT, { PTR, LONG, PTR, PTR } },
	{ " select ", INT, { INT, PTR, PTR, PTR, PTR } },
	{ " pselect ", INT, { INT, PTR, PTR, PTR, PTR, PTR } },
	{ " epoll_ctl ", INT, { INT, ENUM(epoll_op), INT, PTR } },
	{ " epoll_wait ", INT, { INT, PTR, INT, INT } },
	{ " epoll_pwait ", INT, { INT, PTR, INT, INT, PTR } },

	/* Sockets */
	{ " socket ", INT, { ENUM(socket_domain), ENUM(socket_type), INT } },
	{ " bind connect ", INT, { INT, PTR, LONG } },
	{ " accept ", INT, { INT, PTR, PTR } },
	{ " accept4 ", INT, { INT, PTR, PTR, ENUM(socket_flag) } },
	{ " getaddrinfo ", INT, { STR, STR, PTR, PTR } },
	{ " gethostbyaddr ", PTR, { PTR, LONG, ENUM(socket_domain) } },
	{ " inet_ntoa ", STR, { LONG } },
	{ " inet_ntop ", STR, { ENUM(socket_domain), PTR, PTR, LONG } },
	{ " inet_pton ", INT, { ENUM(socket_domain), STR, PTR } },

	/* Processes */
	{ " fork vfork getpid getppid gettid getuid geteuid getgid getegid ", ID, { NULL } },
	{ " setuid seteuid setgid setegid ", INT, { ID } },
	{ " setreuid setregid ", INT, { ID, ID } },
	{ " setresuid setresgid ", INT, { ID, ID, ID } },
	{ " wait ", ID, { PTR } },
	{ " waitpid ", ID, { ID, PTR, INT } },
	{ " exit _exit srand ", NULL, { INT } },
	{ " setenv ", INT, { STR, STR, INT } },
	{ " getopt getopt_long getopt_long_only ", INT, { INT, PTR, STR } },
	{ " prctl ", INT, { ENUM(prctl_op), SIZE, SIZE, SIZE, SIZE } },
	{ " syscall ", LONG, { LONG } },
	{ " dlopen ", PTR, { STR, ENUM(dlopen_flag) } },
	{ " dlmopen ", PTR, { LONG, STR, INT } },
	{ " dlsym ", PTR, { PTR, STR } },
	{ " dlvsym ", PTR, { PTR, STR, STR } },
	{ " dlerror ", STR, { NULL } },

	/* Signals */
	{ " signal ", LONG, { ENUM(signal), PTR } },
	{ " sigaction ", INT, { ENUM(signal), PTR, PTR } },
	{ " sigaddset sigdelset sigismember ", INT, { PTR, ENUM(signal) } },
	{ " sigprocmask pthread_sigmask ", INT, { ENUM(sigmask), PTR, PTR } },
	{ " raise ", INT, { ENUM(signal) } },
	{ " kill ", INT, { ID, ENUM(signal) } },

	/* Threads and time */
	{ " pthread_create ", INT, { PTR, PTR, PTR, PTR } },
	{ " pthread_join ", INT, { LONG, PTR } },
	{ " pthread_detach pthread_cancel ", INT, { LONG } },
	{ " pthread_kill ", INT, { LONG, INT } },
	{ " pthread_once pthread_cond_wait pthread_mutex_init nanosleep gettimeofday ",
	  INT,
	  { PTR, PTR } },
	{ " pthread_cond_timedwait ", INT, { PTR, PTR, PTR } },
	{ " clock_gettime clock_settime clock_getres ", INT, { ENUM(clockid_t), PTR } },
	{ " sleep ", SIZE, { SIZE } },
	{ " usleep ", INT, { SIZE } },

	/* _FORTIFY_SOURCE's forms, without the sizes that it adds at the end */
	{ " __memmove_chk __mempcpy_chk ", NULL, { PTR, PTR, SIZE } },
	{ " __stpcpy_chk ", NULL, { PTR, STR } },
	{ " __strncpy_chk ", NULL, { PTR, STR, SIZE } },
	{ " __strcat_chk ", STR, { STR, STR } },
	{ " __strncat_chk ", STR, { STR, STR, SIZE } },
	{ " __realpath_chk ", STR, { STR } },
	{ " __getcwd_chk ", STR, { PTR, SIZE } },
	{ " __read_chk __recv_chk ", LONG, { INT, PTR, SIZE } },
	{ " __poll_chk ", INT, { PTR, LONG, INT } },
	{ " __fgets_chk ", STR, { PTR, SIZE, INT, PTR } },
	{ " __fread_chk ", SIZE, { PTR, SIZE, SIZE, SIZE, PTR } },
	{ " __vprintf_chk ", INT, { INT, STR } },
	{ " __dprintf_chk ", INT, { INT, INT, STR } },
	{ " __vfprintf_chk __asprintf_chk ", INT, { PTR, INT, STR } },
	{ " __sprintf_chk ", INT, { PTR, INT, SIZE, STR } },
	{ " __snprintf_chk __vsnprintf_chk ", INT, { PTR, SIZE, INT, SIZE, STR } },

	/* Searching and arithmetic */
	{ " qsort ", NULL, { PTR, SIZE, SIZE, PTR } },
	{ " qsort_r ", NULL, { PTR, SIZE, SIZE, PTR, PTR } },
	{ " bsearch ", PTR, { PTR, PTR, SIZE, SIZE, PTR } },
	{ " rand ", INT, { NULL } },
	{ " sqrt sin cos tan exp log log2 log10 floor ceil ", DOUBLE, { DOUBLE } },
	{ " pow fmod atan2 ", DOUBLE, { DOUBLE, DOUBLE } },
};

/* Those of the above that set errno when they give -1, or NULL, and give that for nothing else. */
static const char fail_with_minus_one[] =
	" sbrk brk mmap mmap64 munmap mprotect madvise rename link symlink execl execle execlp execv"
	" execve execvp execvpe system unlink remove mkdir rmdir chdir setenv unsetenv putenv puts"
	" printf vprintf fprintf vfprintf dprintf fputs fputc putc putchar stat stat64 lstat lstat64"
	" fstat fstat64 fseek ftell fclose pclose fflush fileno closedir pipe sem_wait sem_post open"
	" open64 openat openat64 chmod creat creat64 fchmod chown lchown fchown access unlinkat read"
	" write recv send pread pwrite pread64 pwrite64 readv writev sendmsg recvmsg readlink"
	" ftruncate lseek lseek64 close dup dup2 fsync fdatasync epoll_create epoll_create1 listen"
	" shutdown fcntl fcntl64 ioctl fallocate fallocate64 poll ppoll select pselect epoll_ctl"
	" epoll_wait epoll_pwait socket bind connect accept accept4 inet_pton fork setuid seteuid"
	" setgid setegid setreuid setregid setresuid setresgid wait waitpid prctl syscall signal"
	" sigaction sigaddset sigdelset sigismember sigprocmask raise kill nanosleep usleep"
	" gettimeofday clock_gettime clock_settime clock_getres __read_chk __recv_chk __poll_chk ";
static const char fail_with_null[] =
	" malloc valloc pvalloc calloc aligned_alloc memalign strdup strndup realpath fopen fopen64"
	" popen freopen fdopen getcwd opendir inet_ntop __realpath_chk __getcwd_chk ";

/* The word for it in the tables, with its spaces, and its prototype. */
static const struct libc_prototype *find_prototype(const char *name, size_t length, char **word)
{
	free(*word);
	*word = format_string(" %.*s ", (int)length, name);
	for (size_t i = 0; i < COUNT_OF(prototypes); i++) {
		if (strstr(prototypes[i].names, *word))
			return &prototypes[i];
	}
	return NULL;
}

static const struct libc_prototype *find_function(const char *function, char **word)
{
	/* glibc's headers put these in the place of the function that the source names. */
	static const struct {
		const char *prefix, *suffix;
	} spellings[] = { { "", "" },	      { "__isoc99_", "" }, { "__isoc23_", "" },
			  { "__xpg_", "" },   { "__", "_2" },	   { "", "_unlocked" },
			  { "__", "_time64" } };
	const struct libc_prototype *found = NULL;

	if (text_starts_with(function, "_Z"))
		return find_prototype(function, strlen("_Znw"), word);
	for (size_t i = 0; i < COUNT_OF(spellings) && !found; i++) {
		const char *prefix = spellings[i].prefix, *suffix = spellings[i].suffix;

		if (text_starts_with(function, prefix) &&
		    text_ends_with(function + strlen(prefix), suffix))
			found = find_prototype(function + strlen(prefix),
					       strlen(function) - strlen(prefix) - strlen(suffix),
					       word);
	}
	return found;
}

const struct libc_prototype *libc_prototype(const char *function)
{
	AUTO_FREE char *word = NULL;

	return find_function(function, &word);
}

void libc_expect_failure(const char *function, struct capture_item *result)
{
	AUTO_FREE char *word = NULL;
	const struct libc_prototype *prototype = find_function(function, &word);

	if (!prototype || result->place.is_in_floats || result->type == VALUE_STRUCT)
		return;
	if (strstr(fail_with_null, word))
		result->failure = FAILS_WITH_NULL;
	else if (strstr(fail_with_minus_one, word))
		result->failure = strstr(prototype->result, "32") ? FAILS_WITH_INT_MINUS_ONE :
								    FAILS_WITH_MINUS_ONE;
}
