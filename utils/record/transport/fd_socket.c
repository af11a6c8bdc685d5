#include "utils/record/transport/fd_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/map.h"
#include "utils/protocol/fd_socket.h"

struct fd_socket {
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

static bool is_guest(const struct fd_socket *fd_socket, int connection)
{
	struct ucred peer;

	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }))
		return false;
	/* An ancestor that ends during the walk breaks it, and the process has a new parent. */
	for (int attempt = 0; attempt < 3; attempt++) {
		for (pid_t pid = peer.pid; pid > 0; pid = parent_of(pid)) {
			if (pid == fd_socket->root)
				return true;
		}
	}
	return false;
}

/* Opens it anew, so that guests share no offset and no lock. */
static int open_offered(struct fd_socket *fd_socket, uint32_t number)
{
	AUTO_FREE char *path = format_string("/proc/self/fd/%u", number);

	pthread_mutex_lock(&fd_socket->lock);
	const uint64_t *is_writable = map_find(&fd_socket->offers, number);
	int descriptor =
		is_writable ? open(path, (*is_writable ? O_RDWR : O_RDONLY) | O_CLOEXEC) : -1;

	pthread_mutex_unlock(&fd_socket->lock);
	return descriptor;
}

static void answer(const struct fd_socket *fd_socket, int connection, int descriptor)
{
	struct fd_socket_message message = { .number = fd_socket->cookie };

	sendmsg(connection, fd_socket_message_prepare(&message, descriptor), MSG_NOSIGNAL);
}

static void take_in(struct fd_socket *fd_socket, int connection)
{
	struct fd_socket_message message = { 0 };

	answer(fd_socket, connection, -1);
	if (recvmsg(connection, fd_socket_message_prepare(&message, -1), MSG_CMSG_CLOEXEC) < 0 ||
	    fd_socket_message_descriptor(&message) < 0)
		return;
	pthread_mutex_lock(&fd_socket->lock);
	VEC_PUSH(&fd_socket->handed_in, fd_socket_message_descriptor(&message));
	pthread_mutex_unlock(&fd_socket->lock);
	answer(fd_socket, connection, -1);
}

static void serve(struct fd_socket *fd_socket, int connection)
{
	/* A guest that was stopped must not hold up the others for ever. */
	const struct timeval patience = { .tv_sec = 10 };
	uint32_t number;

	setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (recv(connection, &number, sizeof(number), 0) != sizeof(number))
		return;
	if (number == FD_SOCKET_HAND_IN) {
		take_in(fd_socket, connection);
		return;
	}
	int descriptor = open_offered(fd_socket, number);

	if (descriptor < 0)
		return;
	answer(fd_socket, connection, descriptor);
	close(descriptor);
}

static void *run(void *argument)
{
	struct fd_socket *fd_socket = argument;

	for (int connection;
	     (connection = accept4(fd_socket->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
		if (is_guest(fd_socket, connection))
			serve(fd_socket, connection);
		close(connection);
	}
	shutdown(fd_socket->socket, SHUT_RDWR);
	return NULL;
}

static bool start(struct fd_socket *fd_socket, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char *end = stpncpy(address.sun_path + 1, name, sizeof(address.sun_path) - 2);
	pthread_attr_t attributes;
	sigset_t all;

	if (bind(fd_socket->socket, (struct sockaddr *)&address,
		 (socklen_t)(end - (char *)&address)) ||
	    listen(fd_socket->socket, SOMAXCONN))
		return false;
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	errno = pthread_create(&fd_socket->thread, &attributes, run, fd_socket);
	pthread_attr_destroy(&attributes);
	return !errno;
}

struct fd_socket *fd_socket_open(const char *name, uint32_t cookie, pid_t root)
{
	struct fd_socket *fd_socket = NEW(struct fd_socket);

	fd_socket->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	fd_socket->cookie = cookie;
	fd_socket->root = root;
	pthread_mutex_init(&fd_socket->lock, NULL);
	if (fd_socket->socket >= 0 && start(fd_socket, name))
		return fd_socket;
	int cause = errno;

	if (fd_socket->socket >= 0)
		close(fd_socket->socket);
	free(fd_socket);
	errno = cause;
	return NULL;
}

void fd_socket_offer(struct fd_socket *fd_socket, int descriptor, bool is_writable)
{
	if (!fd_socket)
		return;
	/* A memfd starts as anyone's, so another user could open it again for writing. */
	fchmod(descriptor, S_IRUSR | S_IWUSR);
	pthread_mutex_lock(&fd_socket->lock);
	*map_at(&fd_socket->offers, (uint32_t)descriptor) = is_writable;
	pthread_mutex_unlock(&fd_socket->lock);
}

int fd_socket_take(struct fd_socket *fd_socket, uint64_t inode)
{
	struct stat status;
	int found = -1;

	if (!fd_socket)
		return found;
	pthread_mutex_lock(&fd_socket->lock);
	VEC_FOR_EACH (descriptor, &fd_socket->handed_in) {
		if (!fstat(*descriptor, &status) && status.st_ino == inode) {
			found = *descriptor;
			*descriptor = fd_socket->handed_in.items[--fd_socket->handed_in.count];
			break;
		}
	}
	pthread_mutex_unlock(&fd_socket->lock);
	return found;
}

void fd_socket_close(struct fd_socket *fd_socket)
{
	if (!fd_socket)
		return;
	shutdown(fd_socket->socket, SHUT_RDWR);
	pthread_join(fd_socket->thread, NULL);
	close(fd_socket->socket);
	map_free(&fd_socket->offers);
	VEC_FOR_EACH (descriptor, &fd_socket->handed_in)
		close(*descriptor);
	VEC_FREE(&fd_socket->handed_in);
	free(fd_socket);
}
