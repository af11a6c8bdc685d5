#include "utils/record/door.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/door.h"
#include "utils/base/file.h"
#include "utils/base/map.h"

struct door {
	int socket;
	uint32_t cookie;
	pid_t root;
	pthread_t thread;
	pthread_mutex_t lock; /* for the rest */
	struct map offers; /* descriptor -> whether it is writable */
	VEC(int) handed_in;
};

/* 0 if there is none, or the process is gone. */
static pid_t parent_of(pid_t pid)
{
	AUTO_FREE char *path = format_string("/proc/%d/stat", pid);
	AUTO_VEC byte_vec text = { 0 };
	AUTO(error_free) struct error *error = file_read(path, 64 * KIB, &text);
	const char *name_end = error ? NULL : strrchr((char *)text.items, ')');

	return name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
}

static bool is_guest(const struct door *door, int connection)
{
	struct ucred peer;

	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }))
		return false;
	/* An ancestor that ends during the walk breaks it, and the process has a new parent. */
	for (int attempt = 0; attempt < 3; attempt++) {
		for (pid_t pid = peer.pid; pid > 0; pid = parent_of(pid)) {
			if (pid == door->root)
				return true;
		}
	}
	return false;
}

/* Opens it anew, so that guests share no offset and no lock. */
static int open_offered(struct door *door, uint32_t number)
{
	AUTO_FREE char *path = format_string("/proc/self/fd/%u", number);

	pthread_mutex_lock(&door->lock);
	const uint64_t *is_writable = map_find(&door->offers, number);
	int descriptor =
		is_writable ? open(path, (*is_writable ? O_RDWR : O_RDONLY) | O_CLOEXEC) : -1;

	pthread_mutex_unlock(&door->lock);
	return descriptor;
}

static void answer(const struct door *door, int connection, int descriptor)
{
	struct door_message message = { .number = door->cookie };

	sendmsg(connection, door_message_prepare(&message, descriptor), MSG_NOSIGNAL);
}

static void take_in(struct door *door, int connection)
{
	struct door_message message = { 0 };

	answer(door, connection, -1);
	if (recvmsg(connection, door_message_prepare(&message, -1), MSG_CMSG_CLOEXEC) < 0 ||
	    door_message_descriptor(&message) < 0)
		return;
	pthread_mutex_lock(&door->lock);
	VEC_PUSH(&door->handed_in, door_message_descriptor(&message));
	pthread_mutex_unlock(&door->lock);
	answer(door, connection, -1);
}

static void serve(struct door *door, int connection)
{
	/* A guest that was stopped must not hold up the others for ever. */
	const struct timeval patience = { .tv_sec = 10 };
	uint32_t number;

	setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (recv(connection, &number, sizeof(number), 0) != sizeof(number))
		return;
	if (number == DOOR_HAND_IN) {
		take_in(door, connection);
		return;
	}
	int descriptor = open_offered(door, number);

	if (descriptor < 0)
		return;
	answer(door, connection, descriptor);
	close(descriptor);
}

static void *run(void *argument)
{
	struct door *door = argument;

	for (int connection; (connection = accept4(door->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
		if (is_guest(door, connection))
			serve(door, connection);
		close(connection);
	}
	shutdown(door->socket, SHUT_RDWR);
	return NULL;
}

static bool start(struct door *door, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char *end = stpncpy(address.sun_path + 1, name, sizeof(address.sun_path) - 2);
	pthread_attr_t attributes;
	sigset_t all;

	if (bind(door->socket, (struct sockaddr *)&address, (socklen_t)(end - (char *)&address)) ||
	    listen(door->socket, SOMAXCONN))
		return false;
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	errno = pthread_create(&door->thread, &attributes, run, door);
	pthread_attr_destroy(&attributes);
	return !errno;
}

struct door *door_open(const char *name, uint32_t cookie, pid_t root)
{
	struct door *door = NEW(struct door);

	door->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	door->cookie = cookie;
	door->root = root;
	pthread_mutex_init(&door->lock, NULL);
	if (door->socket >= 0 && start(door, name))
		return door;
	int cause = errno;

	if (door->socket >= 0)
		close(door->socket);
	free(door);
	errno = cause;
	return NULL;
}

void door_offer(struct door *door, int descriptor, bool is_writable)
{
	if (!door)
		return;
	/* A memfd starts as anyone's, so another user could open it again for writing. */
	fchmod(descriptor, S_IRUSR | S_IWUSR);
	pthread_mutex_lock(&door->lock);
	*map_at(&door->offers, (uint32_t)descriptor) = is_writable;
	pthread_mutex_unlock(&door->lock);
}

int door_take(struct door *door, uint64_t inode)
{
	struct stat status;
	int found = -1;

	if (!door)
		return found;
	pthread_mutex_lock(&door->lock);
	VEC_FOR_EACH (descriptor, &door->handed_in) {
		if (!fstat(*descriptor, &status) && status.st_ino == inode) {
			found = *descriptor;
			*descriptor = door->handed_in.items[--door->handed_in.count];
			break;
		}
	}
	pthread_mutex_unlock(&door->lock);
	return found;
}

void door_close(struct door *door)
{
	if (!door)
		return;
	shutdown(door->socket, SHUT_RDWR);
	pthread_join(door->thread, NULL);
	close(door->socket);
	map_free(&door->offers);
	VEC_FOR_EACH (descriptor, &door->handed_in)
		close(*descriptor);
	VEC_FREE(&door->handed_in);
	free(door);
}
