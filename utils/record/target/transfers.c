/* A call that was short of its own accord comes to no harm: the rest fails, or is taken too. */
#include "utils/record/target/transfers.h"

#include <errno.h>
#include <linux/io_uring.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "utils/base/units.h"
#include "utils/record/target/proc.h"

/* The pause itself may take as long, so it is not worth a second call. */
#define SHORT_WAIT_NS (10 * NS_PER_MS)

static bool is_stream_socket(pid_t tid, uint64_t descriptor)
{
	int process = pidfd_open((pid_t)proc_status(tid, "Tgid"), 0);
	int socket = pidfd_getfd(process, (int)descriptor, 0), type = 0;

	getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) });
	close(socket);
	close(process);
	return type == SOCK_STREAM;
}

static mode_t mode_of(pid_t tid, uint64_t descriptor)
{
	AUTO_FREE char *path = format_string("/proc/%d/fd/%d", tid, (int)descriptor);
	struct stat status;

	return stat(path, &status) ? 0 : status.st_mode;
}

static bool may_block(pid_t tid, uint64_t descriptor)
{
	mode_t mode = mode_of(tid, descriptor);

	return S_ISFIFO(mode) || S_ISSOCK(mode) || S_ISCHR(mode);
}

static bool take_rest_of_buffer(struct remote_syscall *call)
{
	uint64_t done = (uint64_t)call->result;

	if (done >= call->arguments[2])
		return false;
	call->arguments[1] += done;
	call->arguments[2] -= done;
	return true;
}

/* Appends the parts of a vector that are left after `done` bytes, and gives their number. */
static size_t copy_parts_left(pid_t tid, uint64_t vector, uint64_t count, size_t done,
			      byte_vec *data)
{
	struct iovec parts[UIO_MAXIOV], *first = parts;
	size_t size = count * sizeof(*parts);

	if (count > UIO_MAXIOV || proc_read_memory(tid, vector, parts, size) != size)
		return 0;
	for (; count && done >= first->iov_len; first++, count--)
		done -= first->iov_len;
	if (!count)
		return 0;
	*first = (struct iovec){ (char *)first->iov_base + done, first->iov_len - done };
	VEC_APPEND(data, first, count * sizeof(*first));
	return count;
}

static bool take_rest_of_vector(pid_t tid, struct remote_syscall *call, uint64_t data_end,
				byte_vec *data)
{
	uint64_t *arguments = call->arguments;

	arguments[2] = copy_parts_left(tid, arguments[1], arguments[2], (size_t)call->result, data);
	arguments[1] = data_end - data->count;
	return arguments[2];
}

/*
 * Its address and any control data that it sends have gone with the first byte. The guest copies
 * the size of what is received, and the flags, to the caller's header.
 */
static bool take_rest_of_message(pid_t tid, struct remote_syscall *call, size_t control_size,
				 uint64_t data_end, byte_vec *data)
{
	struct msghdr whole, rest = { 0 };

	if (!PROC_READ(tid, call->arguments[1], &whole))
		return false;
	rest.msg_control = control_size ? whole.msg_control : NULL;
	rest.msg_controllen = control_size;
	rest.msg_iovlen = copy_parts_left(tid, (uintptr_t)whole.msg_iov, whole.msg_iovlen,
					  (size_t)call->result, data);
	call->arguments[1] = data_end - sizeof(rest);
	rest.msg_iov = (struct iovec *)(uintptr_t)(call->arguments[1] - data->count);
	VEC_APPEND(data, &rest, sizeof(rest));
	return rest.msg_iovlen;
}

/*
 * The kernel has overwritten the size of any room for control data, and descriptors would be lost
 * without it. Where such data has come already, the count is short of its own accord.
 */
static bool awaits_rest_of_message(pid_t tid, const struct sleeper *sleeper,
				   const struct remote_syscall *call)
{
	struct msghdr whole;

	return (call->arguments[2] & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
	       PROC_READ(tid, call->arguments[1], &whole) &&
	       (!whole.msg_control || (sleeper->message == call->arguments[1] &&
				       sleeper->control == (uintptr_t)whole.msg_control)) &&
	       !whole.msg_controllen && !(whole.msg_flags & MSG_CTRUNC) &&
	       is_stream_socket(tid, call->arguments[0]);
}

/* The kernel has moved the offset. */
static bool take_rest_of_file(struct remote_syscall *call)
{
	call->arguments[3] -= (uint64_t)call->result;
	return call->arguments[3];
}

/* Once it has submitted something, it reports no interruption of its wait for completions. */
static bool take_rest_of_ring(struct remote_syscall *call)
{
	bool waits = call->result == (uint32_t)call->arguments[1] && (uint32_t)call->arguments[2] &&
		     (call->arguments[3] & IORING_ENTER_GETEVENTS);

	call->arguments[1] = 0;
	return waits;
}

static bool read_timeout(pid_t tid, enum timeout_form form, uint64_t argument, uint64_t *ns)
{
	long narrow[2];
	int64_t parts[2] = { (int)argument / 1000, (int)argument % 1000 * (int64_t)NS_PER_MS };

	if (form == TIMEOUT_LONGS && PROC_READ(tid, argument, &narrow))
		parts[0] = narrow[0], parts[1] = narrow[1];
	else if (form != TIMEOUT_MILLISECONDS &&
		 (form == TIMEOUT_LONGS || !PROC_READ(tid, argument, &parts)))
		return false;
	/* On 32 bits, the upper half of the nanoseconds is padding. */
	*ns = (uint64_t)parts[0] * NS_PER_S + (unsigned long)parts[1];
	return parts[0] >= 0 && parts[0] <= UINT32_MAX && (long)parts[1] >= 0;
}

static bool take_rest_of_wait(pid_t tid, const struct sleeper *sleeper, struct remote_syscall *call,
			      uint64_t data_end, byte_vec *data)
{
	struct timeout_place place = timeout_place_of(call->number);
	uint64_t *argument = &call->arguments[place.argument], now_ns = monotonic_ns(), left_ns;

	if (!place.form || !sleeper->since_ns || now_ns < sleeper->since_ns + SHORT_WAIT_NS ||
	    !read_timeout(tid, place.form, *argument, &left_ns))
		return false;
	left_ns -= MIN(left_ns, now_ns - sleeper->since_ns);
	const int64_t wide[] = { (int64_t)(left_ns / NS_PER_S), (int64_t)(left_ns % NS_PER_S) };
	const long narrow[] = { (long)wide[0], (long)wide[1] };

	if (place.form == TIMEOUT_LONGS)
		VEC_APPEND(data, narrow, sizeof(narrow));
	else if (place.form == TIMEOUT_64_BITS)
		VEC_APPEND(data, wide, sizeof(wide));
	*argument = data->count ? data_end - data->count : (left_ns + NS_PER_MS - 1) / NS_PER_MS;
	return true;
}

bool transfer_take_rest(pid_t tid, const struct sleeper *sleeper, struct remote_syscall *call,
			uint64_t data_end, byte_vec *data)
{
	const uint64_t *arguments = call->arguments;

	if (call->result == -EINTR || call->result == -ERESTARTNOHAND)
		return take_rest_of_wait(tid, sleeper, call, data_end, data);
	switch (call->result > 0 ? call->number : -1) {
	case SYS_write:
		return take_rest_of_buffer(call) && may_block(tid, arguments[0]);
#ifdef SYS_send
	case SYS_send:
#endif
	case SYS_sendto:
		return take_rest_of_buffer(call);
#ifdef SYS_recv
	case SYS_recv:
#endif
	case SYS_recvfrom:
		return (arguments[3] & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
		       take_rest_of_buffer(call) && is_stream_socket(tid, arguments[0]);
	case SYS_writev:
		return take_rest_of_vector(tid, call, data_end, data) &&
		       may_block(tid, arguments[0]);
	case SYS_recvmsg:
		return awaits_rest_of_message(tid, sleeper, call) &&
		       take_rest_of_message(
			       tid, call,
			       sleeper->message == arguments[1] ? sleeper->control_size : 0,
			       data_end, data);
	case SYS_sendmsg:
		return take_rest_of_message(tid, call, 0, data_end, data);
#ifdef SYS_sendfile64
	case SYS_sendfile64:
#endif
	case SYS_sendfile:
		return take_rest_of_file(call) && S_ISSOCK(mode_of(tid, arguments[0])) &&
		       S_ISREG(mode_of(tid, arguments[1]));
	case SYS_io_uring_enter:
		return take_rest_of_ring(call);
	default:
		return false;
	}
}
