#include "utils/record/target/pid_keeper.h"

#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/bytes.h"
#include "utils/base/file.h"
#include "utils/base/log.h"

static void put_list(byte_vec *orders, const char *const *words)
{
	for (; *words; words++) {
		VEC_PUSH(orders, true);
		bytes_put_string(orders, *words);
	}
	VEC_PUSH(orders, false);
}

static char **take_list(struct cursor *orders)
{
	string_vec words = { 0 };

	while (cursor_fixed(orders, 1))
		VEC_PUSH(&words, cursor_string(orders));
	VEC_PUSH(&words, NULL);
	return (char **)words.items;
}

/* Yama's usual setting allows ptrace only to ancestors, and to a process that is named so. */
static void admit_recorder(int socket)
{
	pid_t recorder;

	if (TEMP_FAILURE_RETRY(recv(socket, &recorder, sizeof(recorder), MSG_WAITALL)) ==
	    sizeof(recorder))
		prctl(PR_SET_PTRACER, (unsigned long)recorder);
	shutdown(socket, SHUT_WR);
}

static void await_admission(int socket)
{
	pid_t recorder = getpid();

	send(socket, &recorder, sizeof(recorder), MSG_NOSIGNAL);
	TEMP_FAILURE_RETRY(recv(socket, &(char){ 0 }, 1, 0));
}

_Noreturn static void await_orders(int socket)
{
	byte_vec bytes = { 0 };

	log_and_free(file_read_descriptor(socket, GIB, &bytes));
	struct cursor orders = cursor_of(bytes.items, bytes.count);
	const char *path = cursor_string(&orders);
	char **arguments = take_list(&orders), **environment = take_list(&orders);

	if (!orders.failed) {
		execvpe(path, arguments, environment);
		log_and_free(error_errno("cannot run %s", path));
	}
	_exit(EXIT_FAILURE);
}

struct error *pid_keeper_split(struct pid_keeper *keeper)
{
	int ends[2];

	keeper->pid = getpid();
	keeper->watch = pidfd_open(keeper->pid, 0);
	pid_t go_between =
		keeper->watch < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ?
			-1 :
			fork();

	if (go_between > 0) {
		close(ends[1]);
		waitpid(go_between, NULL, 0);
		admit_recorder(ends[0]);
		await_orders(ends[0]);
	}
	pid_t recorder = go_between < 0 ? -1 : fork();

	if (recorder < 0)
		return error_hint(error_errno("cannot start the recorder"), "raise 'ulimit -u'");
	if (recorder)
		_exit(EXIT_SUCCESS);
	close(ends[0]);
	await_admission(ends[1]);
	keeper->orders = ends[1];
	return NULL;
}

struct error *pid_keeper_exec(const struct pid_keeper *keeper, const char *path,
			      const char *const *arguments, const char *const *environment)
{
	AUTO_VEC byte_vec orders = { 0 };

	bytes_put_string(&orders, path);
	put_list(&orders, arguments);
	put_list(&orders, environment);
	if (!file_write_all(keeper->orders, orders.items, orders.count) || close(keeper->orders))
		return error_errno("cannot start %s", path);
	return NULL;
}

bool pid_keeper_has_ended(const struct pid_keeper *keeper)
{
	return poll(&(struct pollfd){ .fd = keeper->watch, .events = POLLIN }, 1, 0) > 0;
}
