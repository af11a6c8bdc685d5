#include "utils/record/transport/fd_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/map.h"
#include "utils/base/threads.h"
#include "utils/protocol/fd_socket.h"
#include "utils/record/target/proc.h"

/* An abstract socket belongs to one network namespace. */
struct listener {
	struct fd_socket *fd_socket;
	int socket;
	pthread_t thread;
};

struct fd_socket {
	char *name;
	uint32_t cookie;
	VEC(struct listener *) listeners;
	pthread_mutex_t lock; /* for the rest */
	struct map roots; /* pids */
	struct map offers; /* descriptor -> whether it is writable */
	VEC(int) handed_in;
};

static bool is_root(struct fd_socket *fd_socket, pid_t pid)
{
	pthread_mutex_lock(&fd_socket->lock);
	bool is_found = map_find(&fd_socket->roots, (uint32_t)pid);

	pthread_mutex_unlock(&fd_socket->lock);
	return is_found;
}

static bool is_guest(struct fd_socket *fd_socket, int connection)
{
	struct ucred peer;

	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }))
		return false;
	/* An ancestor that ends during the walk breaks it, and the process has a new parent. */
	for (int attempt = 0; attempt < 3; attempt++) {
		for (pid_t pid = peer.pid; pid > 0; pid = proc_parent(pid)) {
			if (is_root(fd_socket, pid))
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
	const struct listener *listener = argument;
	struct fd_socket *fd_socket = listener->fd_socket;

	for (int connection;
	     (connection = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
		if (is_guest(fd_socket, connection))
			serve(fd_socket, connection);
		close(connection);
	}
	shutdown(listener->socket, SHUT_RDWR);
	return NULL;
}

static bool start(struct listener *listener, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char *end = stpncpy(address.sun_path + 1, name, sizeof(address.sun_path) - 2);

	if (bind(listener->socket, (struct sockaddr *)&address,
		 (socklen_t)(end - (char *)&address)) ||
	    listen(listener->socket, SOMAXCONN))
		return false;
	return thread_start_unsignalled(&listener->thread, run, listener);
}

/* Takes the socket over. */
static bool listen_at(struct fd_socket *fd_socket, int socket)
{
	struct listener *listener = NEW(struct listener);

	*listener = (struct listener){ .fd_socket = fd_socket, .socket = socket };
	if (socket >= 0 && start(listener, fd_socket->name))
		return VEC_PUSH(&fd_socket->listeners, listener);
	int cause = errno;

	if (socket >= 0)
		close(socket);
	free(listener);
	errno = cause;
	return false;
}

static int new_socket(void)
{
	return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
}

struct fd_socket *fd_socket_open(const char *name, uint32_t cookie, pid_t root)
{
	struct fd_socket *fd_socket = NEW(struct fd_socket);

	fd_socket->name = copy_string(name);
	fd_socket->cookie = cookie;
	map_at(&fd_socket->roots, (uint32_t)root);
	pthread_mutex_init(&fd_socket->lock, NULL);
	if (listen_at(fd_socket, new_socket()))
		return fd_socket;
	int cause = errno;

	fd_socket_close(fd_socket);
	errno = cause;
	return NULL;
}

/* Only a process of one thread may enter a user namespace, so a child that shares descriptors does.
 */
static int new_socket_beside(pid_t tid)
{
	int users = proc_open(tid, "ns/user", O_RDONLY),
	    network = proc_open(tid, "ns/net", O_RDONLY);
	int place = new_socket();
	pid_t child = (pid_t)syscall(SYS_clone, CLONE_FILES, NULL, NULL, NULL, NULL);

	if (!child) {
		if (setns(network, CLONE_NEWNET))
			setns(users, CLONE_NEWUSER), setns(network, CLONE_NEWNET);
		int made = new_socket();

		dup3(made, place, O_CLOEXEC);
		_exit(close(made));
	}
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, __WCLONE));
	close(users);
	close(network);
	return place;
}

/* Where that is this process's own namespace, the name is taken and nothing comes of it. */
void fd_socket_serve_also(struct fd_socket *fd_socket, pid_t root, pid_t tid)
{
	if (!fd_socket)
		return;
	pthread_mutex_lock(&fd_socket->lock);
	map_at(&fd_socket->roots, (uint32_t)root);
	pthread_mutex_unlock(&fd_socket->lock);
	listen_at(fd_socket, new_socket_beside(tid));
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
	VEC_FOR_EACH (listener, &fd_socket->listeners) {
		shutdown((*listener)->socket, SHUT_RDWR);
		pthread_join((*listener)->thread, NULL);
		close((*listener)->socket);
		free(*listener);
	}
	VEC_FREE(&fd_socket->listeners);
	map_free(&fd_socket->roots);
	free(fd_socket->name);
	map_free(&fd_socket->offers);
	VEC_FOR_EACH (descriptor, &fd_socket->handed_in)
		close(*descriptor);
	VEC_FREE(&fd_socket->handed_in);
	free(fd_socket);
}
