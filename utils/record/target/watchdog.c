#include "utils/record/target/watchdog.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/record/target/admission.h"
#include "utils/record/target/relay.h"

/* One function serves both ends, so that they cannot disagree. */
struct wire {
	int socket;
	bool sends;
	bool is_broken;
};

static void pass_bytes(struct wire *wire, void *bytes, size_t size)
{
	for (char *at = bytes; size && !wire->is_broken;) {
		ssize_t done = TEMP_FAILURE_RETRY(
			wire->sends ? send(wire->socket, at, size, MSG_NOSIGNAL) :
				      recv(wire->socket, at, size, 0));

		wire->is_broken = done <= 0;
		at += done, size -= (size_t)done;
	}
}

#define PASS(wire, object) pass_bytes(wire, &(object), sizeof(object))
#define PASS_VEC(wire, vec) \
	({ \
		size_t count = (vec)->count; \
		PASS(wire, count); \
		if (!(wire)->sends) \
			VEC_RESIZE(vec, (wire)->is_broken ? 0 : count); \
		pass_bytes(wire, (vec)->items, (vec)->count *VEC_ITEM_SIZE(vec)); \
	})

static bool pass_request(struct wire wire, struct intervention *intervention)
{
	PASS(&wire, intervention->terms);
	PASS_VEC(&wire, &intervention->pids);
	PASS_VEC(&wire, &intervention->modules);
	return !wire.is_broken;
}

struct verdict {
	int code;
	char message[1024]; /* empty for success */
};

static bool pass_answer(struct wire wire, struct intervention_result *result,
			struct verdict *verdict)
{
	PASS(&wire, *verdict);
	PASS(&wire, result->longest_pause_ns);
	PASS_VEC(&wire, &result->stopped.threads);
	PASS_VEC(&wire, &result->stopped.frames);
	PASS_VEC(&wire, &result->stopped.modules);
	return !wire.is_broken;
}

struct job {
	const struct intervention *intervention;
	struct intervention_result *result;
	struct error *error;
};

static void *do_job(void *argument)
{
	struct job *job = argument;

	job->error = intervene(job->intervention, job->result);
	return NULL;
}

/* The end of the thread lets go of whatever it may still hold. */
static struct error *intervene_on_thread(const struct intervention *intervention,
					 struct intervention_result *result)
{
	struct job job = { intervention, result, NULL };
	sigset_t all, earlier;
	pthread_t thread;

	/* Or Ctrl-Z could stop this process while it holds another. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &earlier);
	if ((errno = pthread_create(&thread, NULL, do_job, &job)))
		job.error = error_hint(error_errno("cannot start a thread"), "raise 'ulimit -u'");
	else
		pthread_join(thread, NULL);
	pthread_sigmask(SIG_SETMASK, &earlier, NULL);
	return job.error;
}

static void answer(int socket, const struct intervention *intervention)
{
	AUTO_INTERVENTION_RESULT struct intervention_result result = { 0 };
	AUTO(error_free) struct error *error = intervene_on_thread(intervention, &result);
	struct verdict verdict = { .code = error ? error->code : 0 };

	stpncpy(verdict.message, error ? error->message : "", sizeof(verdict.message) - 1);
	pass_answer((struct wire){ socket, true, false }, &result, &verdict);
}

_Noreturn static void serve(int socket)
{
	struct intervention request = { 0 }, last = { .terms.kind = INTERVENTION_DETACH };

	while (pass_request((struct wire){ socket, false, false }, &request)) {
		if (request.terms.kind == INTERVENTION_ATTACH)
			VEC_PUSH(&last.pids, request.pids.items[0]);
		last.terms = request.terms;
		answer(socket, &request);
	}
	if (last.pids.count && last.terms.kind != INTERVENTION_DETACH) {
		last.terms.kind = INTERVENTION_DETACH;
		answer(socket, &last);
	}
	_exit(0);
}

struct error *watchdog_start(struct watchdog *watchdog, char *const *own_arguments)
{
	sigset_t all, earlier;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_hint(error_errno("cannot start a process"), "raise 'ulimit -n'");
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &earlier);
	pid_t pid = fork();

	if (!pid) {
		setsid();
		take_own_name(WATCHDOG_NAME, own_arguments);
		dup2(ends[1], STDIN_FILENO);
		closefrom(STDIN_FILENO + 1);
		serve(STDIN_FILENO);
	}
	struct error *error =
		pid < 0 ? error_hint(error_errno("cannot start a process"), "raise 'ulimit -u'") :
			  NULL;

	sigprocmask(SIG_SETMASK, &earlier, NULL);
	close(ends[1]);
	*watchdog = (struct watchdog){ MAX(pid, 0), ends[0] };
	return error;
}

struct error *watchdog_intervene(struct watchdog *watchdog, const struct intervention *intervention,
				 struct intervention_result *result)
{
	struct intervention request = *intervention;
	struct verdict verdict;

	if (!watchdog->pid ||
	    !pass_request((struct wire){ watchdog->socket, true, false }, &request) ||
	    !pass_answer((struct wire){ watchdog->socket, false, false }, result, &verdict)) {
		watchdog_stop(watchdog);
		intervention_result_free(result);
		return intervene_on_thread(intervention, result);
	}
	return *verdict.message ? error_with_code(verdict.code, error_new("%s", verdict.message)) :
				  NULL;
}

void watchdog_stop(struct watchdog *watchdog)
{
	if (!watchdog->pid)
		return;
	close(watchdog->socket);
	TEMP_FAILURE_RETRY(waitpid(watchdog->pid, NULL, 0));
	watchdog->pid = 0;
}
