#include "utils/record/target/attach.h"

#include <elf.h>
#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "utils/base/log.h"
#include "utils/base/units.h"
#include "utils/record/target/admission.h"
#include "utils/record/target/attach_plans.h"
#include "utils/record/target/loaded_modules.h"

#define PATIENCE_NS (10 * NS_PER_S)
#define NAP_US 2000
#define REPLANNING_LIMIT 3

static struct error *refusal(struct error *cause, uint32_t pid)
{
	return error_wrap(cause, "cannot attach to process %u", pid);
}

/* For a step that fails with EAGAIN while the process is inside its loader. */
#define PATIENTLY(step) \
	({ \
		uint64_t end_ns = monotonic_ns() + PATIENCE_NS; \
		struct error *outcome; \
		while ((outcome = (step)) && outcome->code == EAGAIN && monotonic_ns() < end_ns) { \
			error_free(outcome); \
			usleep(NAP_US); \
		} \
		outcome; \
	})

static struct error *check_signals(pid_t pid, uint64_t signals)
{
	AUTO_VEC byte_vec text = { 0 };
	const char *line =
		proc_read(pid, "status", &text) ? strstr((char *)text.items, "\nSigCgt:") : NULL;
	uint64_t taken = line ? strtoull(line + strlen("\nSigCgt:"), NULL, 16) & signals : 0;

	return taken ? error_new("it has a handler of its own for signal %d; give --signal another",
				 __builtin_ctzll(taken) + 1) :
		       NULL;
}

static struct error *check_process(pid_t pid, uint64_t signals, char **program)
{
	pid_t tid = proc_live_thread(pid);
	AUTO_LOADED_MODULES struct loaded_modules modules = { 0 };

	if (pid == getpid())
		return error_new("it is this tracer; name another");
	TRY(admission_check(pid));
	AUTO_MAPPINGS struct mappings mappings = mappings_read(tid);

	TRY(loaded_modules_read(tid, &mappings, &modules));
	TRY(check_signals(pid, signals));
	*program = TAKE(modules.list.items[0].path);
	return *program ? NULL : error_new("its program cannot be read; run tracer as root");
}

struct error *attach_check(struct attach_options *options, uint64_t signals,
			   struct planner *planner, struct launch *launch)
{
	AUTO_MAP struct map seen = { 0 };
	size_t kept = 0;

	if (!arch_of_host()->remote)
		return error_new(
			"attaching does not work on %s yet; start the program under tracer",
			TRACER_ARCH);
	VEC_FOR_EACH (given, &options->pids) {
		uint32_t pid = (uint32_t)MAX(proc_status((pid_t)*given, "Tgid"), 0) ?: *given;
		AUTO_FREE char *program = NULL;
		uint16_t machine;

		if ((*map_at(&seen, pid))++)
			continue;
		TRY(refusal(PATIENTLY(check_process((pid_t)pid, signals, &program)), pid));
		TRY(refusal(planner_check_program(planner, program, &machine), pid));
		if (!kept)
			launch->program = TAKE(program);
		options->pids.items[kept++] = pid;
	}
	options->pids.count = kept;
	launch->arch = arch_of_host();
	return launch_choose_library(launch);
}

static struct error *carry_out(struct watchdog *watchdog, struct intervention *intervention,
			       enum intervention_kind kind, struct stopped_threads *stopped)
{
	static const char *const purposes[] = { [INTERVENTION_PREPARE] = "load libmcount",
						[INTERVENTION_ATTACH] = "attach",
						[INTERVENTION_DETACH] = "detach" };
	AUTO_INTERVENTION_RESULT struct intervention_result result = { 0 };

	intervention->terms.kind = kind;
	struct error *error = watchdog_intervene(watchdog, intervention, &result);

	if (result.longest_pause_ns)
		log_verbose("paused for %.2f ms to %s", (double)result.longest_pause_ns / NS_PER_MS,
			    purposes[kind]);
	if (stopped)
		stopped_threads_append(stopped, &result.stopped);
	return error;
}

static struct error *plan(struct watchdog *watchdog, struct request_server *server,
			  struct intervention *intervention)
{
	TRY(carry_out(watchdog, intervention, INTERVENTION_PREPARE, NULL));
	return PATIENTLY(
		attach_plans_make((pid_t)intervention->pids.items[0], server, intervention));
}

struct error *attach_prepare(struct attachment *attachment, const struct intervention *base,
			     struct watchdog *watchdog, struct channel *channel,
			     struct request_server *server)
{
	if (channel->address.segment != NO_SEGMENT)
		return error_new(
			"attaching needs a sparse file of 8 GiB in memory; raise 'ulimit -f'");
	VEC_FOR_EACH (pid, &base->pids) {
		VEC_PUSH(&attachment->planned, { .terms = base->terms });
		VEC_PUSH(&VEC_LAST(&attachment->planned).pids, *pid);
		VEC_PUSH(&attachment->watches, pidfd_open((pid_t)*pid, 0));
		fd_socket_serve_also(channel->fd_socket, (pid_t)*pid,
				     proc_live_thread((pid_t)*pid));
		TRY(refusal(plan(watchdog, server, &VEC_LAST(&attachment->planned)), *pid));
	}
	return NULL;
}

static void announce(const struct attach_options *options)
{
	AUTO_FREE char *whom = options->pids.count == 1 ?
				       format_string("process %u", options->pids.items[0]) :
				       format_string("%zu processes", options->pids.count);

	log_notice("attached to %s; Ctrl-C detaches", whom);
}

struct error *attach_start(struct attachment *attachment, const struct attach_options *options,
			   struct watchdog *watchdog, struct request_server *server,
			   struct stopped_threads *stopped)
{
	VEC_FOR_EACH (planned, &attachment->planned) {
		struct error *error = carry_out(watchdog, planned, INTERVENTION_ATTACH, stopped);

		/* It has run another program. The planner is the server's once there is a guest. */
		for (int i = 0; error && error->code == ESTALE && i < REPLANNING_LIMIT &&
				planned == attachment->planned.items;
		     i++) {
			error_free(error);
			error = plan(watchdog, server, planned) ?:
					carry_out(watchdog, planned, INTERVENTION_ATTACH, stopped);
		}
		TRY(refusal(error, planned->pids.items[0]));
	}
	announce(options);
	attachment->end_ns =
		options->duration_ns ? monotonic_ns() + options->duration_ns : UINT64_MAX;
	return NULL;
}

bool attach_is_over(const struct attachment *attachment, const struct channel *channel)
{
	if (monotonic_ns() >= attachment->end_ns)
		return true;
	VEC_FOR_EACH (watch, &attachment->watches) {
		if (*watch >= 0 && poll(&(struct pollfd){ *watch, POLLIN, 0 }, 1, 0) <= 0)
			return false;
	}
	return !channel_has_guests(channel);
}

struct error *attach_end(const struct intervention *base, struct watchdog *watchdog)
{
	struct intervention intervention = *base;

	return error_wrap(carry_out(watchdog, &intervention, INTERVENTION_DETACH, NULL),
			  "the hooks are still in");
}

void attachment_free(struct attachment *attachment)
{
	VEC_FOR_EACH (planned, &attachment->planned) {
		VEC_FREE(&planned->pids);
		VEC_FREE(&planned->modules);
	}
	VEC_FREE(&attachment->planned);
	VEC_FOR_EACH (watch, &attachment->watches)
		close(*watch);
	VEC_FREE(&attachment->watches);
}
