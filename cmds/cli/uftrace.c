#include "cmds/cli/uftrace.h"

#define NO_KERNEL "kernel tracing is not supported; use trace-cmd or perf for it"
#define NO_SCRIPTS "scripts are not supported; pipe `tracer dump` into yours"
#define NO_NETWORK \
	"tracing over the network is not supported; copy the trace, which is self-contained"
#define NO_AGENT "the agent is not supported; switch tracing on and off with --signal"
#define NO_EVENTS "events other than the scheduler's are not supported; use perf for them"
#define NO_WATCH "watch points are not supported; record arguments with -A, or use a debugger"

#define REFUSAL(name, message) \
	static struct error *name(void *field, const char *value) \
	{ \
		(void)field, (void)value; \
		return error_new(message); \
	}

REFUSAL(refuse_kernel, NO_KERNEL)
REFUSAL(refuse_scripts, NO_SCRIPTS)
REFUSAL(refuse_network, NO_NETWORK)
REFUSAL(refuse_agent, NO_AGENT)
REFUSAL(refuse_events, NO_EVENTS)
REFUSAL(refuse_watch, NO_WATCH)

const struct option_spec uftrace_option_rows[] = {
	{ "kernel", 'k', NULL, refuse_kernel, 0, NULL },
	{ "kernel-depth", 'K', "N", refuse_kernel, 0, NULL },
	{ "kernel-full", 0, NULL, refuse_kernel, 0, NULL },
	{ "kernel-only", 0, NULL, refuse_kernel, 0, NULL },
	{ "script", 'S', "FILE", refuse_scripts, 0, NULL },
	{ "record", 0, NULL, refuse_scripts, 0, NULL },
	{ "host", 0, "HOST", refuse_network, 0, NULL },
	{ "port", 0, "PORT", refuse_network, 0, NULL },
	{ "run-cmd", 0, "COMMAND", refuse_network, 0, NULL },
	{ "agent", 'g', NULL, refuse_agent, 0, NULL },
	{ "pid", 'p', "PID", refuse_agent, 0, NULL },
	{ "Event", 'E', "EVENT", refuse_events, 0, NULL },
	{ "list-event", 0, NULL, refuse_events, 0, NULL },
	{ "watch", 'W', "POINT", refuse_watch, 0, NULL },

	/* These tune uftrace's internals. */
	{ "buffer", 'b', "SIZE", option_ignore, 0, NULL },
	{ "debug-domain", 0, "DOMAIN", option_ignore, 0, NULL },
	{ "kernel-buffer", 0, "SIZE", option_ignore, 0, NULL },
	{ "kernel-skip-out", 0, NULL, option_ignore, 0, NULL },
	{ "libmcount-single", 0, NULL, option_ignore, 0, NULL },
	{ "no-pltbind", 0, NULL, option_ignore, 0, NULL },
	{ "nop", 0, NULL, option_ignore, 0, NULL },
	{ "num-thread", 0, "N", option_ignore, 0, NULL },
	{ "rt-prio", 0, "PRIORITY", option_ignore, 0, NULL },

	/* Aliases and scripts pass these to every command. One that uses them has its own. */
	{ "demangle", 0, "MODE", option_ignore, 0, NULL },
	{ "event-full", 0, NULL, option_ignore, 0, NULL },
	{ "no-event", 0, NULL, option_ignore, 0, NULL },
	{ "no-sched", 0, NULL, option_ignore, 0, NULL },
	{ "no-sched-preempt", 0, NULL, option_ignore, 0, NULL },
	{ 0 },
};

#define IDLE(name, letter, operand) \
	{ \
		name, letter, operand, option_without_effect, 0, NULL \
	}

static const struct option_spec idle_rows[] = {
	IDLE("argument", 'A', "FUNC"),
	IDLE("auto-args", 'a', NULL),
	IDLE("avg-self", 0, NULL),
	IDLE("avg-total", 0, NULL),
	IDLE("caller-filter", 'C', "FUNC"),
	IDLE("chrome", 0, NULL),
	IDLE("clock", 0, "CLOCK"),
	IDLE("column-offset", 0, "N"),
	IDLE("column-view", 0, NULL),
	IDLE("depth", 'D', "N"),
	IDLE("diff", 0, "DIR"),
	IDLE("diff-policy", 0, "POLICY"),
	IDLE("disable", 0, NULL),
	IDLE("estimate-return", 'e', NULL),
	IDLE("filter", 'F', "FUNC"),
	IDLE("flame-graph", 0, NULL),
	IDLE("flat", 0, NULL),
	IDLE("force", 0, NULL),
	IDLE("format", 0, "FORMAT"),
	IDLE("graphviz", 0, NULL),
	IDLE("hide", 'H', "FUNC"),
	IDLE("keep-pid", 0, NULL),
	IDLE("libname", 0, NULL),
	IDLE("loc-filter", 'L', "FILE"),
	IDLE("match", 0, "TYPE"),
	IDLE("max-stack", 0, "N"),
	IDLE("mermaid", 0, NULL),
	IDLE("nest-libcall", 'l', NULL),
	IDLE("no-args", 0, NULL),
	IDLE("no-callsite", 0, NULL),
	IDLE("no-comment", 0, NULL),
	IDLE("no-libcall", 0, NULL),
	IDLE("no-merge", 0, NULL),
	IDLE("no-randomize-addr", 0, NULL),
	IDLE("notrace", 'N', "FUNC"),
	IDLE("output-fields", 'f', "FIELD"),
	IDLE("patch", 'P', "FUNC"),
	IDLE("report", 0, NULL),
	IDLE("retval", 'R', "FUNC"),
	IDLE("sample-time", 0, "TIME"),
	IDLE("signal", 0, "SIG"),
	IDLE("size-filter", 'Z', "SIZE"),
	IDLE("sort", 's', "KEY"),
	IDLE("sort-column", 0, "N"),
	IDLE("srcline", 0, NULL),
	IDLE("symbols", 0, NULL),
	IDLE("system", 0, NULL),
	IDLE("task", 0, NULL),
	IDLE("task-newline", 0, NULL),
	IDLE("tid", 0, "TID"),
	IDLE("time", 0, NULL),
	IDLE("time-filter", 't', "TIME"),
	IDLE("time-range", 'r', "RANGE"),
	IDLE("trace", 0, "STATE"),
	IDLE("trigger", 'T', "FUNC"),
	IDLE("unpatch", 'U', "FUNC"),
	{ 0 },
};

const struct option_spec *uftrace_idle_options(const char *command)
{
	static const char *const commands[] = { "record", "replay", "report", "live",
						"graph",  "dump",   "info",   "tui" };

	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		if (!strcmp(command, commands[i]))
			return idle_rows;
	}
	return NULL;
}

struct error *uftrace_refuse_command(const char *word)
{
	if (!strcmp(word, "script"))
		return error_new("script: " NO_SCRIPTS);
	return !strcmp(word, "recv") ? error_new("recv: " NO_NETWORK) : NULL;
}
