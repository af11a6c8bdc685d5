#include "utils/record/channel.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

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

struct error *channel_open(struct channel *channel)
{
	struct stat namespace = { 0 };
	void *address;

	*channel = (struct channel){ 0 };
	TRY(make_segment(sizeof(struct session), &channel->segment, &address));
	struct session *session = channel->session = address;

	if (getrandom(&session->cookie, sizeof(session->cookie), GRND_INSECURE) < 0)
		session->cookie = (uint32_t)getpid();
	if (stat("/proc/self/ns/pid", &namespace))
		return error_hint(error_errno("cannot read /proc/self"), "mount /proc");
	session->magic = SESSION_MAGIC;
	session->size = sizeof(*session);
	session->recorder_pid = getpid();
	session->pid_namespace = (uint32_t) namespace.st_ino;
	take_recorder_lock(session);
	channel->assignment =
		format_string(SESSION_VARIABLE "=%d:%u", channel->segment, session->cookie);
	return channel_add_bank(channel);
}

/* The session stays mapped, since its mutex is on this thread's robust list until the end. */
void channel_close(struct channel *channel)
{
	if (!channel->session)
		return;
	channel->session->is_closed = true;
	VEC_FOR_EACH (bank, &channel->banks)
		shmdt(*bank);
	VEC_FREE(&channel->banks);
	free(TAKE(channel->assignment));
}

bool channel_has_guests(const struct channel *channel)
{
	struct shmid_ds status;

	return !shmctl(channel->segment, IPC_STAT, &status) && status.shm_nattch > 1;
}

size_t channel_ring_count(const struct channel *channel)
{
	return channel->banks.count * RINGS_PER_BANK;
}

struct ring *channel_ring(const struct channel *channel, size_t number)
{
	return (struct ring *)(channel->banks.items[number / RINGS_PER_BANK] +
			       number % RINGS_PER_BANK * RING_SIZE);
}

/* The thread that claims a ring sets its header, so a new ring takes no memory. */
struct error *channel_add_bank(struct channel *channel)
{
	size_t first = channel_ring_count(channel);
	void *address;
	int id;

	if (channel->banks.count == BANK_LIMIT)
		return error_new("%zu threads are alive, which is the limit", first);
	TRY(make_segment(BANK_SIZE, &id, &address));
	channel->session->banks[channel->banks.count] = id;
	VEC_PUSH(&channel->banks, address);
	for (size_t i = 0; i < RINGS_PER_BANK; i++)
		channel->session->ring_states[first + i] = RING_FREE;
	return NULL;
}

void channel_free_ring(struct channel *channel, size_t number, uint64_t bytes_used)
{
	/*
	 * The first rings pass from one short thread to the next, which then takes no page fault.
	 */
	if (number >= RINGS_PER_BANK || bytes_used > 16 * KIB)
		madvise(channel_ring(channel, number), RING_SIZE, MADV_REMOVE);
	channel->session->ring_states[number] = RING_FREE;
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
