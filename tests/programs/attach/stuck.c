/*
 * Has a thread stand at each of the worst places for an attach. When a line comes they all go on,
 * and it prints whatever went wrong. Then it starts over. x86-64 only.
 */
#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define CHECK(condition) ((condition) || printf("%s: %s\n", __func__, #condition))
#define LARGE (1 << 20)

static int release[2], bulk[2], stream[2];
static atomic_int standing;
static volatile char is_released;

/* These two stay within their first five bytes. The second is given the system call's number. */
long spin_in_prologue(volatile char *flag);
long block_in_prologue(long descriptor, void *to, long size, long number);
__asm__(".globl spin_in_prologue, block_in_prologue\n"
	".type spin_in_prologue, @function\n"
	"spin_in_prologue: .cfi_startproc\n"
	"	xor %eax, %eax\n"
	"1:	or (%rdi), %al\n"
	"	jz 1b\n"
	"	add $41, %eax\n"
	"	ret\n"
	".cfi_endproc\n"
	".size spin_in_prologue, . - spin_in_prologue\n"
	".p2align 4\n"
	".type block_in_prologue, @function\n"
	"block_in_prologue: .cfi_startproc\n"
	"	xchg %eax, %ecx\n"
	"	syscall\n"
	"	add $41, %rax\n"
	"	ret\n"
	".cfi_endproc\n"
	".size block_in_prologue, . - block_in_prologue\n");

static void stand(void)
{
	char byte;

	standing++;
	CHECK(read(release[0], &byte, 1) == 0);
}

/* It has one lock for all, as an allocator may. */
extern void *__libc_malloc(size_t size);
static pthread_mutex_t malloc_lock = PTHREAD_MUTEX_INITIALIZER;
static __thread volatile int stands_in_malloc;

void *malloc(size_t size)
{
	pthread_mutex_lock(&malloc_lock);
	if (stands_in_malloc)
		stand();
	void *block = __libc_malloc(size);

	pthread_mutex_unlock(&malloc_lock);
	return block;
}

APART void in_malloc(void)
{
	stands_in_malloc = 1;
	void *volatile block = malloc(1);

	stands_in_malloc = 0;
	free(block);
}

static int stand_in_callback(struct dl_phdr_info *info, size_t size, void *data)
{
	(void)info, (void)size, (void)data;
	stand();
	return 1;
}

APART void in_loader(void)
{
	CHECK(dl_iterate_phdr(stand_in_callback, NULL) == 1);
}

APART void in_patched_bytes(void)
{
	register double kept __asm__("xmm7") = 1.5;

	standing++;
	__asm__ volatile("call spin_in_prologue"
			 : "+x"(kept)
			 : "D"(&is_released)
			 : "rax", "memory");
	CHECK(kept == 1.5);
}

APART void in_moved_syscall(void)
{
	char byte;

	standing++;
	CHECK(block_in_prologue(release[0], &byte, 1, SYS_read) == 41);
}

APART void on_signal(int number)
{
	(void)number;
	stand();
	while (!is_released)
		sched_yield();
}

APART void in_handler(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR2 };
	static char room[1 << 16];
	int timer;

	sigaltstack(&(stack_t){ room, 0, sizeof(room) }, NULL);
	event._sigev_un._tid = gettid();
	syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer);
	syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 2000000 },
		NULL);
	CHECK(spin_in_prologue(&is_released) == 42);
	syscall(SYS_timer_delete, timer);
}

APART void in_epoll(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int poller = epoll_create1(0);

	epoll_ctl(poller, EPOLL_CTL_ADD, release[0], &event);
	standing++;
	CHECK(epoll_wait(poller, &event, 1, -1) == 1);
	close(poller);
}

APART void in_sigwait(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	standing++;
	CHECK(sigtimedwait(&set, NULL, &(struct timespec){ .tv_sec = 1000 }) == SIGUSR1);
}

APART void in_sleep(void)
{
	standing++;
	while (!is_released)
		CHECK(!nanosleep(&(struct timespec){ .tv_nsec = 20000000 }, NULL));
}

APART void in_write(void)
{
	static char bytes[LARGE];

	standing++;
	CHECK(write(bulk[1], bytes, sizeof(bytes)) == sizeof(bytes));
	close(bulk[1]);
}

APART void in_receive(void)
{
	char bytes[2];

	standing++;
	CHECK(recv(stream[0], bytes, sizeof(bytes), MSG_WAITALL) == sizeof(bytes));
}

static void *run(void *place)
{
	((void (*)(void))place)();
	return NULL;
}

int main(void)
{
	/* Once a thread is in malloc(), no other can start. */
	static void (*const places[])(
		void) = { in_patched_bytes, in_moved_syscall, in_handler, in_epoll,  in_sigwait,
			  in_sleep,	    in_write,	      in_receive, in_loader, in_malloc };
	enum { COUNT = sizeof(places) / sizeof(*places) };
	static char bytes[LARGE];
	pthread_t threads[COUNT];
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, NULL);
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK },
		  NULL);
	setvbuf(stdout, NULL, _IONBF, 0);
	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, stream));
	for (ssize_t size = 1; size > 0;) {
		standing = is_released = 0;
		CHECK(!pipe(release) && !pipe(bulk) && write(stream[1], "", 1) == 1);
		for (int i = 0; i < COUNT; i++) {
			pthread_create(&threads[i], NULL, run, places[i]);
			while (standing <= i)
				usleep(1000);
		}
		usleep(10000);
		puts("done");
		size = read(STDIN_FILENO, bytes, sizeof(bytes));
		is_released = 1;
		close(release[1]);
		kill(getpid(), SIGUSR1);
		CHECK(write(stream[1], "", 1) == 1);
		while (read(bulk[0], bytes, sizeof(bytes)) > 0)
			;
		for (int i = 0; i < COUNT; i++)
			pthread_join(threads[i], NULL);
		close(release[0]);
		close(bulk[0]);
	}
	return 0;
}
