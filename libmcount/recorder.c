#include "libmcount/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>

#include "libmcount/process.h"
#include "libmcount/processes/confinement.h"

/*
 * Every change comes with a wake-up, but the recorder's death does not. Thousands of threads may be
 * waiting, so they look for that seldom.
 */
#define LONG_NAP_NS (NS_PER_S - 1)

char session_assignment[SESSION_ASSIGNMENT_SIZE];
uint32_t dormancy_is_foreseen;
const _Atomic uint32_t *dormancy_state;

bool recorder_attach(char **environment)
{
	for (; environment && *environment; environment++) {
		const char *value = text_after(*environment, SESSION_VARIABLE "=");

		if (!value)
			continue;
		access_prepare(&value);
		confinement_take(value);
		size_t length = (size_t)(value - *environment) - (value[-1] == ':');

		memset(session_assignment, 0, sizeof(session_assignment));
		memcpy(session_assignment, *environment,
		       MIN(length, sizeof(session_assignment) - 1));
		struct session *found = access_session();

		session = found ?: session;
		if (found) {
			dormancy_state = &found->dormancy.state;
			dormancy_is_foreseen = found->dormancy.is_foreseen;
		}
		return found;
	}
	return false;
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
	if (!bell->has_sleeper || !atomic_exchange(&bell->has_sleeper, false))
		return;
	/* It may have seen that count and be about to sleep, with nothing left to tell others so.
	 */
	bell->rings++;
	SYSCALL(futex, &bell->rings, FUTEX_WAKE, 1);
}

void recorder_count_loss(enum loss loss)
{
	if (session->losses[loss] < INT32_MAX)
		session->losses[loss]++;
}

bool recorder_await_briefly(_Atomic uint32_t *word, uint32_t value, long ns)
{
	const long timeout[2] = { 0, ns }; /* the kernel's timespec, whatever time_t is */

	if (!recorder_is_listening())
		return false;
	if (SYSCALL(futex, word, FUTEX_WAIT, value, timeout) == -EPERM)
		SYSCALL(sched_yield);
	return true;
}

bool recorder_await_change(_Atomic uint32_t *word, uint32_t value)
{
	return recorder_await_briefly(word, value, LONG_NAP_NS);
}

static struct mailbox *mailbox_of(struct request *request)
{
	return CONTAINER_OF(request, struct mailbox, request);
}

static struct request *claim_mailbox(int32_t owner)
{
	for (struct mailbox *box = session->mailboxes; box < session->mailboxes + MAILBOX_COUNT;
	     box++) {
		if (atomic_compare_exchange_strong(&box->owner, &(int32_t){ 0 }, owner))
			return &box->request;
	}
	return NULL;
}

struct request *request_begin(void)
{
	/*
	 * The recorder takes back the mailboxes of dead threads, but cannot tell for foreign ids.
	 */
	int32_t owner = process_foreign_namespace() ? -1 : (int32_t)SYSCALL(gettid);
	struct request *request = recorder_is_listening() ? claim_mailbox(owner) : NULL;

	/* As with a mutex, a thread that was woken takes it that others still wait. */
	while (!request && recorder_is_listening()) {
		session->mailbox_seekers = true;
		request = claim_mailbox(owner);
		if (!request)
			recorder_await_change(&session->mailbox_seekers, true);
	}
	return request;
}

static enum mailbox_state ask(struct mailbox *box)
{
	box->state = MAILBOX_ASKED;
	recorder_ring_bell(&session->request_bell);
	while (box->state == MAILBOX_ASKED && recorder_await_change(&box->state, MAILBOX_ASKED))
		;
	return box->state;
}

bool request_send(struct request *request, enum request_kind kind)
{
	request->kind = kind;
	request->is_second_try = false;
	enum mailbox_state state = ask(mailbox_of(request));

	if (state == MAILBOX_LACKS_FILE) {
		access_hand_in((int)request->descriptor);
		request->is_second_try = true;
		state = ask(mailbox_of(request));
	}
	return state == MAILBOX_ANSWERED;
}

void recorder_report_obstacle(enum obstacle obstacle, const char *name)
{
	struct request *request = strlen(name) < SESSION_PATH_SIZE ? request_begin() : NULL;

	if (!request)
		return;
	request->kind = REQUEST_REPORT_OBSTACLE;
	request->number = obstacle;
	put_text(request->path, name);
	mailbox_of(request)->state = MAILBOX_TOLD;
	recorder_ring_bell(&session->request_bell);
}

void request_end(struct request *request)
{
	mailbox_of(request)->owner = 0;
	if (session->mailbox_seekers && atomic_exchange(&session->mailbox_seekers, false))
		SYSCALL(futex, &session->mailbox_seekers, FUTEX_WAKE, MAILBOX_COUNT / 4);
}
