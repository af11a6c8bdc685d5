#include "cmds/cli/uftrace.h"

#include "cmds/cli/abbreviation.h"
#include "cmds/cli/command.h"
#include "utils/base/text.h"

#define NO_KERNEL "the kernel's own functions are not supported; -k records system calls"
#define NO_NETWORK \
	"tracing over the network is not supported; copy the trace, which is self-contained"
#define NO_AGENT "the agent is not supported; switch tracing on and off with --signal"
#define NO_WATCH "watch points are not supported; record arguments with -A, or use a debugger"

#define REFUSAL(name, message) \
	static struct error *name(void *field, const char *value) \
	{ \
		(void)field, (void)value; \
		return error_new(message); \
	}

REFUSAL(refuse_kernel, NO_KERNEL)
REFUSAL(refuse_network, NO_NETWORK)
REFUSAL(refuse_agent, NO_AGENT)
REFUSAL(refuse_watch, NO_WATCH)

const struct option_spec uftrace_option_rows[] = {
	{ "kernel-depth", 'K', "N", refuse_kernel, 0, NULL },
	{ "kernel-full", 0, NULL, refuse_kernel, 0, NULL },
	{ "kernel-only", 0, NULL, refuse_kernel, 0, NULL },
	{ "host", 0, "HOST", refuse_network, 0, NULL },
	{ "port", 0, "PORT", refuse_network, 0, NULL },
	{ "run-cmd", 0, "COMMAND", refuse_network, 0, NULL },
	{ "agent", 'g', NULL, refuse_agent, 0, NULL },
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

static const char commands_of_uftrace[] = " record replay report live graph dump info tui script ";

/* Those of later versions, and an alias that is to leave --loc clear. */
static const char further_options[] = " loc-filter-warning no-callsite system trace trigger ";

static bool is_listed(const char *list, const char *name)
{
	AUTO_FREE char *word = format_string(" %s ", name);

	return strstr(list, word);
}

static VEC(struct option_spec) idle_rows;

static void add_idle_rows(const struct option_group *group)
{
	for (; group->options; group++)
		for (const struct option_spec *row = group->options; row->name; row++)
			if (is_listed(options_of_uftrace, row->name) ||
			    is_listed(further_options, row->name))
				VEC_PUSH(&idle_rows, { row->name, row->letter, row->operand,
						       option_without_effect, 0, NULL });
}

const struct option_spec *uftrace_idle_options(const char *name)
{
	if (!idle_rows.count) {
		for (const struct command *const *command = commands; *command; command++)
			if (is_listed(commands_of_uftrace, (*command)->name))
				add_idle_rows((*command)->groups);
		VEC_PUSH(&idle_rows, { 0 });
	}
	return is_listed(commands_of_uftrace, name) ? idle_rows.items : NULL;
}

struct error *uftrace_refuse_command(const char *word)
{
	return !strcmp(word, "recv") ? error_new("recv: " NO_NETWORK) : NULL;
}
