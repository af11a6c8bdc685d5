#include "utils/optimise/trial/trial.h"

#include <malloc.h>
#include <sys/wait.h>

#include "utils/base/log.h"
#include "utils/base/printer.h"
#include "utils/base/units.h"

/* Before the new binary is blamed, the original has this many chances to differ too. */
#define SECOND_OPINIONS 5

/* A new binary that takes this much longer than the original ever did is taken to hang. */
#define HANG_FACTOR 20
#define HANG_SLACK_NS (10 * NS_PER_S)

#define TIMING_NS (20 * NS_PER_S)
#define FEWEST_ROUNDS 12
#define MOST_ROUNDS 200
#define ROUNDS_PER_EVICTION 10

struct run {
	struct process process;
	struct outcome outcome;
	bool was_used;
};

static void run_free(struct run *run)
{
	outcome_free(&run->outcome);
}

#define AUTO_RUN __attribute__((cleanup(run_free)))

static struct error *run_work(struct trial *trial, struct work *work, enum side side,
			      struct run *run)
{
	*run = (struct run){ .process = { work->words.items, .takes_input = work->is_direct } };
	if (side == SIDE_NEW)
		run->process.limit_ns = HANG_FACTOR * work->longest_ns + HANG_SLACK_NS;
	TRY(work_prepare(trial->list));
	written_take(trial->written, NULL);
	TRY(trial->stand_in ? stand_in_run(trial->stand_in, side, &run->process, &run->was_used) :
			      process_run(&run->process));
	uint64_t ns = run->process.cost[METRIC_WALL_NS];

	if (run->process.was_too_slow) {
		trial->has_differed = true;
		return error_new(
			"the new binary seems to hang: `%s` was stopped after %s, and takes at most %s with the original",
			work->label, duration_phrase(ns).text,
			duration_phrase(work->longest_ns).text);
	}
	if (side == SIDE_ORIGINAL)
		work->longest_ns = MAX(work->longest_ns, ns);
	run->outcome = outcome_take(run->process.status, trial->written);
	return NULL;
}

/* A run of the original: whatever it does not repeat can prove nothing. */
static struct error *find_unsteady(struct work *work, const struct outcome *outcome)
{
	const struct part *warned = NULL;

	for (struct part *part; (part = expectation_check(&work->expectation, outcome));) {
		AUTO_FREE char *how = expectation_describe(&work->expectation, part, outcome);

		if (work->is_timed && part->kind <= PART_STDOUT)
			return error_new(
				"the original differs from itself, so nothing can be proved: in another run of `%s`, %s; give --check a command that repeats its output, or --prepare one that resets its state",
				work->label, how);
		if (!warned || warned->kind != PART_FILE)
			log_warning(
				"the original differs from itself: in another run of `%s`, %s; what varies is not compared",
				work->label, how);
		part->is_unsteady = true;
		warned = part;
	}
	return NULL;
}

static struct error *repeat_original(struct trial *trial, struct work *work)
{
	AUTO_RUN struct run run = { 0 };

	TRY(run_work(trial, work, SIDE_ORIGINAL, &run));
	return find_unsteady(work, &run.outcome);
}

static void expect(const struct trial *trial, struct work *work, const struct outcome *outcome)
{
	expectation_set(&work->expectation, outcome, work - trial->list->works.items);
}

static struct error *check_status(const struct work *work, int status)
{
	AUTO_FREE char *text = process_status_text(status), *said = process_last_words();

	/* From 126 on, it is a shell that tells of a missing program or of a signal. */
	if (WIFSIGNALED(status) || WEXITSTATUS(status) >= 126)
		return error_new("`%s` ended with %s: %s; give a command that works", work->label,
				 text, said);
	if (status)
		log_warning("`%s` ends with %s: %s", work->label, text, said);
	return NULL;
}

/* Outputs lie under the current directory, or beside a path that the command names. */
static void watch_for_outputs(const struct trial *trial, const struct work *work)
{
	VEC_FOR_EACH (path, &work->paths.entries) {
		const char *slash = strrchr(path->key, '/');
		AUTO_FREE char *directory = copy_prefix(path->key, slash ? slash - path->key : 0);

		written_watch(trial->written, directory, false);
	}
}

struct error *trial_open(struct work_list *list, struct trial *trial)
{
	*trial = (struct trial){ .list = list };
	TRY(written_open(&trial->written));
	VEC_FOR_EACH (work, &list->works)
		watch_for_outputs(trial, work);
	written_watch(trial->written, ".", true);
	VEC_FOR_EACH (work, &list->works) {
		AUTO_RUN struct run run = { 0 };

		log_progress("running `%s`", work->label);
		TRY(run_work(trial, work, SIDE_ORIGINAL, &run));
		TRY(check_status(work, run.process.status));
		expect(trial, work, &run.outcome);
		TRY(repeat_original(trial, work));
	}
	return NULL;
}

void trial_close(struct trial *trial)
{
	if (trial->written)
		written_close(trial->written);
	if (trial->stand_in)
		stand_in_close(trial->stand_in);
}

/* A run of the new binary. */
static struct error *find_faults(struct trial *trial, struct work *work,
				 const struct outcome *outcome)
{
	struct part *part = expectation_check(&work->expectation, outcome);

	if (!part)
		return NULL;
	AUTO_FREE char *how = expectation_describe(&work->expectation, part, outcome);

	for (int i = 0; i < SECOND_OPINIONS && !part->is_unsteady; i++)
		TRY(repeat_original(trial, work));
	const struct part *left = expectation_check(&work->expectation, outcome);

	if (!left)
		return NULL;
	trial->has_differed = true;
	return error_new("the new binary differs from the original: in a run of `%s`, %s",
			 work->label, left == part ? how : "its output is not the same");
}

static struct error *run_checked(struct trial *trial, struct work *work, enum side side,
				 uint64_t cost[METRIC_COUNT])
{
	AUTO_RUN struct run run = { 0 };

	TRY(run_work(trial, work, side, &run));
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		uint64_t more = run.process.cost[metric];

		cost[metric] =
			metric == METRIC_PEAK_BYTES ? MAX(cost[metric], more) : cost[metric] + more;
	}
	return side == SIDE_NEW ? find_faults(trial, work, &run.outcome) :
				  find_unsteady(work, &run.outcome);
}

static struct error *refuse_idle(const struct trial *trial, const struct work *work)
{
	if (stand_in_is_partial(trial->stand_in))
		return error_new(
			"`%s` did not use the copy of %s, so it proves nothing; as mount namespaces are not permitted here, give --check a command that names the file, or finds it through PATH or LD_LIBRARY_PATH",
			work->label, trial->target->path);
	return error_new("`%s` does not use %s, so it proves nothing; give --check one that does",
			 work->label, trial->target->path);
}

/* In a mirror the program has another path, which it may print. So it is asked again what to
 * expect. */
static struct error *run_copy(struct trial *trial, struct work *work)
{
	AUTO_RUN struct run run = { 0 };

	do {
		run_free(&run);
		TRY(run_work(trial, work, SIDE_ORIGINAL, &run));
	} while (!run.was_used && work->is_timed && stand_in_try_harder(trial->stand_in));
	work->is_idle = !run.was_used;
	if (work->is_idle)
		return work->is_timed ? refuse_idle(trial, work) : NULL;
	trial->round_ns += work->is_timed ? SIDE_COUNT * run.process.cost[METRIC_WALL_NS] : 0;
	if (!stand_in_is_partial(trial->stand_in))
		return find_unsteady(work, &run.outcome);

	struct part *part = expectation_check(&work->expectation, &run.outcome);
	AUTO_FREE char *how =
		part ? expectation_describe(&work->expectation, part, &run.outcome) : NULL;

	if (part && part->kind == PART_STATUS)
		return error_new(
			"with a copy of the original, `%s` does not do the same: %s; permit mount namespaces, so that the copy has the original's path",
			work->label, how);
	if (part)
		log_notice("both binaries run from another path, where in `%s` %s", work->label,
			   how);
	expect(trial, work, &run.outcome);
	return NULL;
}

struct error *trial_check(struct trial *trial, const struct target *target, const char *new_path)
{
	trial->target = target;
	TRY(stand_in_open(target, new_path, &trial->stand_in));
	/* A child's peak memory starts at what its parent holds. */
	malloc_trim(0);
	VEC_FOR_EACH (work, &trial->list->works) {
		log_progress("checking `%s`", work->label);
		TRY(run_copy(trial, work));
		if (!work->is_idle)
			TRY(run_checked(trial, work, SIDE_NEW, (uint64_t[METRIC_COUNT]){ 0 }));
	}
	return NULL;
}

/* The two sides take turns on each command, and a coin says which goes first. */
static struct error *run_round(struct trial *trial, uint64_t costs[SIDE_COUNT][METRIC_COUNT])
{
	memset(costs, 0, SIDE_COUNT * sizeof(*costs));
	VEC_FOR_EACH (work, &trial->list->works) {
		uint32_t first = (uint32_t)random() % SIDE_COUNT;

		for (uint32_t turn = 0; work->is_timed && turn < SIDE_COUNT; turn++)
			TRY(run_checked(trial, work, first ^ turn, costs[first ^ turn]));
	}
	return NULL;
}

struct error *trial_time(struct trial *trial, size_t rounds, struct timing *timing)
{
	AUTO_FREE uint64_t(*series)[METRIC_COUNT][MOST_PAIRS] =
		allocate_zeroed(SIDE_COUNT, sizeof(*series));
	uint64_t costs[SIDE_COUNT][METRIC_COUNT];

	rounds = rounds ?: MIN(MAX(TIMING_NS / trial->round_ns, FEWEST_ROUNDS), MOST_ROUNDS);
	log_notice("timing the two in turn, %zu times each", rounds);
	srandom(monotonic_ns());
	for (size_t round = 0; round < rounds; round++) {
		log_progress("round %zu of %zu", round + 1, rounds);
		if (round % ROUNDS_PER_EVICTION == 0) {
			stand_in_evict(trial->stand_in);
			TRY(run_round(trial, costs));
		}
		TRY(run_round(trial, costs));
		for (enum side side = 0; side < SIDE_COUNT; side++)
			for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
				series[side][metric][round] = costs[side][metric];
	}
	log_progress_end();
	timing->rounds = rounds;
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		timing->metrics[metric] = compare_pairs(series[SIDE_ORIGINAL][metric],
							series[SIDE_NEW][metric], rounds);
	return NULL;
}

struct compared trial_compared(const struct trial *trial)
{
	AUTO_STRING_MAP struct string_map paths = { 0 };
	struct compared compared = { 0 };

	VEC_FOR_EACH (work, &trial->list->works) {
		VEC_FOR_EACH (part, &work->expectation.parts) {
			if (part->is_unsteady || work->is_idle)
				continue;
			if (part->kind == PART_FILE && part->value)
				string_map_at(&paths, part->path);
			compared.has_stdout |=
				part->kind == PART_STDOUT && part->value != EMPTY_HASH;
			compared.has_stderr |=
				part->kind == PART_STDERR && part->value != EMPTY_HASH;
		}
	}
	compared.files = paths.entries.count;
	return compared;
}
