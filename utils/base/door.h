/*
 * The door: an abstract socket at which the recorder hands its descriptors to the guests that /proc
 * does not serve, because they have another user id, root directory or namespace. A guest sends a
 * descriptor's number, and gets the descriptor with the session's cookie.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

/* With a number that no other recording has, it names both the door and the session's file. */
#define SESSION_NAME_PREFIX "tracer-session-"

struct door_answer {
	uint32_t cookie;
	struct iovec data;
	struct msghdr message;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

/* Takes a zeroed answer. Gives the header of its descriptor. */
static inline struct cmsghdr *door_answer_prepare(struct door_answer *answer)
{
	answer->data = (struct iovec){ &answer->cookie, sizeof(answer->cookie) };
	answer->message.msg_iov = &answer->data;
	answer->message.msg_iovlen = 1;
	answer->message.msg_control = answer->control;
	answer->message.msg_controllen = sizeof(answer->control);
	return (struct cmsghdr *)answer->control;
}
