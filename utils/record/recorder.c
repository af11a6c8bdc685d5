#include "utils/record/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/arch.h"
#include "utils/base/log.h"
#include "utils/base/pages.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/plan/capture/triggers.h"
#include "utils/plan/coverage.h"
#include "utils/record/run_info.h"
#include "utils/record/switching.h"
#include "utils/record/target/inherited.h"
#include "utils/record/target/proc.h"
#include "utils/record/target/relay.h"
#include "utils/record/target/signals.h"
#include "utils/record/transport/drain.h"
#include "utils/trace/names.h"

/* A ring takes some 400 us to fill at the least, and its thread rings the bell at half. */
#define SHORTEST_NAP_NS (20 * NS_PER_US)
#define LONGEST_NAP_NS (20 * NS_PER_MS)
/*
 * How long descendants may outlive the program before that is said, or before Ctrl-C leaves them.
 */
#define LINGER_NS NS_PER_S
#define LARGE_PROGRAM (32 * MIB)
#define PROGRAM_BYTES_PER_TABLE_BYTE 8

struct recorder {
	struct recorder_options *options;
	struct recorder_result *result;
	struct filter_rules *rules;
	struct planner *planner;
	struct launch launch;
	struct attachment attachment;
	struct watchdog watchdog;
	struct intervention intervention; /* what all have in common */
	struct switching switching;
	struct trace_clock clock;
	struct channel channel;
	struct recording recording;
	struct request_server *server;
	struct streams streams;
	struct drain *drain;
	pid_t program;
	uint64_t start_ns;
	uint64_t program_end_ns; /* 0 while it runs */
	bool has_descendants;
	bool has_more_to_reap; /* perhaps, behind a child that is stopped */
	bool is_asked_to_end;
	bool has_mentioned_lingering;
};

static void recorder_free(struct recorder *recorder)
{
	signals_restore();
	relay_stop();
	request_server_free(recorder->server);
	streams_free(&recorder->streams);
	recording_free(&recorder->recording);
	channel_close(&recorder->channel);
	watchdog_stop(&recorder->watchdog);
	attachment_free(&recorder->attachment);
	VEC_FREE(&recorder->intervention.pids);
	launch_free(&recorder->launch);
	if (recorder->planner)
		planner_free(recorder->planner);
	if (recorder->rules)
		filter_rules_free(recorder->rules);
}

static bool attaches(const struct recorder *recorder)
{
	return recorder->options->attach.pids.count;
}

/* Only then does it learn how the program ended, and what that used. */
static bool is_parent(const struct recorder *recorder)
{
	return !attaches(recorder) && !recorder->options->launch.keeper.pid;
}

static void prepare_interventions(struct recorder *recorder)
{
	const struct recorder_options *options = recorder->options;
	struct intervention *intervention = &recorder->intervention;
	struct intervention_terms *terms = &intervention->terms;

	*terms = (struct intervention_terms){ .session_name = recorder->channel.address.name,
					      .since = proc_start_time(options->launch.keeper.pid ?:
									       getpid()),
					      .clock = recorder->clock,
					      .wraps_locks = options->launch.wraps_locks };
	stpncpy(terms->library, recorder->launch.library, sizeof(terms->library) - 1);
	stpncpy(terms->assignment, recorder->channel.assignment, sizeof(terms->assignment) - 1);
	VEC_APPEND(&intervention->pids, options->attach.pids.items, options->attach.pids.count);
}

static struct error *prepare(struct recorder *recorder)
{
	struct recorder_options *options = recorder->options;
	const struct record_mode *mode = options->recording.mode;
	bool is_emulated = options->launch.emulator;

	if (options->clock == CLOCK_CHOICE_NONE && options->filter.min_time_ns)
		return error_new(
			"-t needs times, which --clock=none does not take; leave one of them out");
	options->filter.has_outside_switches = options->signal_triggers.signals;
	if (options->clock == CLOCK_CHOICE_NONE && options->filter.has_outside_switches)
		return error_new(
			"--signal needs times, which --clock=none does not take; leave one of them out");
	TRY(filter_rules_new(&options->filter, &recorder->rules));
	if (mode->instrumentation != INSTRUMENT_CALLS &&
	    (options->plan.auto_args || capture_rules_exist(recorder->rules)))
		return error_new("--mode=%s records no arguments or other values; use --mode=trace",
				 mode->name);
	if (options->launch.wraps_locks && record_mode_content(mode) != HOLDS_CALLS)
		return error_new("--mode=%s records no waits for --locks; use --mode=trace",
				 mode->name);
	if (options->launch.wraps_locks && options->clock == CLOCK_CHOICE_NONE)
		return error_new(
			"--locks needs times, which --clock=none does not take; leave one of them out");
	if (options->filter.probes.count && record_mode_content(mode) != HOLDS_CALLS)
		return error_new("--mode=%s records no probes; use --mode=trace", mode->name);
	if (mode->check)
		TRY(mode->check(recorder->rules));
	TRY(timing_settle(
		&options->recording.timing,
		&(struct timing_circumstances){ mode, recorder->rules, options->clock, is_emulated,
						options->plan.estimate_return,
						flight_is_wanted(&options->recording.flight) }));
	options->plan.rules = recorder->rules;
	options->plan.wants_sources |= options->plan.auto_args;
	options->plan.no_libcall = options->filter.no_libcall;
	options->plan.instrumentation = mode->instrumentation;
	options->plan.may_switch =
		attaches(recorder) || (arch_of_host()->remote && !is_emulated &&
				       mode->instrumentation != INSTRUMENT_BLOCKS &&
				       switching_is_foreseen(recorder->rules));
	options->recording.timing.running = attaches(recorder) ? &options->attach.pids : NULL;
	recorder->planner = planner_new(&options->plan);
	recorder->launch.options = &options->launch;
	TRY(attaches(recorder) ?
		    attach_check(&options->attach, options->signal_triggers.signals,
				 recorder->planner, &recorder->launch) :
		    launch_prepare(&options->launch, recorder->planner, &recorder->launch));
	TRY(planner_select_probes(recorder->planner, recorder->launch.arch ?: arch_of_host()));
	TRY(capture_check_rules(recorder->rules,
				(recorder->launch.arch ?: arch_of_host())->calling));
	TRY(trace_clock_start(&recorder->clock, options->clock,
			      is_emulated ? recorder->launch.arch : NULL));
	TRY(channel_open(&recorder->channel, options->launch.keeper.pid ?: getpid(),
			 options->recording.timing.throttles));
	struct session *session = recorder->channel.session;

	session->clock = recorder->clock.kind;
	session->posix_clock = recorder->clock.posix_clock;
	session->is_emulated = is_emulated;
	session->captures_values = options->plan.auto_args || options->filter.probes.count ||
				   capture_rules_exist(recorder->rules);
	session->may_switch = options->plan.may_switch;
	recorder->channel.may_be_dormant =
		mode->instrumentation == INSTRUMENT_CALLS && switching_is_foreseen(recorder->rules);
	session->dormancy.is_foreseen = recorder->channel.may_be_dormant;
	session->dormancy.state = options->filter.starts_off ? DORMANCY_ON : 0;
	session->signal_log.signals = options->signal_triggers.signals;
	session->signal_log.opening_signals = options->signal_triggers.opening_signals;
	prepare_interventions(recorder);
	stpncpy(session->library_path, recorder->launch.library, sizeof(session->library_path) - 1);
	recorder->server = request_server_start(&recorder->channel, recorder->planner);
	if (!recorder->server)
		return error_hint(error_errno("cannot start a thread"), "raise 'ulimit -u'");
	return recording_open(&recorder->recording, &options->recording, recorder->rules,
			      recorder->planner, &recorder->clock, session);
}

static bool has_ended(pid_t pid)
{
	siginfo_t info = { 0 };

	return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

/* The program reports an emulator's counter before its first event. */
static void await_guest_clock(struct recorder *recorder)
{
	struct session *session = recorder->channel.session;

	while (!session->guest_counter.ticks_per_second && !session->process_count &&
	       !has_ended(recorder->program))
		bell_wait(&session->drain_bell, session->drain_bell.rings, NS_PER_MS);
	trace_clock_follow_guest(&recorder->clock, &session->guest_counter);
	recording_note_clock(&recorder->recording);
}

/* The program has loaded, but has run no code that could be held up or could look for the trace. */
static void rotate(void *writer, bool is_for_good)
{
	trace_writer_rotate(writer, is_for_good);
}

static void start_timing(struct recorder *recorder)
{
	const struct recorder_options *options = recorder->options;

	timing_start(&recorder->recording.timing, &options->recording.timing,
		     options->recording.mode, &recorder->recording.collector,
		     &recorder->streams.namer, recorder->recording.filter, &options->filter,
		     options->launch.keeper.pid);
	request_server_report_to(recorder->server, recorder->recording.timing.scheduler);
}

static void start_draining(struct recorder *recorder)
{
	recorder->has_descendants = true;
	recorder->streams = (struct streams){
		.namer = { .server = recorder->server,
			   .catalog = recorder->recording.collector.catalog },
		.sink_for_task = recording_sink,
		.context = &recorder->recording,
		.scheduler = recorder->recording.timing.scheduler,
		.sampler = recorder->recording.timing.scheduler ?
				   &recorder->recording.timing.sampler :
				   NULL,
		.throttle = recorder->recording.timing.throttle.catalog ?
				    &recorder->recording.timing.throttle :
				    NULL,
		.estimates_returns = recorder->options->plan.estimate_return,
		.watched_pid = recorder->program,
		.lock_names.symbol_directory = recorder->options->plan.patching.symbol_directory,
	};
	recorder->drain = drain_new(&recorder->channel, &recorder->streams);
	run_info_write_captures(recorder->recording.collector.writer, &recorder->options->filter,
				recorder->options->plan.auto_args);
	run_info_write_selection(recorder->recording.collector.writer, &recorder->options->filter,
				 &recorder->options->plan);
	if (recorder->options->launch.wraps_locks)
		trace_writer_info(recorder->recording.collector.writer, INFO_LOCKS, "true");
	run_info_write_start(recorder->recording.collector.writer, recorder->options->version,
			     recorder->options->own_arguments, recorder->launch.program);
	recorder->switching = (struct switching){ .session = recorder->channel.session,
						  .triggers = &recorder->options->signal_triggers,
						  .recording = &recorder->recording,
						  .drain = recorder->drain,
						  .watchdog = &recorder->watchdog,
						  .base = &recorder->intervention };
}

static struct error *launch(struct recorder *recorder)
{
	AUTO_VEC u32_vec inherited = { 0 };
	struct stat status;

	inherited_list(recorder->options->keeps_stdout, &inherited);
	/* Orphans become the recorder's children, so it learns when the last has ended. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	start_timing(recorder);
	request_server_before_first_plan(recorder->server, rotate,
					 recorder->recording.collector.writer);
	signals_catch(&recorder->channel.session->drain_bell);
	recorder->start_ns = monotonic_ns();
	TRY(launch_start(&recorder->launch, recorder->channel.assignment, recorder->server,
			 &recorder->program));
	signals_forward_to(recorder->program);
	inherited_let_go(&inherited);
	if (recorder->clock.awaits_guest)
		await_guest_clock(recorder);
	start_draining(recorder);
	/* The tables of a large program's calls grow faster than it starts, and it would wait. */
	if (!stat(recorder->launch.program, &status) && (uint64_t)status.st_size >= LARGE_PROGRAM)
		warm_heap((size_t)(status.st_size / PROGRAM_BYTES_PER_TABLE_BYTE));
	return NULL;
}

/* All that takes time comes first, since the threads wait for the recorder once their rings are
 * full. */
static struct error *attach(struct recorder *recorder)
{
	const struct attach_options *options = &recorder->options->attach;
	struct stopped_threads stopped = { 0 };

	TRY(attach_prepare(&recorder->attachment, &recorder->intervention, &recorder->watchdog,
			   &recorder->channel, recorder->server));
	rotate(recorder->recording.collector.writer, true);
	start_timing(recorder);
	start_draining(recorder);
	drain_translate_ids(recorder->drain);
	signals_catch(&recorder->channel.session->drain_bell);
	signals_ignore_stops();
	struct error *error = attach_start(&recorder->attachment, options, &recorder->watchdog,
					   recorder->server, &stopped);

	recorder->start_ns = monotonic_ns();
	drain_take_stopped_threads(recorder->drain, &stopped);
	stopped_threads_free(&stopped);
	if (error)
		drain_finish(TAKE(recorder->drain));
	return error;
}

static void reap(struct recorder *recorder)
{
	siginfo_t news = { 0 };
	int status, failure;

	/* Waiting for a stop would take it from the thread that holds the child under ptrace. */
	while (!(failure = waitid(P_ALL, 0, &news, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD)) &&
	       news.si_pid && news.si_code != CLD_TRAPPED) {
		pid_t pid = waitpid(news.si_pid, &status, 0);

		if (WIFSIGNALED(status))
			drain_note_killed(recorder->drain, pid);
		if (pid == recorder->program) {
			signals_forward_to(0);
			recorder->result->wait_status = status;
			recorder->program_end_ns = monotonic_ns();
		}
	}
	recorder->has_descendants = !failure;
	recorder->has_more_to_reap = !failure && news.si_pid;
}

/* With --keep-pid the recorder has no children, and never learns the program's status. */
static void watch_from_outside(struct recorder *recorder)
{
	if (!recorder->program_end_ns && pid_keeper_has_ended(&recorder->options->launch.keeper)) {
		signals_forward_to(0);
		recorder->program_end_ns = monotonic_ns();
	}
	recorder->has_descendants =
		!recorder->program_end_ns || channel_has_guests(&recorder->channel);
}

static bool should_go_on(struct recorder *recorder)
{
	if (attaches(recorder))
		return !signals_take_end_request() && !recorder->channel.session->is_closed &&
		       !attach_is_over(&recorder->attachment, &recorder->channel);
	if (recorder->options->launch.keeper.pid)
		watch_from_outside(recorder);
	else if (signals_take_child_news() || recorder->has_more_to_reap)
		reap(recorder);
	recorder->is_asked_to_end |= signals_take_end_request();
	if (!recorder->has_descendants)
		return false;
	if (!recorder->program_end_ns || monotonic_ns() < recorder->program_end_ns + LINGER_NS)
		return true;
	if (recorder->is_asked_to_end) {
		recording_gap(
			&recorder->recording,
			"the recording was stopped while processes that the program started still ran");
		return false;
	}
	if (!recorder->has_mentioned_lingering)
		log_notice(
			"the program has ended, but not all that it started; Ctrl-C ends the recording");
	recorder->has_mentioned_lingering = true;
	return true;
}

static void note_unhooked_modules(struct recorder *recorder)
{
	for (char *failure; (failure = request_server_take_failure(recorder->server));
	     free(failure))
		recording_gap(&recorder->recording, "%s", failure);
}

/* Before a round, so that the snapshot after it holds all that led up to the request. */
static void take_snapshot_requests(struct recorder *recorder)
{
	struct flight *flight = recorder->recording.flight;
	struct streams *streams = &recorder->streams;

	if (signals_take_snapshot_request()) {
		if (flight)
			flight_request(flight, "SIGUSR2");
		else
			log_notice(
				"SIGUSR2 asks for a snapshot, which only a recording with --keep has");
	}
	if (flight && streams->crashed_pid)
		flight_note_crash(flight, streams->crashed_pid, streams->crash_signal);
	streams->crashed_pid = 0;
}

/* Aims to find the busiest ring between an eighth and a quarter full. */
static uint64_t next_nap(uint64_t nap_ns, size_t backlog)
{
	if (backlog > RING_SIZE / 4)
		return MAX(nap_ns / 4, SHORTEST_NAP_NS);
	return backlog < RING_SIZE / 8 ? MIN(nap_ns + nap_ns / 2, LONGEST_NAP_NS) : nap_ns;
}

static void follow(struct recorder *recorder)
{
	struct session *session = recorder->channel.session;

	for (uint64_t nap_ns = NS_PER_MS;;) {
		uint32_t seen = session->drain_bell.rings;

		if (!should_go_on(recorder))
			return;
		take_snapshot_requests(recorder);
		uint64_t round_start = trace_clock_ticks(&recorder->clock);
		struct drain_progress progress = drain_round(recorder->drain, round_start);

		note_unhooked_modules(recorder);
		if (progress.is_held_up)
			continue;
		switching_take_signals(&recorder->switching);
		/*
		 * The scheduler's buffers count as rings, since nothing waits when they are full.
		 */
		double scheduler_share = recording_advance(&recorder->recording, round_start);

		progress.largest_backlog =
			MAX(progress.largest_backlog, (size_t)(scheduler_share * RING_SIZE));
		if (trace_writer_error(recorder->recording.collector.writer) ||
		    filter_has_finished(recorder->recording.filter))
			session->is_closed = true;
		switching_advance(&recorder->switching, recorder->rules);
		nap_ns = next_nap(nap_ns, progress.largest_backlog);
		if (progress.largest_backlog < RING_SIZE / 4)
			bell_wait(&session->drain_bell, seen, nap_ns);
	}
}

static void note_losses(struct recorder *recorder, bool was_cut_short)
{
	static const char *const meanings[LOSS_KIND_COUNT] = {
		[LOST_NO_RING] = "threads got no ring, and their calls are missing",
		[LOST_VALUES] = "functions came past the limit for one process, and show no values",
		[LOST_MODULE] = "modules came past the limit for one process, and are not traced",
	};
	const struct session *session = recorder->channel.session;

	for (size_t kind = 0; kind < LOSS_KIND_COUNT && !was_cut_short; kind++) {
		if (session->losses[kind])
			recording_gap(&recorder->recording, "%" PRIu32 " %s", session->losses[kind],
				      meanings[kind]);
	}
	if (recorder->streams.damaged_cells)
		recording_gap(&recorder->recording,
			      "the program overwrote its rings, so calls are missing or wrong");
	if (!session->process_count)
		recording_gap(&recorder->recording,
			      "the program did not load libmcount, so nothing was traced");
}

static void note_unseen_programs(struct recorder *recorder)
{
	AUTO_VEC string_vec names = { 0 };

	planner_list_unseen(recorder->planner, &names);
	VEC_FOR_EACH (name, &names)
		recording_gap(&recorder->recording,
			      "%s is not traced: it has no hooks and makes no library calls; "
			      "without --force it is patched",
			      *name);
}

static void write_last_run_info(struct recorder *recorder)
{
	struct trace_writer *writer = recorder->recording.collector.writer;
	AUTO_VEC byte_vec coverage = { 0 };
	struct rusage usage;

	getrusage(RUSAGE_CHILDREN, &usage);
	if (is_parent(recorder))
		run_info_write_end(writer, recorder->result->wait_status,
				   recorder->result->elapsed_ns, &usage);
	recorder->result->cost =
		timing_finish(&recorder->recording.timing, recorder->streams.calls,
			      timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime));
	planner_coverage(recorder->planner, &coverage);
	if (coverage.count)
		trace_writer_section(writer, COVERAGE_SECTION, coverage.items, coverage.count);
}

/* A shell, or a launcher such as env, tells by these statuses that it could not run its program. */
static bool has_started_nothing(const struct recorder *recorder)
{
	int status = recorder->result->wait_status;

	return !recorder->channel.session->process_count ||
	       (request_server_awaits_first_plan(recorder->server) && WIFEXITED(status) &&
		WEXITSTATUS(status) >= 125 && WEXITSTATUS(status) <= 127);
}

static struct error *finish(struct recorder *recorder)
{
	struct recording *recording = &recorder->recording;
	struct recorder_result *result = recorder->result;
	bool was_cut_short = atomic_exchange(&recorder->channel.session->is_closed, true);

	result->elapsed_ns = monotonic_ns() - recorder->start_ns;
	request_server_stop(recorder->server);
	if (attaches(recorder) && recording->timing.scheduler)
		scheduler_end_waits(recording->timing.scheduler);
	drain_finish(TAKE(recorder->drain));
	AUTO(error_free)
	struct error *failure_to_detach =
		attaches(recorder) ? attach_end(&recorder->intervention, &recorder->watchdog) :
				     NULL;

	switching_take_signals(&recorder->switching);
	note_unhooked_modules(recorder);
	take_snapshot_requests(recorder);
	note_losses(recorder, was_cut_short);
	note_unseen_programs(recorder);
	/* A descendant's crash is worth showing only if the program may have failed too. */
	if (result->wait_status || !is_parent(recorder))
		crash_report_make(&result->crash, &recorder->streams, result->wait_status,
				  recorder->options->plan.instrumentation == INSTRUMENT_CALLS);
	write_last_run_info(recorder);
	planner_warn_unmatched(recorder->planner);
	stpncpy(result->nameless_module,
		text_base_name(names_lacking_module(recording->collector.catalog) ?: ""),
		sizeof(result->nameless_module) - 1);
	struct error *withdrawal =
		has_started_nothing(recorder) ? recording_withdraw(recording) : NULL;
	AUTO(error_free)
	struct error *error = recording_close(
		recording, is_parent(recorder) ? result->wait_status : NO_WAIT_STATUS,
		&result->bytes);

	result->calls = recording->counts_calls ? recording->calls : recorder->streams.calls;
	if (!recording->options->mode->profile)
		result->calls += recording->timing.throttle.counted_calls;
	return withdrawal ?: TAKE(failure_to_detach) ?: TAKE(error);
}

struct error *recorder_run(struct recorder_options *options, struct recorder_result *result)
{
	__attribute__((cleanup(recorder_free))) struct recorder recorder = { .options = options,
									     .result = result };

	*result = (struct recorder_result){ 0 };
	if (attaches(&recorder))
		TRY(watchdog_start(&recorder.watchdog, options->own_arguments));
	else
		relay_start(options->own_arguments);
	TRY(prepare(&recorder));
	struct error *error = attaches(&recorder) ? attach(&recorder) : launch(&recorder);

	if (error) {
		error_free(recording_withdraw(&recorder.recording));
		error_free(
			recording_close(&recorder.recording, W_EXITCODE(127, 0), &result->bytes));
		return error;
	}
	result->has_run = true;
	follow(&recorder);
	return finish(&recorder);
}
