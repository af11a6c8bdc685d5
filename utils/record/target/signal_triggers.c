#include "utils/record/target/signal_triggers.h"

#include <signal.h>

static const char *after(const char *text, const char *prefix)
{
	return strncasecmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

/* `base` plus the number that is all of `text`, or 0. */
static int offset_signal(int base, const char *text)
{
	char *end;
	long offset = strtol(text, &end, 10);

	return *end || labs(offset) > SIGNAL_LIMIT ? 0 : base + (int)offset;
}

/* Takes what kill(1) does. 0 if it is no signal. */
static int signal_from_name(const char *name)
{
	const char *offset;

	name = after(name, "SIG") ?: name;
	for (int number = 1; number < SIGRTMIN; number++) {
		if (sigabbrev_np(number) && !strcasecmp(name, sigabbrev_np(number)))
			return number;
	}
	if ((offset = after(name, "RTMIN")))
		return offset_signal(SIGRTMIN, offset);
	if ((offset = after(name, "RTMAX")))
		return offset_signal(SIGRTMAX, offset);
	return offset_signal(0, name);
}

/* Returning from the handler of a fault would run into it again. libc keeps some for itself. */
static bool can_be_taken(int number)
{
	return number != SIGKILL && number != SIGSTOP && number != SIGSEGV && number != SIGBUS &&
	       number != SIGILL && number != SIGFPE && (number >= SIGRTMIN || sigabbrev_np(number));
}

static struct error *add_trigger(struct signal_triggers *triggers,
				 const struct pattern_clause *clause)
{
	int number = signal_from_name(clause->name);
	uint32_t action = clause->words.count == 1 ? action_from_word(clause->words.items[0]) : 0;

	if (number < 1 || number > SIGNAL_LIMIT)
		return error_new("there is no signal '%s'; name one such as SIGUSR1", clause->name);
	if (!can_be_taken(number))
		return error_new("%s cannot switch tracing; use a signal such as SIGUSR1",
				 clause->name);
	if (!(action & (ACTION_TRACE_ON | ACTION_TRACE_OFF | ACTION_FINISH)))
		return error_new(
			"a signal takes one action; write %s@trace_on, @trace_off or @finish",
			clause->name);
	triggers->actions[number - 1] = action;
	triggers->signals |= UINT64_C(1) << (number - 1);
	triggers->opening_signals &= ~(UINT64_C(1) << (number - 1));
	triggers->opening_signals |= (uint64_t)(action == ACTION_TRACE_ON) << (number - 1);
	return NULL;
}

struct error *signal_triggers_parse(struct signal_triggers *triggers, const char *text)
{
	AUTO_CLAUSES pattern_clause_vec clauses = { 0 };

	TRY(pattern_split(text, &clauses));
	VEC_FOR_EACH (clause, &clauses)
		TRY(add_trigger(triggers, clause));
	return NULL;
}

static int compare_switches(const void *a, const void *b)
{
	return COMPARE(((const struct signal_switch *)a)->time,
		       ((const struct signal_switch *)b)->time);
}

void signal_triggers_take(struct signal_triggers *triggers, struct signal_log *log,
			  signal_switch_vec *switches)
{
	if (!triggers->signals || log->count == triggers->taken_count)
		return;
	/* A handler that is slow to fill its place holds up no other. */
	for (struct caught_signal *caught = log->caught; caught < log->caught + SIGNAL_LOG_SIZE;
	     caught++) {
		/* Acquires the time. */
		uint32_t number = caught->number;

		if (number == CAUGHT_NONE || number == CAUGHT_CLAIMED)
			continue;
		if (number <= SIGNAL_LIMIT && triggers->actions[number - 1])
			VEC_PUSH(switches, { caught->time, triggers->actions[number - 1] });
		caught->number = CAUGHT_NONE;
		triggers->taken_count++;
	}
	VEC_SORT(switches, compare_switches);
}
