/*
 * Has a thread stand at each of the worst places for an attach. When a line comes they all go on,
 * and it prints whatever went wrong. Then it starts over.
 */
#define _GNU_SOURCE
#include <link.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define CHECK(condition) ((condition) || printf("%s: %s\n", __func__, #condition))
#define LARGE (1 << 20)

static int release[2], bulk[2], stream[2];
static atomic_int standing;
static volatile char is_released;

/* These two stay within the bytes that are patched. The second is given the system call's number.
 */
#if defined(__x86_64__)
#define SPIN "xor %eax, %eax; 1: or (%rdi), %al; jz 1b; add $41, %eax; ret"
#define BLOCK "xchg %eax, %ecx; syscall; add $41, %rax; ret"
#define CALL_SPIN "mov %1, %%rdi; call spin_in_prologue"
#define SPIN_CHANGES "rax", "rdi"
#define IN_VECTOR "+x"
#elif defined(__aarch64__)
#define SPIN "1: ldrb w1, [x0]; cbz w1, 1b; add x0, x1, #41; ret"
#define BLOCK "mov x8, x3; svc 0; add x0, x0, #41; ret"
#define CALL_SPIN "mov x0, %1; bl spin_in_prologue"
#define SPIN_CHANGES "x0", "x1", "x30"
#define IN_VECTOR "+w"
#else
#define SPIN \
	"1: ldrb r1, [r0]; cmp r1, #0; ite ne; movne r2, #42; moveq r2, #0; cmp r2, #0; beq 1b; mov r0, r2; bx lr"
#define BLOCK \
	"mov ip, r7; mov r7, r3; svc 0; cmp r0, #1; beq block_in_prologue; mov r7, ip; adds r0, #41; bx lr"
#define CALL_SPIN "mov r0, %1; bl spin_in_prologue"
#define SPIN_CHANGES "r0", "r1", "r2", "lr"
#define IN_VECTOR "+w"
#endif
#define DEFINE(name, code) \
	__asm__(".text; .p2align 4; .globl " name "; .type " name ", %function\n" name \
		": .cfi_startproc; " code "; .cfi_endproc; .size " name ", . - " name)

long spin_in_prologue(volatile char *flag);
long block_in_prologue(long descriptor, void *to, long size, long number);
DEFINE("spin_in_prologue", SPIN);
DEFINE("block_in_prologue", BLOCK);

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
	double kept = 1.5;

	standing++;
	__asm__ volatile(CALL_SPIN
			 : IN_VECTOR(kept)
			 : "r"(&is_released)
			 : SPIN_CHANGES, "cc", "memory");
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
	static char room[1 << 18];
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

static unsigned char pattern[LARGE];

/* Takes the pattern once it is released, with at most one descriptor. */
static void *check_pattern(void *end)
{
	unsigned char bytes[4096];
	char control[CMSG_SPACE(sizeof(int))];
	size_t total = 0, descriptors = 0;

	CHECK(read(release[0], bytes, 1) == 0);
	for (ssize_t size = 1; size > 0; total += (size_t)size) {
		struct msghdr message = { .msg_iov = &(struct iovec){ bytes, sizeof(bytes) },
					  .msg_iovlen = 1,
					  .msg_control = control,
					  .msg_controllen = sizeof(control) };

		size = recvmsg((int)(long)end, &message, 0);
		CHECK(total + (size_t)size <= LARGE &&
		      !memcmp(bytes, pattern + total, (size_t)size));
		if (message.msg_controllen && ++descriptors)
			close(*(int *)CMSG_DATA(CMSG_FIRSTHDR(&message)));
	}
	CHECK(total == LARGE && descriptors <= 1);
	close((int)(long)end);
	return NULL;
}

static void send_pattern(ssize_t (*sender)(int socket, struct iovec *parts, int count))
{
	struct iovec parts[] = { { pattern, 7 },
				 { pattern + 7, LARGE / 2 - 7 },
				 { NULL, 0 },
				 { pattern + LARGE / 2, LARGE / 2 } };
	pthread_t reader;
	int ends[2];

	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	pthread_create(&reader, NULL, check_pattern, (void *)(long)ends[0]);
	standing++;
	CHECK(sender(ends[1], parts, 4) == LARGE && parts[1].iov_base == pattern + 7);
	close(ends[1]);
	pthread_join(reader, NULL);
}

static ssize_t by_writev(int socket, struct iovec *parts, int count)
{
	return writev(socket, parts, count);
}

static ssize_t by_long_vector(int socket, struct iovec *parts, int count)
{
	struct iovec many[1024];

	for (int i = 0; i < 1024; i++)
		many[i] = (struct iovec){ pattern + LARGE / 1024 * i, LARGE / 1024 };
	(void)parts, (void)count;
	return writev(socket, many, 1024);
}

static ssize_t by_sendmsg(int socket, struct iovec *parts, int count)
{
	struct {
		struct cmsghdr header;
		int descriptor;
	} control = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS }, STDIN_FILENO };

	return sendmsg(
		socket,
		&(struct msghdr){ NULL, 0, parts, (size_t)count, &control, sizeof(control), 0 }, 0);
}

static ssize_t by_sendfile(int socket, struct iovec *parts, int count)
{
	int file = memfd_create("pattern", 0);
	ssize_t sent = sendfile(socket, file, &(off_t){ 0 }, (size_t)writev(file, parts, count));

	close(file);
	return sent;
}

APART void in_writev(void)
{
	send_pattern(by_writev);
}

APART void in_long_vector(void)
{
	send_pattern(by_long_vector);
}

APART void in_sendmsg(void)
{
	send_pattern(by_sendmsg);
}

APART void in_sendfile(void)
{
	send_pattern(by_sendfile);
}

/* Containers often forbid io_uring. */
APART void in_ring(void)
{
	struct io_uring_params layout = { 0 };
	int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
	char *queue = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry =
		mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);

	standing++;
	if (ring < 0)
		return;
	*entry = (struct io_uring_sqe){ .opcode = IORING_OP_POLL_ADD,
					.fd = release[0],
					.poll_events = POLLIN };
	*(unsigned *)(queue + layout.sq_off.tail) = 1;
	CHECK(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1 &&
	      is_released);
	close(ring);
}

APART void in_receive(void)
{
	char bytes[2];

	standing++;
	CHECK(recv(stream[0], bytes, sizeof(bytes), MSG_WAITALL) == sizeof(bytes));
}

static void *send_when_released(void *end)
{
	char byte;

	CHECK(read(release[0], &byte, 1) == 0 && write((int)(long)end, "cde", 3) == 3);
	return NULL;
}

APART void in_recvmsg(void)
{
	char bytes[5];
	struct iovec parts[] = { { bytes, 3 }, { bytes + 3, 2 } };
	pthread_t sender;
	int ends[2];

	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends) && write(ends[1], "ab", 2) == 2);
	pthread_create(&sender, NULL, send_when_released, (void *)(long)ends[1]);
	standing++;
	CHECK(recvmsg(ends[0], &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 },
		      MSG_WAITALL) == 5 &&
	      !memcmp(bytes, "abcde", 5));
	pthread_join(sender, NULL);
	close(ends[0]);
	close(ends[1]);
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
		void) = { in_patched_bytes, in_moved_syscall, in_handler,     in_epoll,
			  in_sigwait,	    in_sleep,	      in_write,	      in_receive,
			  in_writev,	    in_sendmsg,	      in_long_vector, in_recvmsg,
			  in_sendfile,	    in_ring,	      in_loader,      in_malloc };
	enum { COUNT = sizeof(places) / sizeof(*places) };
	static char bytes[LARGE];
	pthread_t threads[COUNT];
	sigset_t set;

	for (int i = 0; i < LARGE; i++)
		pattern[i] = (unsigned char)(i % 251);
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
