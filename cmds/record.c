#include "cmds/record.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "cmds/cli/general.h"
#include "cmds/cli/usage.h"
#include "cmds/options/list_events.h"
#include "cmds/options/nameless.h"
#include "cmds/script/run.h"
#include "utils/base/log.h"
#include "utils/base/printer.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/protocol/capture.h"

#define MODE_CHOICE(name, content) "|" #name
#define MODE_CHOICES (&TRACE_MODES(MODE_CHOICE)[1])
#define MODE_OBJECT(name, content) &name##_mode,
#define COST_WORTH_ADVICE_NS (200 * NS_PER_MS)
#define CALLS_WORTH_ADVICE 1000000 /* with fewer, the cost was that of patching */
#define SAMPLE_RATE_LIMIT 50000
#define FIELD(name) offsetof(struct record_options, name)

static const struct record_mode *const modes[] = { TRACE_MODES(MODE_OBJECT) };

static struct error *parse_mode(void *field, const char *value)
{
	int position;

	TRY(option_choice(value, MODE_CHOICES, &position));
	*(const struct record_mode **)field = modes[position];
	return NULL;
}

static struct error *parse_clock(void *field, const char *value)
{
	return option_choice(value, CLOCK_CHOICES, field);
}

static struct error *parse_keep(void *field, const char *value)
{
	TRY(parse_size(value, field));
	if (*(uint64_t *)field < FLIGHT_SMALLEST_SIZE)
		return error_new("that holds next to nothing; give at least %s, as in --keep 16M",
				 size_text(FLIGHT_SMALLEST_SIZE).text);
	return NULL;
}

static struct error *parse_sample_rate(void *field, const char *value)
{
	struct timing_options *timing = field;

	timing->has_sample_rate = true;
	TRY(parse_count(value, &timing->sample_rate));
	if (timing->sample_rate > SAMPLE_RATE_LIMIT)
		return error_new("the samples would take over the program; give at most %d",
				 SAMPLE_RATE_LIMIT);
	return NULL;
}

static struct error *choose_throttle(void *field, const char *value)
{
	(void)value;
	*(enum throttle_choice *)field = THROTTLE_YES;
	return NULL;
}

static struct error *refuse_throttle(void *field, const char *value)
{
	(void)value;
	*(enum throttle_choice *)field = THROTTLE_NO;
	return NULL;
}

static struct error *add_argument(void *filter, const char *value)
{
	VEC_PUSH(&((struct filter_options *)filter)->arguments, { 'A', value });
	return NULL;
}

static struct error *add_retval(void *filter, const char *value)
{
	VEC_PUSH(&((struct filter_options *)filter)->arguments, { 'R', value });
	return NULL;
}

static struct error *parse_string_limit(void *field, const char *value)
{
	uint64_t size;

	TRY(parse_size(value, &size));
	if (!size || size > CAPTURE_STRING_LIMIT)
		return error_new("a string may take from 1 byte to 64 KiB; give a size such as 4K");
	*(uint32_t *)field = (uint32_t)size;
	return NULL;
}

static struct error *parse_field_limit(void *field, const char *value)
{
	struct plan_options *plan = field;
	uint64_t count;

	TRY(parse_count(value, &count));
	if (count > LARGEST_FIELD_LIMIT)
		return error_new("a struct shows up to %d fields; name others, as in -A f@req->id",
				 LARGEST_FIELD_LIMIT);
	plan->field_limit = (uint32_t)count;
	plan->has_field_limit = true;
	return NULL;
}

static struct error *add_signal_triggers(void *field, const char *value)
{
	return signal_triggers_parse(field, value);
}

/* As pgrep and pidof print them. */
static struct error *add_pids(void *field, const char *value)
{
	AUTO_FREE char *list = copy_string(value);
	size_t earlier = ((u32_vec *)field)->count;

	for (char *rest = list, *word; (word = strsep(&rest, ", \n"));) {
		uint64_t pid = 0;

		if (!*word)
			continue;
		error_free(parse_count(word, &pid));
		if (!pid || pid > INT32_MAX)
			return error_new("'%s' is not the number of a process; pgrep gives that",
					 word);
		VEC_PUSH((u32_vec *)field, (uint32_t)pid);
	}
	return ((u32_vec *)field)->count > earlier ?
		       NULL :
		       error_new("it needs the number of a process; check that the program runs");
}

const struct option_spec record_option_rows[] = {
	{ "pid", 'p', "PID[,PID...]", add_pids, FIELD(recorder.attach.pids),
	  "attach to running processes, until Ctrl-C" },
	{ "duration", 0, "TIME", option_duration, FIELD(recorder.attach.duration_ns),
	  "detach after TIME, such as 10s" },
	{ "data", 'd', "DIR", option_string, FIELD(recorder.recording.directory),
	  "write the trace to DIR (" DEFAULT_TRACE_DIRECTORY ")" },
	{ "mode", 0, MODE_CHOICES, parse_mode, FIELD(recorder.recording.mode),
	  "what to keep (trace: every call)" },
	{ "clock", 0, CLOCK_CHOICES, parse_clock, FIELD(recorder.clock),
	  "the clock for the times (auto: cycles if it is steady)" },
	{ "throttle", 0, NULL, choose_throttle, FIELD(recorder.recording.timing.throttle),
	  "only count the calls of short, frequent functions (the default of --mode=profile)" },
	{ "no-throttle", 0, NULL, refuse_throttle, FIELD(recorder.recording.timing.throttle),
	  "time every call" },
	{ "sample-rate", 0, "HZ", parse_sample_rate, FIELD(recorder.recording.timing),
	  "samples a second, which tell the program's time from tracer's (2999; 0 for none)" },
	{ "keep", 0, "SIZE", parse_keep, FIELD(recorder.recording.flight.keep),
	  "hold only the newest SIZE of trace; write it at the end and on SIGUSR2" },
	{ "snapshot", 0, "FUNC@DURATION", option_append,
	  FIELD(recorder.recording.flight.slow_calls),
	  "also write it when a call of FUNC takes longer than DURATION" },
	{ "snapshot-limit", 0, "N", option_count, FIELD(recorder.recording.flight.snapshot_limit),
	  "write at most N snapshots for slow calls and crashes (100)" },
	{ "argument", 'A', "FUNC[@SPEC,...]", add_argument, FIELD(recorder.filter),
	  "record arguments of FUNC, as in open@arg1/s,arg2/x or serve@req->id" },
	{ "retval", 'R', "FUNC[@SPEC]", add_retval, FIELD(recorder.filter),
	  "record its result, as in getenv@retval/s" },
	{ "auto-args", 'a', NULL, option_set, FIELD(recorder.plan.auto_args),
	  "record both wherever DWARF or the table of libc gives the types" },
	{ "locks", 0, NULL, option_set, FIELD(recorder.launch.wraps_locks),
	  "record waits for locks and threads, and who ends them" },
	{ "max-string", 0, "SIZE", parse_string_limit, FIELD(recorder.plan.string_limit),
	  "cut the strings among them at SIZE bytes, up to 64K (97)" },
	{ "max-fields", 0, "N", parse_field_limit, FIELD(recorder.plan),
	  "show N fields of a struct, or of one that is pointed at (8)" },
	{ "srcline", 0, NULL, option_set, FIELD(recorder.plan.wants_sources),
	  "keep where each function is defined, from DWARF" },
	{ "kernel", 'k', NULL, option_set, FIELD(recorder.recording.timing.wants_system_calls),
	  "record system calls as calls, and who wakes each thread" },
	{ "list-event", 0, NULL, option_set, FIELD(lists_events),
	  "list what -E can record of the program, or of a library, and stop" },
	{ "signal", 0, "SIG@ACTION", add_signal_triggers, FIELD(recorder.signal_triggers),
	  "when the program gets SIG: trace_on, trace_off or finish" },
	{ "force", 0, NULL, option_set, FIELD(recorder.plan.force),
	  "patch nothing: trace only hooks and library calls" },
	{ "nest-libcall", 'l', NULL, option_set, FIELD(recorder.plan.nest_libcall),
	  "also trace the library calls that libraries make" },
	{ "estimate-return", 'e', NULL, option_set, FIELD(recorder.plan.estimate_return),
	  "hook no exits, and estimate them" },
	{ "emulator", 0, "COMMAND", option_string, FIELD(recorder.launch.emulator),
	  "run the program under qemu-user" },
	{ "no-randomize-addr", 0, NULL, option_set, FIELD(recorder.launch.no_randomize_address),
	  "turn off address randomisation" },
	{ "keep-pid", 0, NULL, option_set, FIELD(keeps_pid),
	  "run the program under tracer's own pid, and record from outside" },
	{ "time", 0, NULL, option_set, FIELD(shows_time), "print the program's run time" },
	SCRIPT_ROW(FIELD(script), "then run this Python script on the trace, as `script` does"),
	{ 0 },
};

static void print_stack(const char *title, const text_vec *frames, size_t depth)
{
	if (!frames->count)
		return;
	log_notice("%s, innermost first:", title);
	for (size_t i = 0; i < frames->count; i++)
		log_notice("  #%-2zu %s", i, frames->items[i]);
	if (depth > frames->count)
		log_notice("  and %s more", count_text(depth - frames->count).text);
}

static void print_crash(const struct crash_report *crash)
{
	log_notice("thread %" PRId32 " crashed: %s (signal %d)", crash->tid,
		   strsignal(crash->signal), crash->signal);
	print_stack("traced stack", &crash->traced_stack, crash->depth);
	print_stack("native stack", &crash->native_stack, 0);
}

static void print_time(uint64_t elapsed_ns)
{
	struct rusage usage;

	getrusage(RUSAGE_CHILDREN, &usage);
	printf("elapsed time: %16s sec\n system time: %16s sec\n   user time: %16s sec\n",
	       timestamp_text(elapsed_ns).text, timestamp_text(timeval_ns(usage.ru_stime)).text,
	       timestamp_text(timeval_ns(usage.ru_utime)).text);
	fflush(stdout); /* before the summary on stderr */
}

static struct error *check_target(const struct record_options *options,
				  const struct invocation *invocation)
{
	const struct recorder_options *recorder = &options->recorder;
	const char *for_launch = options->keeps_pid		       ? "--keep-pid" :
				 options->shows_time		       ? "--time" :
				 recorder->launch.emulator	       ? "--emulator" :
				 recorder->launch.no_randomize_address ? "--no-randomize-addr" :
									 NULL;

	if (!recorder->attach.pids.count && !invocation->operands.count)
		return error_new(
			"no program was given; name one, as in 'tracer record -- ./program', or attach with -p PID");
	if (!recorder->attach.pids.count)
		return recorder->attach.duration_ns ?
			       error_new(
				       "--duration is for -p; run the program under timeout(1) instead") :
			       NULL;
	if (invocation->operands.count)
		return error_new("give -p or a program, not both; leave one of them out");
	return for_launch ? error_new("%s is for a program that tracer starts; leave it or -p out",
				      for_launch) :
			    NULL;
}

struct error *record_run(struct record_options *options, struct invocation *invocation,
			 struct recorder_result *result)
{
	struct recorder_options *recorder = &options->recorder;

	*result = (struct recorder_result){ 0 };
	TRY(check_target(options, invocation));
	if (options->script)
		TRY(script_check(options->script));
	recorder->recording.mode = recorder->recording.mode ?: modes[0];
	recorder->launch.command = invocation->operands.items;
	recorder->launch.libmcount_directory = general.libmcount_path;
	recorder->version = tracer_version;
	recorder->own_arguments = invocation->command_line;
	recorder->keeps_stdout |= options->shows_time || options->script;
	if (options->keeps_pid)
		TRY(pid_keeper_split(&recorder->launch.keeper));
	struct error *error = recorder_run(recorder, result);

	invocation->status = exit_status_of(result->wait_status);
	if (result->crash.tid)
		print_crash(&result->crash);
	if (result->has_run && options->shows_time)
		print_time(result->elapsed_ns);
	crash_report_free(&result->crash);
	return error;
}

struct error *record_run_script(const struct record_options *options,
				struct reading_options *reading, struct invocation *invocation)
{
	TRY(reading_add_input(reading, options->recorder.recording.directory));
	reading->selection.filter.style = options->recorder.filter.style;
	struct error *error = script_run(options->script, false, reading, invocation);

	VEC_FREE(&reading->inputs);
	return error;
}

static void suggest_throttle(const struct timing_options *timing, struct tracing_cost cost)
{
	struct number_text tracing = duration_phrase(cost.tracing_ns),
			   own = duration_phrase(cost.own_ns);

	if (timing->may_throttle && !timing->throttles && timing->throttle != THROTTLE_NO &&
	    cost.tracing_ns > MAX(cost.own_ns, COST_WORTH_ADVICE_NS))
		log_notice(
			"tracing cost %s and the program %s; --throttle would only count its short, frequent calls",
			tracing.text, cost.own_ns ? own.text : "next to nothing");
}

static void print_summary(const struct recorder_options *recorder,
			  const struct recorder_result *result)
{
	const struct recording_options *options = &recorder->recording;
	AUTO_FREE char *directory = directory_option_text(options->directory);
	bool has_only_counts = recorder->clock == CLOCK_CHOICE_NONE &&
			       record_mode_content(options->mode) == HOLDS_CALLS;

	nameless_module_advise(result->nameless_module);
	if (result->calls >= CALLS_WORTH_ADVICE)
		suggest_throttle(&options->timing, result->cost);
	log_notice("%s call%s, %s in %s; next: tracer %s%s", count_text(result->calls).text,
		   result->calls == 1 ? "" : "s", size_text(result->bytes).text, options->directory,
		   has_only_counts ? "report -s call --top 20" : options->mode->next_command,
		   directory);
}

static struct error *run(struct invocation *invocation)
{
	struct record_options *options = invocation->options;
	struct recording_options *recording = &options->recorder.recording;
	struct recorder_result result;

	recording->directory = recording->directory ?: DEFAULT_TRACE_DIRECTORY;
	if (options->lists_events)
		return list_events(invocation->operands.count ? invocation->operands.items[0] :
								NULL);
	TRY(record_run(options, invocation, &result));
	print_summary(&options->recorder, &result);
	if (!options->script)
		return NULL;
	return record_run_script(options, &(struct reading_options){ 0 }, invocation);
}

const struct command record_command = {
	.name = "record",
	.operands = "[--] PROGRAM [ARG...] | -p PID",
	.summary = "run a program and record its calls",
	.description =
		"Runs PROGRAM and records its function calls, and those of the threads and\n"
		"processes that it starts, until the last has ended. An earlier trace is kept as\n"
		"DIR.old. The exit status is the program's, or 128 plus the signal that killed it.\n"
		"\n"
		"A program built with -pg or another kind of hook is traced through its hooks.\n"
		"One with none is patched in memory.\n"
		"\n"
		"With -p it records a process that is running already, until Ctrl-C, the end of\n"
		"--duration or its own end, and then leaves it as it was.",
	.examples =
		(const struct command_example[]){
			{ "tracer record -- ./clang -O2 -c words.cpp", "record every call" },
			{ "tracer record -F main -D 3 -t 10us -- ./program",
			  "keep only the slow calls near the top" },
			{ "tracer record -p 4711 --duration 10s",
			  "record ten seconds of a running server" },
			{ "tracer record --mode=profile --exe clang -- make -j2",
			  "count the calls of every clang in a build" },
			{ 0 },
		},
	.groups = (const struct option_group[]){ RECORD_GROUPS(0), { 0 } },
	.options_size = sizeof(struct record_options),
	.runs_program = true,
	.run = run,
};
