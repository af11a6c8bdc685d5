#include "libmcount/access.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libmcount/surroundings.h"
#include "utils/protocol/fd_socket.h"

struct session *session;

static struct session_address address;
/*
 * Where each part of the session's file ends: the session, and then the banks. Banks with counters
 * are larger, so a process that has had sessions of both kinds has two sets.
 */
static _Atomic uintptr_t sets_of_ends[2][1 + BANK_LIMIT], *part_ends;

static char session_path[sizeof("/proc/4294967295/fd/4294967295")];
static char session_name[sizeof(SESSION_NAME_PREFIX "4294967295")];

/* The /proc of another pid namespace, or of a later time, may have any process at that number. */
static bool proc_shows_recorder(void)
{
	char link[sizeof("/memfd:") + sizeof(session_name)] = "";
	const char *name = link + strlen("/memfd:");

	SYSCALL(readlinkat, AT_FDCWD, session_path, link, sizeof(link) - 1);
	return text_after(name, session_name);
}

static bool send_message(long fd_socket, uint32_t number, int descriptor)
{
	struct fd_socket_message message = { .number = number };

	return SYSCALL(sendmsg, fd_socket, fd_socket_message_prepare(&message, descriptor),
		       MSG_NOSIGNAL) > 0;
}

/* Anyone may take the fd socket's name in another network namespace, or once the recorder has
 * ended. */
static bool receive_from_recorder(long fd_socket, int *descriptor)
{
	struct fd_socket_message message = { 0 };
	struct msghdr *header = fd_socket_message_prepare(&message, -1);
	long size;

	while ((size = SYSCALL(recvmsg, fd_socket, header, MSG_CMSG_CLOEXEC)) == -EINTR)
		;
	*descriptor = fd_socket_message_descriptor(&message);
	if (size > 0 && message.number == address.cookie)
		return true;
	if (*descriptor >= 0)
		SYSCALL(close, *descriptor);
	*descriptor = -1;
	return false;
}

/* Gives the descriptor that was asked for, or a negated errno. */
static long visit_fd_socket(uint32_t number, int handed_in)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	size_t name_size = (size_t)(put_text(name.sun_path + 1, session_name) - (char *)&name);
	long fd_socket = SYSCALL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), result;
	int descriptor = -1;

	if (syscall_failed(fd_socket))
		return fd_socket;
	while ((result = SYSCALL(connect, fd_socket, &name, name_size)) == -EINTR)
		;
	if (!result && send_message(fd_socket, number, -1) &&
	    receive_from_recorder(fd_socket, &descriptor) && number == FD_SOCKET_HAND_IN &&
	    send_message(fd_socket, number, handed_in))
		receive_from_recorder(fd_socket, &descriptor);
	SYSCALL(close, fd_socket);
	return descriptor < 0 ? -EACCES : descriptor;
}

static long ask_at_fd_socket(uint32_t number)
{
	return visit_fd_socket(number, -1);
}

void access_hand_in(int descriptor)
{
	visit_fd_socket(FD_SOCKET_HAND_IN, descriptor);
}

long access_file(const char *path, int flags)
{
	const char *number = path + strlen(path);
	long result = proc_shows_recorder() ?
			      SYSCALL(openat, AT_FDCWD, path, flags | O_CLOEXEC | O_LARGEFILE) :
			      -ENOENT;

	while (number > path && number[-1] != '/')
		number--;
	return syscall_failed(result) ? ask_at_fd_socket(take_decimal(&number)) : result;
}

/* `place` is 0 for anywhere. */
static long map_part(uintptr_t place, uint64_t offset, size_t size)
{
	long descriptor = access_file(session_path, O_RDWR);

	if (syscall_failed(descriptor))
		return descriptor;
	long result = map_memory(place, size, PROT_READ | PROT_WRITE,
				 MAP_SHARED | (place ? MAP_FIXED : 0), (int)descriptor, offset);

	/* The lock lasts as long as the mapping, and tells the recorder that it has guests. */
	SYSCALL(flock, descriptor, LOCK_SH | LOCK_NB);
	SYSCALL(close, descriptor);
	return result;
}

static bool is_in_file(void)
{
	return address.segment == NO_SEGMENT;
}

void access_prepare(const char **text)
{
	address.pid = take_decimal(text);
	address.descriptor = take_decimal(text);
	address.segment = take_decimal(text);
	address.name = take_decimal(text);
	address.cookie = take_decimal(text);
	put_decimal(put_text(put_decimal(put_text(session_path, "/proc/"), address.pid), "/fd/"),
		    address.descriptor);
	put_decimal(put_text(session_name, SESSION_NAME_PREFIX), address.name);
}

static size_t bank_size(void)
{
	return BANK_SIZE(session->throttles);
}

static void choose_ends(const struct session *found)
{
	part_ends = sets_of_ends[found->throttles != 0];
	part_ends[0] = (uintptr_t)found + SESSION_SIZE;
}

/* A thread may still have the old addresses in hand, so those have to stay good. */
static bool replace_session(long start)
{
	if (syscall_failed(SYSCALL(mremap, start, SESSION_SIZE, SESSION_SIZE,
				   MREMAP_MAYMOVE | MREMAP_FIXED, session)))
		return false;
	choose_ends(session);
	for (size_t bank = 0; bank < BANK_LIMIT; bank++) {
		uintptr_t place = part_ends[1 + bank] - bank_size();

		if (!part_ends[1 + bank])
			continue;
		if (syscall_failed(
			    map_part(place, BANK_OFFSET(session->throttles, bank), bank_size())))
			part_ends[1 + bank] = 0;
		else
			SYSCALL(madvise, place, bank_size(), MADV_DONTDUMP);
	}
	return true;
}

void access_clear_rings(void)
{
	for (size_t bank = 0; bank < BANK_LIMIT; bank++) {
		if (part_ends[1 + bank])
			SYSCALL(madvise, part_ends[1 + bank] - bank_size(), bank_size(),
				MADV_REMOVE);
	}
}

struct session *access_session(void)
{
	long start = is_in_file() ? map_part(0, 0, SESSION_SIZE) :
				    SYSCALL(shmat, address.segment, NULL, 0);
	struct session *found = (struct session *)start;

	if (syscall_failed(start))
		return NULL;
	/* A segment's number may have passed to another since the recorder ended. */
	if (found->magic != SESSION_MAGIC || found->size != sizeof(*found) ||
	    found->cookie != address.cookie) {
		if (is_in_file())
			SYSCALL(munmap, start, SESSION_SIZE);
		else
			SYSCALL(shmdt, start);
		return NULL;
	}
	if (session)
		return replace_session(start) ? session : NULL;
	choose_ends(found);
	return found;
}

bool access_outlasts_exec(void)
{
	/* faccessat() judges by the real ids and drops capabilities, as exec will. */
	bool is_open = proc_shows_recorder() && !SYSCALL(faccessat, AT_FDCWD, session_path, W_OK);

	if (!is_in_file()) {
		long start = is_open ? SYSCALL(shmat, address.segment, NULL, 0) : -EACCES;

		return !syscall_failed(start) && !SYSCALL(shmdt, start);
	}
	if (is_open)
		return true;
	long descriptor = ask_at_fd_socket(address.descriptor);

	return !syscall_failed(descriptor) && !SYSCALL(close, descriptor);
}

/*
 * Given an old size of 0, mremap() maps the same file again from that place on. So the last page of
 * one part leads to the next, with no descriptor and no permission.
 */
static long map_after_earlier_part(size_t bank)
{
	size_t part = bank;

	while (!part_ends[part])
		part--;
	for (uintptr_t page = part_ends[part] - page_size, spent = 0;; part++, spent = page) {
		long next = SYSCALL(mremap, page, 0, page_size + bank_size(), MREMAP_MAYMOVE);

		if (spent)
			SYSCALL(munmap, spent, page_size);
		if (syscall_failed(next))
			return next;
		SYSCALL(munmap, next, part == bank ? page_size : bank_size());
		if (part == bank)
			return next + (long)page_size;
		page = (uintptr_t)next + bank_size();
	}
}

static long map_bank(size_t bank)
{
	if (!is_in_file())
		return SYSCALL(shmat, session->banks[bank], NULL, 0);
	/* qemu aborts at that use of mremap(), and valgrind refuses it. */
	long start = session->is_emulated ? -ENOSYS : map_after_earlier_part(bank);

	return syscall_failed(start) ?
		       map_part(0, BANK_OFFSET(session->throttles, bank), bank_size()) :
		       start;
}

struct ring *access_ring(size_t number)
{
	_Atomic uintptr_t *end = &part_ends[1 + number / RINGS_PER_BANK];

	if (!*end) {
		long start = map_bank(number / RINGS_PER_BANK);

		if (syscall_failed(start))
			return NULL;
		SYSCALL(madvise, start, bank_size(), MADV_DONTDUMP);
		if (!atomic_compare_exchange_strong(end, &(uintptr_t){ 0 },
						    (uintptr_t)start + bank_size()))
			SYSCALL(munmap, start, bank_size());
	}
	return (struct ring *)(*end - bank_size() +
			       number % RINGS_PER_BANK * RING_SPAN(session->throttles));
}
