/*
 * The fd socket: an abstract socket at which the recorder hands its descriptors to the guests that
 * /proc does not serve, because they have another user id, root directory or namespace. A guest
 * sends a descriptor's number, and gets the descriptor with the session's cookie. It may also hand
 * in the file of a module that the recorder cannot open.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

/* With a number that no other recording has, it names both the fd socket and the session's file. */
#define SESSION_NAME_PREFIX "tracer-session-"

/* In the place of a number: after the cookie, the guest sends a descriptor and awaits a receipt. */
#define FD_SOCKET_HAND_IN UINT32_MAX

/* A number, with room for a descriptor. Zeroed to begin with. */
struct fd_socket_message {
	uint32_t number;
	struct iovec data;
	struct msghdr header;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

/* Readies it for sendmsg() or recvmsg(). A negative descriptor is none. */
static inline struct msghdr *fd_socket_message_prepare(struct fd_socket_message *message,
						       int descriptor)
{
	struct cmsghdr *control = (struct cmsghdr *)message->control;

	message->data = (struct iovec){ &message->number, sizeof(message->number) };
	message->header.msg_iov = &message->data;
	message->header.msg_iovlen = 1;
	message->header.msg_control = control;
	message->header.msg_controllen = CMSG_LEN(sizeof(descriptor));
	control->cmsg_len = CMSG_LEN(descriptor < 0 ? 0 : sizeof(descriptor));
	control->cmsg_level = SOL_SOCKET;
	control->cmsg_type = SCM_RIGHTS;
	__builtin_memcpy(CMSG_DATA(control), &descriptor, sizeof(descriptor));
	return &message->header;
}

/* The one that recvmsg() brought, or -1. */
static inline int fd_socket_message_descriptor(const struct fd_socket_message *message)
{
	int descriptor;

	__builtin_memcpy(&descriptor, CMSG_DATA((struct cmsghdr *)message->control),
			 sizeof(descriptor));
	return descriptor;
}
