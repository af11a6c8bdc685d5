#include "utils/record/switching.h"

#include "utils/base/log.h"
#include "utils/base/units.h"
#include "utils/record/kernel/scheduler.h"

/* Stopping the program does not pay for a shorter gap. */
#define SHORTEST_GAP_NS (50 * NS_PER_MS)

bool switching_is_foreseen(const struct filter_rules *rules)
{
	return rules->options.starts_off || rules->options.has_outside_switches ||
	       (rules->all_flags & (ACTION_TRACE_OFF | ACTION_FINISH));
}

static struct error *switch_guests(const struct switching *switching, enum intervention_kind kind,
				   struct intervention_result *result)
{
	struct intervention intervention = *switching->base;

	intervention.terms.kind = kind;
	struct error *error = watchdog_intervene(switching->watchdog, &intervention, result);

	if (result->longest_pause_ns)
		log_verbose("paused for %.2f ms to switch %s",
			    (double)result->longest_pause_ns / NS_PER_MS,
			    kind == INTERVENTION_SWITCH_ON ? "on" : "off");
	return error;
}

static void let_handlers_go(struct signal_log *log)
{
	log->hooks_are_out = false;
	futex_wake_all(&log->hooks_are_out);
}

/* The calls that are open by now began while tracing was off, so they come before the switch. */
static void put_hooks_in(struct switching *switching)
{
	AUTO_INTERVENTION_RESULT struct intervention_result result = { 0 };

	if (switching->recording->timing.scheduler)
		scheduler_resume(switching->recording->timing.scheduler);
	uint64_t now = trace_clock_ticks(switching->recording->collector.clock);
	AUTO(error_free)
	struct error *error = switch_guests(switching, INTERVENTION_SWITCH_ON, &result);

	let_handlers_go(&switching->session->signal_log);
	if (error)
		recording_gap(switching->recording, "tracing stayed off in %s", error->message);
	VEC_FOR_EACH (thread, &result.stopped.threads)
		thread->owner.start_time = now;
	drain_take_stopped_threads(switching->drain, &result.stopped);
	switching->earliest_switch = now + 1;
	switching->processes_switched = 0;
	switching->off_since_ns = 0;
}

void switching_take_signals(struct switching *switching)
{
	struct signal_log *log = &switching->session->signal_log;
	AUTO_VEC signal_switch_vec switches = { 0 };

	signal_triggers_take(switching->triggers, log, &switches);
	VEC_FOR_EACH (each, &switches) {
		if (each->action == ACTION_TRACE_ON && log->hooks_are_out &&
		    !switching->session->is_closed)
			put_hooks_in(switching);
		filter_switch(switching->recording->filter,
			      MAX(each->time, switching->earliest_switch), each->action);
	}
}

static void take_hooks_out(struct switching *switching)
{
	struct session *session = switching->session;
	AUTO_INTERVENTION_RESULT struct intervention_result result = { 0 };
	/* Sequentially consistent: a handler sees this and waits, or this sees its signal. */
	bool were_out = atomic_exchange(&session->signal_log.hooks_are_out, true);

	if (session->signal_log.count != switching->triggers->taken_count && !were_out) {
		let_handlers_go(&session->signal_log);
		return;
	}
	switching->processes_switched = session->process_count;
	AUTO(error_free)
	struct error *error = switch_guests(switching, INTERVENTION_SWITCH_OFF, &result);

	if (error)
		log_verbose("the hooks stay in %s", error->message);
	else if (switching->recording->timing.scheduler)
		scheduler_pause(switching->recording->timing.scheduler);
	switching->off_since_ns = monotonic_ns();
}

/* Whether nothing that may switch tracing on is on its way. The order of these reads matters. */
static bool is_quiet(const struct switching *switching)
{
	const struct session *session = switching->session;

	return !session->dormancy.signal_count &&
	       session->signal_log.count == switching->triggers->taken_count &&
	       !drain_has_waking_thread(switching->drain);
}

static void advance_dormancy(struct switching *switching)
{
	struct dormancy *dormancy = &switching->session->dormancy;
	uint32_t state = dormancy->state;

	if (switching->session->is_closed) {
		if (atomic_exchange(&dormancy->state, DORMANCY_FOR_GOOD) != DORMANCY_FOR_GOOD)
			log_verbose("the hooks are dormant");
	} else if (!filter_is_off(switching->recording->filter)) {
		dormancy_end(dormancy, trace_clock_ticks(switching->recording->collector.clock));
	} else if (!state) {
		dormancy->end_time = 0;
		dormancy->state = DORMANCY_NEAR;
	} else if (state == DORMANCY_NEAR && is_quiet(switching) &&
		   atomic_compare_exchange_strong(&dormancy->state, &state,
						  ++switching->dormancy_count * DORMANCY_STEP +
							  DORMANCY_ON)) {
		log_verbose("the hooks are dormant");
	}
}

void switching_advance(struct switching *switching, const struct filter_rules *rules)
{
	const struct session *session = switching->session;
	/* A function that is to switch tracing has to be seen, and with it all that leads to it. */
	bool may_rest =
		session->is_closed || (filter_is_off(switching->recording->filter) &&
				       !(rules->all_flags & (ACTION_TRACE_ON | ACTION_FINISH)));

	if (session->dormancy.is_foreseen)
		advance_dormancy(switching);
	if (!session->may_switch || !may_rest)
		switching->off_since_ns = 0;
	else if (!switching->off_since_ns)
		switching->off_since_ns = monotonic_ns();
	/* A program that starts meanwhile has its hooks in at first. */
	else if (switching->processes_switched != session->process_count &&
		 monotonic_ns() > switching->off_since_ns + SHORTEST_GAP_NS)
		take_hooks_out(switching);
}
