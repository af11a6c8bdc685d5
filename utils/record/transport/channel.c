#include "utils/record/transport/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "utils/base/log.h"
#include "utils/protocol/fd_socket.h"

_Static_assert(sizeof(pthread_mutex_t) <= sizeof(((struct session *)0)->recorder_lock),
	       "the mutex must fit");

static struct error *make_segment(size_t size, int *id, void **address)
{
	*id = shmget(IPC_PRIVATE, size, IPC_CREAT | SHM_NORESERVE | 0600);
	*address = *id < 0 ? MAP_FAILED : shmat(*id, NULL, 0);
	struct error *error =
		*address == MAP_FAILED ? error_errno("cannot get shared memory") : NULL;

	if (*id >= 0)
		shmctl(*id, IPC_RMID, NULL);
	return error_hint(error, "raise the limits that 'ipcs -l' and 'ulimit -v' show");
}

static bool is_in_file(const struct channel *channel)
{
	return channel->address.segment == NO_SEGMENT;
}

static struct error *map_part(const struct channel *channel, uint64_t offset, size_t size,
			      void **address)
{
	*address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
			(int)channel->address.descriptor, (off_t)offset);
	return *address != MAP_FAILED ?
		       NULL :
		       error_hint(error_errno("cannot get shared memory"), "raise 'ulimit -v'");
}

static struct error *make_session(struct channel *channel, const char *name, void **address)
{
	int made = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	/* In the place of a closed stderr, it would take the messages. */
	int file = made < 0 ? made : fcntl(made, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	struct rlimit limit;

	if (file < 0)
		return error_hint(error_errno("cannot get shared memory"), "raise 'ulimit -n'");
	close(made);
	channel->address.descriptor = (uint32_t)file;
	channel->address.segment = NO_SEGMENT;
	if (!getrlimit(RLIMIT_FSIZE, &limit) &&
	    limit.rlim_cur < BANK_OFFSET(channel->throttles, BANK_LIMIT))
		return make_segment(SESSION_SIZE, (int *)&channel->address.segment, address);
	/* The seal keeps a guest from taking the recorder's pages away. */
	if (ftruncate(file, (off_t)BANK_OFFSET(channel->throttles, BANK_LIMIT)) ||
	    fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL))
		return error_errno("cannot get shared memory");
	return map_part(channel, 0, SESSION_SIZE, address);
}

static uint32_t random_number(void)
{
	uint32_t number;

	return getrandom(&number, sizeof(number), GRND_INSECURE) < 0 ? (uint32_t)getpid() : number;
}

static pthread_mutex_t *recorder_lock(struct session *session)
{
	return (pthread_mutex_t *)session->recorder_lock;
}

static void take_recorder_lock(struct session *session)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(recorder_lock(session), &attributes);
	pthread_mutexattr_destroy(&attributes);
	pthread_mutex_lock(recorder_lock(session));
}

struct error *channel_open(struct channel *channel, pid_t root, bool throttles)
{
	const struct session_address *at = &channel->address;
	struct stat namespace = { 0 };
	void *address = NULL;

	*channel = (struct channel){ .throttles = throttles,
				     .address = { .pid = (uint32_t)getpid(),
						  .name = random_number(),
						  .cookie = random_number() } };
	AUTO_FREE char *name = format_string(SESSION_NAME_PREFIX "%u", at->name);

	TRY(make_session(channel, name, &address));
	struct session *session = channel->session = address;

	session->cookie = at->cookie;
	session->throttles = throttles;
	if (stat("/proc/self/ns/pid", &namespace))
		return error_hint(error_errno("cannot read /proc/self"), "mount /proc");
	session->magic = SESSION_MAGIC;
	session->size = sizeof(*session);
	session->recorder_pid = getpid();
	session->pid_namespace = (uint32_t) namespace.st_ino;
	take_recorder_lock(session);
	channel->assignment = format_string(SESSION_VARIABLE "=%u:%u:%u:%u:%u", at->pid,
					    at->descriptor, at->segment, at->name, at->cookie);
	channel->fd_socket = fd_socket_open(name, at->cookie, root);
	if (!channel->fd_socket)
		log_verbose("no socket for other users' processes: %s", strerror(errno));
	fd_socket_offer(channel->fd_socket, (int)at->descriptor, true);
	return channel_add_bank(channel);
}

/* The session stays mapped, since its mutex is on this thread's robust list until the end. */
void channel_close(struct channel *channel)
{
	if (!channel->session)
		return;
	channel->session->is_closed = true;
	channel->session->ring_supply++;
	futex_wake_all(&channel->session->ring_supply);
	fd_socket_close(TAKE(channel->fd_socket));
	close((int)channel->address.descriptor);
	VEC_FOR_EACH (bank, &channel->banks)
		munmap(*bank, BANK_SIZE(channel->throttles));
	VEC_FREE(&channel->banks);
	free(TAKE(channel->assignment));
}

bool channel_has_guests(const struct channel *channel)
{
	struct shmid_ds status;

	if (!is_in_file(channel))
		return !shmctl((int)channel->address.segment, IPC_STAT, &status) &&
		       status.shm_nattch > 1;
	if (flock((int)channel->address.descriptor, LOCK_EX | LOCK_NB))
		return true;
	flock((int)channel->address.descriptor, LOCK_UN);
	return false;
}

size_t channel_free_ring_count(const struct channel *channel)
{
	size_t count = 0;

	for (size_t bank = 0; bank < channel->banks.count; bank++)
		count += (size_t)__builtin_popcountll(channel->session->free_rings[bank]);
	return count;
}

size_t channel_ring_count(const struct channel *channel)
{
	return channel->banks.count * RINGS_PER_BANK;
}

struct ring *channel_ring(const struct channel *channel, size_t number)
{
	return (struct ring *)(channel->banks.items[number / RINGS_PER_BANK] +
			       number % RINGS_PER_BANK * RING_SPAN(channel->throttles));
}

/* The thread that claims a ring sets its header, so a new ring takes no memory. */
struct error *channel_add_bank(struct channel *channel)
{
	struct session *session = channel->session;
	size_t bank = channel->banks.count;
	void *address;

	if (bank == BANK_LIMIT)
		return error_new("%zu threads are alive, which is the limit",
				 channel_ring_count(channel));
	TRY(is_in_file(channel) ?
		    map_part(channel, BANK_OFFSET(channel->throttles, bank),
			     BANK_SIZE(channel->throttles), &address) :
		    make_segment(BANK_SIZE(channel->throttles), &session->banks[bank], &address));
	VEC_PUSH(&channel->banks, address);
	session->free_rings[bank] = UINT64_MAX;
	return NULL;
}

void channel_free_ring(struct channel *channel, size_t number, uint64_t bytes_used)
{
	/*
	 * The first rings pass from one short thread to the next, which then takes no page fault.
	 */
	if (number >= RINGS_PER_BANK || bytes_used > 16 * KIB)
		madvise(channel_ring(channel, number), RING_SIZE, MADV_REMOVE);
	channel->session->free_rings[number / RINGS_PER_BANK] |= 1ULL << number % RINGS_PER_BANK;
}

void futex_wake_all(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}

void bell_ring(struct bell *bell)
{
	int saved_errno = errno;

	bell->rings++;
	futex_wake_all(&bell->rings);
	errno = saved_errno;
}

void bell_wait(struct bell *bell, uint32_t seen, uint64_t timeout_ns)
{
	const long timeout[2] = { (long)(timeout_ns / NS_PER_S), (long)(timeout_ns % NS_PER_S) };

	/* Sequentially consistent, as in recorder_ring_bell(). */
	bell->has_sleeper = true;
	syscall(SYS_futex, &bell->rings, FUTEX_WAIT, seen, timeout);
	bell->has_sleeper = false;
}

/* kill() takes the id of any thread. A main thread counts as alive until its process is reaped. */
bool thread_is_gone(int32_t tid)
{
	return tid <= 0 || (kill(tid, 0) && errno == ESRCH);
}
