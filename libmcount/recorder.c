#include "libmcount/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>

struct session *session;
char session_assignment[sizeof(SESSION_VARIABLE "=4294967295:4294967295")];

static uint32_t take_decimal(const char **text)
{
	uint32_t number = 0;

	for (; **text >= '0' && **text <= '9'; ++*text)
		number = number * 10 + (uint32_t)(**text - '0');
	*text += **text == ':';
	return number;
}

static bool attach_segment(const char *value)
{
	uint32_t segment = take_decimal(&value), cookie = take_decimal(&value);
	long address = SYSCALL(shmat, segment, NULL, 0);
	struct session *found = (struct session *)address;

	if (syscall_failed(address))
		return false;
	/* The number may have passed to another segment since the recorder ended. */
	if (found->magic != SESSION_MAGIC || found->size != sizeof(*found) ||
	    found->cookie != cookie) {
		SYSCALL(shmdt, address);
		return false;
	}
	session = found;
	char *end = put_decimal(put_text(session_assignment, SESSION_VARIABLE "="), segment);

	put_decimal(put_text(end, ":"), cookie);
	return true;
}

bool recorder_attach(char **environment)
{
	for (; environment && *environment; environment++) {
		const char *value = text_after(*environment, SESSION_VARIABLE "=");

		if (value)
			return attach_segment(value);
	}
	return false;
}

bool recorder_sees_other_ids(void)
{
	char link[sizeof("pid:[4294967295]")] = "";
	const char *number = link + strlen("pid:[");

	if (syscall_failed(
		    SYSCALL(readlinkat, AT_FDCWD, "/proc/self/ns/pid", link, sizeof(link) - 1)))
		return false;
	return take_decimal(&number) != session->pid_namespace;
}

bool recorder_is_listening(void)
{
	if (!session || session->is_closed || (session->recorder_lock[0] & FUTEX_OWNER_DIED))
		return false;
	/* A recorder that runs under qemu has no robust mutexes. */
	return !session->is_emulated || SYSCALL(kill, session->recorder_pid, 0) != -ESRCH;
}

void recorder_ring_bell(struct bell *bell)
{
	/*
	 * Sequentially consistent, as in bell_wait(): the sleeper sees the count, or this sees it.
	 */
	bell->rings++;
	if (bell->has_sleeper)
		SYSCALL(futex, &bell->rings, FUTEX_WAKE, 1);
}

void recorder_count_loss(enum loss loss)
{
	if (session->losses[loss] < INT32_MAX)
		session->losses[loss]++;
}

static void nap(_Atomic uint32_t *word, uint32_t value, long ns)
{
	const long timeout[2] = { 0, ns }; /* the kernel's timespec, whatever time_t is */

	SYSCALL(futex, word, FUTEX_WAIT, value, timeout);
}

bool recorder_await_change(_Atomic uint32_t *word, uint32_t value)
{
	if (!recorder_is_listening())
		return false;
	nap(word, value, 50 * NS_PER_MS);
	return true;
}

static struct mailbox *mailbox_of(struct request *request)
{
	return CONTAINER_OF(request, struct mailbox, request);
}

struct request *request_begin(void)
{
	/*
	 * The recorder takes back the mailboxes of dead threads, but cannot tell for foreign ids.
	 */
	int32_t owner = recorder_sees_other_ids() ? -1 : (int32_t)SYSCALL(gettid);

	while (recorder_is_listening()) {
		for (struct mailbox *box = session->mailboxes;
		     box < session->mailboxes + MAILBOX_COUNT; box++) {
			if (atomic_compare_exchange_strong(&box->owner, &(int32_t){ 0 }, owner))
				return &box->request;
		}
		nap(&session->is_closed, false, NS_PER_MS);
	}
	return NULL;
}

bool request_send(struct request *request, enum request_kind kind)
{
	struct mailbox *box = mailbox_of(request);

	request->kind = kind;
	box->state = MAILBOX_ASKED;
	recorder_ring_bell(&session->request_bell);
	while (box->state == MAILBOX_ASKED && recorder_await_change(&box->state, MAILBOX_ASKED))
		;
	return box->state == MAILBOX_ANSWERED;
}

void request_end(struct request *request)
{
	mailbox_of(request)->owner = 0;
}
