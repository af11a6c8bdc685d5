#include "utils/profile/compare/comparison.h"

#include <math.h>

#include "utils/base/statistics.h"
#include "utils/profile/annotations.h"
#include "utils/profile/compare/blame.h"

#define NOISE_CONFIDENCE 0.99
/* A cause with less blame than this share of the greatest is not named. */
#define LEAST_CAUSE 0.02
/* Less than one call, instruction or nanosecond is what rounding leaves. */
#define LEAST_BLAME 0.5

/* One input's numbers, by row and by edge. */
struct tally {
	double *costs;
	double *calls;
	VEC(double) edge_calls;
	uint32_t *functions; /* the costliest of the row's that ran, or NO_INDEX */
};

struct ledger {
	struct run_comparison *comparison;
	struct blame_graph graph;
	struct map edge_numbers; /* caller and callee -> 1 + an index into the edges */
	VEC(struct tally) tallies; /* by input */
	double noise_factor;
};

const char *metric_name(enum metric metric)
{
	static const char *const names[] = { "calls", "instructions", "time", "functions" };

	return names[metric];
}

static bool has_metric(const struct profile *profile, enum metric metric)
{
	switch (metric) {
	case METRIC_CALLS:
		return profile->contents & PROFILE_COUNTS;
	case METRIC_TIME:
		return profile->contents & PROFILE_TIMES;
	case METRIC_INSTRUCTIONS:
		VEC_FOR_EACH (stats, &profile->stats)
			if (stats->instructions)
				return true;
		return false;
	default:
		return true;
	}
}

/* The first input that lacks it, or NULL. */
static const struct comparison_input *find_lack(const struct run_comparison *comparison,
						enum metric metric)
{
	VEC_FOR_EACH (input, &comparison->inputs)
		if (!has_metric(input->profile, metric))
			return input;
	return NULL;
}

static struct error *choose_metric(struct run_comparison *comparison, enum metric metric)
{
	static const char *const remedies[] = {
		[METRIC_CALLS] = "in mode trace, profile or blocks",
		[METRIC_INSTRUCTIONS] = "with --mode=blocks",
		[METRIC_TIME] = "with a clock, in mode trace or profile",
	};

	if (metric == METRIC_BEST)
		metric = !find_lack(comparison, METRIC_INSTRUCTIONS) ? METRIC_INSTRUCTIONS :
			 !find_lack(comparison, METRIC_CALLS)	     ? METRIC_CALLS :
								       METRIC_FUNCTIONS;

	const struct comparison_input *lacking = find_lack(comparison, metric);

	comparison->metric = metric;
	return lacking ? error_new("%s has not measured %s; record it %s", lacking->name,
				   metric_name(metric), remedies[metric]) :
			 NULL;
}

static double cost_of(const struct function_stats *stats, enum metric metric)
{
	return (double)(metric == METRIC_INSTRUCTIONS ? stats->instructions :
			metric == METRIC_TIME	      ? stats->self :
							stats->calls);
}

static void add_edge(struct ledger *ledger, struct tally *tally, uint32_t caller, uint32_t callee,
		     double calls)
{
	uint64_t *number = map_at(&ledger->edge_numbers, map_pair(caller, callee));

	if (!*number) {
		VEC_PUSH(&ledger->graph.edges, { caller, callee });
		*number = ledger->graph.edges.count;
	}
	VEC_RESIZE(&tally->edge_calls, ledger->graph.edges.count);
	tally->edge_calls.items[*number - 1] += calls;
}

static void tally_edges(struct ledger *ledger, struct tally *tally, const struct profile *profile,
			const uint32_t *row_of)
{
	AUTO_FREE double *with_caller = NEW_ARRAY(double, ledger->graph.function_count);

	VEC_FOR_EACH (call, &profile->calls) {
		if (call->caller == NO_INDEX || !call->count)
			continue;
		add_edge(ledger, tally, row_of[call->caller], row_of[call->callee],
			 (double)call->count);
		with_caller[row_of[call->callee]] += (double)call->count;
	}
	for (uint32_t row = 0; row < ledger->graph.function_count; row++) {
		if (tally->calls[row] > with_caller[row])
			add_edge(ledger, tally, NO_INDEX, row,
				 tally->calls[row] - with_caller[row]);
	}
}

static struct tally tally_input(struct ledger *ledger, size_t input)
{
	const struct run_comparison *comparison = ledger->comparison;
	const struct profile *profile = comparison->inputs.items[input].profile;
	const struct function_stats *stats = profile->stats.items;
	const uint32_t *row_of = comparison->join.row_of.items[input];
	uint32_t rows = ledger->graph.function_count;
	enum metric metric = comparison->metric;
	struct tally tally = { NEW_ARRAY(double, rows), NEW_ARRAY(double, rows),
			       .functions = NEW_ARRAY(uint32_t, rows) };

	memset(tally.functions, 0xff, rows * sizeof(uint32_t));
	for (uint32_t i = 0; i < profile->stats.count; i++) {
		uint32_t row = row_of[i], *costliest = &tally.functions[row];

		if (!profile_function_ran(profile, i) && !stats[i].self)
			continue;
		if (*costliest == NO_INDEX ||
		    cost_of(&stats[i], metric) > cost_of(&stats[*costliest], metric))
			*costliest = i;
		if (metric == METRIC_FUNCTIONS) {
			tally.costs[row] = 1;
		} else {
			tally.costs[row] += cost_of(&stats[i], metric);
			tally.calls[row] += (double)stats[i].calls;
		}
	}
	if (metric != METRIC_FUNCTIONS)
		tally_edges(ledger, &tally, profile, row_of);
	return tally;
}

/* `squares` sums the squared distances of the baselines from their mean. */
static double noise_of(const struct ledger *ledger, double squares)
{
	return ledger->noise_factor * sqrt(squares);
}

/* That of a prediction interval. */
static double noise_factor(size_t baselines)
{
	double count = (double)baselines;

	if (baselines < 2)
		return 0;
	return student_t(NOISE_CONFIDENCE, baselines - 1) * sqrt((1 + 1 / count) / (count - 1));
}

/* `values` has one for each input. */
static struct measure measure_of(const struct ledger *ledger, const double *values)
{
	size_t baselines = ledger->tallies.count - 1;
	double sum = 0, squares = 0;

	for (size_t i = 0; i < baselines; i++)
		sum += values[i];

	double mean = sum / (double)baselines;

	for (size_t i = 0; i < baselines; i++)
		squares += (values[i] - mean) * (values[i] - mean);
	return (struct measure){ mean, values[baselines], noise_of(ledger, squares) };
}

#define MEASURE(ledger, values, member) \
	({ \
		for (size_t input = 0; input < (ledger)->tallies.count; input++) \
			(values)[input] = (ledger)->tallies.items[input].member; \
		measure_of(ledger, values); \
	})

static enum code_state compare_code(const struct run_comparison *comparison,
				    const struct compared_function *row)
{
	if (row->old_function == NO_INDEX || row->new_function == NO_INDEX)
		return CODE_UNKNOWN;

	const struct profile *old = comparison->inputs.items[0].profile,
			     *new = VEC_LAST(&comparison->inputs).profile;
	const struct function *a = &old->catalog->functions.items[row->old_function],
			      *b = &new->catalog->functions.items[row->new_function];
	const struct module *module = &old->catalog->modules.items[a->module];
	uint64_t old_hash = profile_annotation(old, a->module, ANNOTATION_CODE_HASH, a->address),
		 new_hash = profile_annotation(new, b->module, ANNOTATION_CODE_HASH, b->address);

	if (a->library)
		return CODE_UNKNOWN;
	if (module_has_addresses(module) &&
	    !strcmp(module->identity, new->catalog->modules.items[b->module].identity))
		return a->address == b->address ? CODE_SAME : CODE_UNKNOWN;
	if (old_hash && new_hash)
		return old_hash == new_hash ? CODE_SAME : CODE_CHANGED;
	return a->size && b->size && a->size != b->size ? CODE_CHANGED : CODE_UNKNOWN;
}

static void measure_all(const struct ledger *ledger)
{
	struct run_comparison *comparison = ledger->comparison;
	AUTO_FREE double *values = NEW_ARRAY(double, ledger->tallies.count);
	AUTO_FREE double *totals = NEW_ARRAY(double, ledger->tallies.count);

	for (uint32_t row = 0; row < ledger->graph.function_count; row++) {
		struct compared_function function = {
			&comparison->join.rows.items[row],
			.old_function = ledger->tallies.items[0].functions[row],
			.new_function = VEC_LAST(&ledger->tallies).functions[row],
		};

		function.calls = MEASURE(ledger, values, calls[row]);
		function.cost = MEASURE(ledger, values, costs[row]);
		for (size_t i = 0; i < ledger->tallies.count; i++)
			totals[i] += values[i];
		function.code = compare_code(comparison, &function);
		VEC_PUSH(&comparison->functions, function);
	}
	for (size_t i = 0; i < ledger->graph.edges.count; i++) {
		struct blame_edge edge = ledger->graph.edges.items[i];

		VEC_PUSH(&comparison->calls,
			 { edge.caller, edge.callee,
			   .calls = MEASURE(ledger, values, edge_calls.items[i]) });
	}
	comparison->total = measure_of(ledger, totals);
}

/* The blame that each baseline gets, when compared with their mean, is the blame's noise. */
static void assign_blame(const struct ledger *ledger)
{
	struct run_comparison *comparison = ledger->comparison;
	size_t rows = comparison->functions.count, baselines = comparison_baselines(comparison);
	AUTO_FREE double *mean_costs = NEW_ARRAY(double, rows);
	AUTO_FREE double *mean_calls = NEW_ARRAY(double, comparison->calls.count);
	AUTO_FREE double *squares = NEW_ARRAY(double, rows);
	bool costs_lie_on_edges = comparison->metric == METRIC_CALLS;

	for (size_t row = 0; row < rows && !costs_lie_on_edges; row++)
		mean_costs[row] = comparison->functions.items[row].cost.before;
	for (size_t i = 0; i < comparison->calls.count; i++)
		mean_calls[i] = comparison->calls.items[i].calls.before;
	for (size_t input = 0; input <= baselines; input++) {
		const struct tally *tally = &ledger->tallies.items[input];
		AUTO_BLAME struct blame blame = blame_new(
			&ledger->graph, (struct blame_run){ mean_costs, mean_calls },
			(struct blame_run){ costs_lie_on_edges ? mean_costs : tally->costs,
					    tally->edge_calls.items });

		if (input < baselines) {
			for (size_t row = 0; row < rows; row++)
				squares[row] += blame.of_function[row] * blame.of_function[row];
			continue;
		}
		for (size_t row = 0; row < rows; row++) {
			struct compared_function *function = &comparison->functions.items[row];

			function->blame = blame.of_function[row];
			function->blame_noise = noise_of(ledger, squares[row]);
			function->blame_of_own_code = blame.of_own_code[row];
		}
		for (size_t i = 0; i < comparison->calls.count; i++) {
			comparison->calls.items[i].blame = blame.of_edge[i];
			comparison->calls.items[i].effect = blame.through_edge[i];
		}
	}
}

static int compare_names(const struct compared_function *a, const struct compared_function *b)
{
	return strcmp(a->names->name, b->names->name) ?: COMPARE(a, b);
}

static int compare_changes(const void *left, const void *right, void *context)
{
	const struct compared_function *rows = ((struct run_comparison *)context)->functions.items;
	const struct compared_function *a = &rows[*(const uint32_t *)left],
				       *b = &rows[*(const uint32_t *)right];

	return COMPARE(fabs(measure_change(b->cost)), fabs(measure_change(a->cost))) ?:
		       compare_names(a, b);
}

static int compare_causes(const void *left, const void *right, void *context)
{
	const struct run_comparison *comparison = context;
	const struct compared_function *a = &comparison->functions.items[*(const uint32_t *)left],
				       *b = &comparison->functions.items[*(const uint32_t *)right];
	bool has_grown = measure_change(comparison->total) >= 0;

	if ((a->blame > 0) != (b->blame > 0))
		return (a->blame > 0) == has_grown ? -1 : 1;
	return COMPARE(fabs(b->blame), fabs(a->blame)) ?: compare_names(a, b);
}

static void rank(struct run_comparison *comparison)
{
	double greatest = 0;

	VEC_FOR_EACH (function, &comparison->functions) {
		if (fabs(function->blame) > function->blame_noise)
			greatest = fmax(greatest, fabs(function->blame));
	}
	VEC_RESERVE(&comparison->changed, 1);
	VEC_RESERVE(&comparison->causes, 1);
	for (uint32_t row = 0; row < comparison->functions.count; row++) {
		const struct compared_function *function = &comparison->functions.items[row];

		if (measure_has_changed(function->cost))
			VEC_PUSH(&comparison->changed, row);
		if (comparison->metric != METRIC_FUNCTIONS &&
		    fabs(function->blame) >
			    fmax(function->blame_noise, fmax(LEAST_BLAME, LEAST_CAUSE * greatest)))
			VEC_PUSH(&comparison->causes, row);
	}
	qsort_r(comparison->changed.items, comparison->changed.count, sizeof(uint32_t),
		compare_changes, comparison);
	qsort_r(comparison->causes.items, comparison->causes.count, sizeof(uint32_t),
		compare_causes, comparison);
}

static void ledger_free(struct ledger *ledger)
{
	VEC_FOR_EACH (tally, &ledger->tallies) {
		free(tally->costs);
		free(tally->calls);
		free(tally->functions);
		VEC_FREE(&tally->edge_calls);
	}
	VEC_FREE(&ledger->tallies);
	VEC_FREE(&ledger->graph.edges);
	map_free(&ledger->edge_numbers);
}

struct error *comparison_new(const struct comparison_input *inputs, size_t count,
			     enum metric metric, enum demangle_mode mode,
			     struct run_comparison **out)
{
	AUTO(comparison_free) struct run_comparison *comparison = NEW(struct run_comparison);
	AUTO_VEC VEC(struct join_input) joined = { 0 };

	VEC_APPEND(&comparison->inputs, inputs, count);
	TRY(choose_metric(comparison, metric));
	for (size_t i = 0; i < count; i++)
		VEC_PUSH(&joined, { inputs[i].profile->catalog, inputs[i].profile });
	comparison->join = function_join_new(joined.items, count, mode);

	struct ledger ledger = { comparison,
				 .graph = { (uint32_t)comparison->join.rows.count,
					    .call_cost = comparison->metric == METRIC_CALLS },
				 .noise_factor = noise_factor(count - 1) };

	for (size_t i = 0; i < count; i++)
		VEC_PUSH(&ledger.tallies, tally_input(&ledger, i));
	VEC_FOR_EACH (tally, &ledger.tallies)
		VEC_RESIZE(&tally->edge_calls, ledger.graph.edges.count);
	measure_all(&ledger);
	assign_blame(&ledger);
	rank(comparison);
	ledger_free(&ledger);
	*out = TAKE(comparison);
	return NULL;
}

void comparison_free(struct run_comparison *comparison)
{
	function_join_free(&comparison->join);
	VEC_FREE(&comparison->inputs);
	VEC_FREE(&comparison->functions);
	VEC_FREE(&comparison->calls);
	VEC_FREE(&comparison->changed);
	VEC_FREE(&comparison->causes);
	free(comparison);
}

bool comparison_exceeds(const struct run_comparison *comparison, double percent)
{
	struct measure total = comparison->total;

	return measure_change(total) > fmax(total.before * percent / 100, total.noise);
}
