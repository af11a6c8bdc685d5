#include "cmds/explain/overview.h"

#include "cmds/options/output.h"
#include "cmds/options/summary.h"
#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/explain/contention.h"
#include "utils/explain/outliers.h"
#include "utils/explain/outline.h"
#include "utils/explain/text.h"

/* That leaves room for the notice about times. The outline gets what the other parts leave. */
#define SCREEN_LINES 23
#define HEAD_LINES 3
#define HOTTEST_ROWS 4
#define OUTLIER_ROWS 3
#define LOCK_ROWS 2
#define NAME_ROOM 84

struct overview {
	FILE *out;
	struct tracer_calls *calls;
	struct call_summary *summary;
	uint64_t total_ns;
	outlier_vec outliers;
	struct waits *waits;
	contention locks;
};

static void overview_free(struct overview *self)
{
	contention_free(&self->locks);
	if (self->waits)
		waits_free(self->waits);
	VEC_FREE(&self->outliers);
	if (self->summary)
		call_summary_free(self->summary);
	tracer_calls_free(self->calls);
}

static void print_share(const struct overview *self, uint64_t ns)
{
	fprintf(self->out, "%12s %4.0f%%  ", time_text(ns).text,
		100 * (double)ns / (double)MAX(self->total_ns, 1));
}

/* As much of the run as fits, from its end, where the names say most. */
static void print_run(const struct overview *self, struct outline_row row)
{
	const struct call_node *nodes = self->summary->tree->nodes.items;
	const struct labels *labels = &self->summary->labels;
	AUTO_FREE char *text = copy_string(labels_name(labels, nodes[row.last].label));
	const char *first = labels_name(labels, nodes[row.first].label);
	size_t taken = 2 * row.depth + strlen(first) + strlen(" > ... > ");
	uint32_t node = row.last == row.first ? NO_NODE : nodes[row.last].parent;
	for (; node && node != row.first; node = nodes[node].parent) {
		const char *name = labels_name(labels, nodes[node].label);
		if (taken + strlen(name) + strlen(" > ") + strlen(text) > NAME_ROOM)
			break;
		AUTO_FREE char *rest = text;
		text = format_string("%s > %s", name, rest);
	}
	print_share(self, nodes[row.first].total_ns);
	fprintf(self->out, "%*s", 2 * (int)row.depth, "");
	if (node && taken + strlen(text) > NAME_ROOM)
		fputs("... > ", self->out);
	else if (node)
		fprintf(self->out, "%s > %s", first, node == row.first ? "" : "... > ");
	fprintf(self->out, "%s\n", text);
}

static void print_outline(const struct overview *self, size_t limit)
{
	AUTO_VEC outline rows =
		outline_of(self->summary->tree, self->summary->roots.items[0].node, limit);
	if (rows.count)
		fprintf(self->out, "\nWhere the %stime went (tracer graph):\n",
			self->summary->has_own_times ? "CPU " : "");
	VEC_FOR_EACH (row, &rows)
		print_run(self, *row);
}

static void print_hottest(const struct overview *self)
{
	const struct call_tree *tree = self->summary->tree;
	const struct labels *labels = &self->summary->labels;
	AUTO_FREE uint64_t *self_ns = NEW_ARRAY(uint64_t, labels->all.count);
	for (uint32_t node = NO_NODE + 1; node < tree->nodes.count; node++)
		if (!labels->all.items[tree->nodes.items[node].label].is_root)
			self_ns[tree->nodes.items[node].label] += call_tree_self_ns(tree, node);
	for (size_t row = 0; row < HOTTEST_ROWS; row++) {
		uint32_t hottest = 0;
		for (uint32_t label = 1; label < labels->all.count; label++)
			hottest = self_ns[label] > self_ns[hottest] ? label : hottest;
		if (!self_ns[hottest])
			return;
		if (!row)
			fputs("\nThe hottest functions (tracer report -s self):\n", self->out);
		print_share(self, self_ns[hottest]);
		fprintf(self->out, "%s\n", labels_name(labels, hottest));
		self_ns[hottest] = 0;
	}
}

static void print_outliers(const struct overview *self)
{
	if (self->outliers.count)
		fputs("\nCalls far slower than usual (tracer explain FUNC):\n", self->out);
	VEC_FOR_EACH (outlier, &self->outliers) {
		const struct found_call *call = &outlier->slowest;
		fprintf(self->out, "%12s  %s, whose other %s calls average %s\n",
			time_text(outlier->own_ns).text,
			names_function(self->calls->selection->names, call->function),
			count_text(outlier->calls - 1).text, time_text(outlier->usual_ns).text);
	}
}

/* Gives how many there are, and prints them if there is an `out`. */
static size_t list_locks(const struct overview *self, FILE *out)
{
	size_t rows = 0;
	VEC_FOR_EACH (lock, &self->locks) {
		if (rows == LOCK_ROWS || self->waits->locks.items[lock->lock].kind > LOCK_WRITE)
			continue;
		AUTO_FREE char *name = lock_text(self->waits, lock->lock);
		if (out)
			fprintf(out, "%s%12s  %s, in %s wait%s\n",
				rows ? "" : "\nContended locks (tracer report --locks):\n",
				time_text(lock->sum.total_ns).text, name,
				count_text(lock->sum.count).text, lock->sum.count == 1 ? "" : "s");
		rows++;
	}
	return rows;
}

static size_t lines_for(size_t rows)
{
	return rows ? rows + 2 : 0;
}

static void print_overview(struct overview *self)
{
	const struct call_summary *summary = self->summary;
	const struct call_node *nodes = summary->tree->nodes.items;
	for (uint32_t top = nodes[summary->roots.items[0].node].first_child; top;
	     top = nodes[top].next_sibling)
		self->total_ns += nodes[top].total_ns;
	fprintf(self->out, "%s: %s thread%s, traced for %s.\n", call_summary_title(summary),
		count_text(summary->thread_count).text, summary->thread_count == 1 ? "" : "s",
		time_text(summary->duration_ns).text);
	print_outline(self, SCREEN_LINES - HEAD_LINES - lines_for(HOTTEST_ROWS) -
				    lines_for(self->outliers.count) -
				    lines_for(list_locks(self, NULL)));
	print_hottest(self);
	print_outliers(self);
	list_locks(self, self->out);
}

struct error *explain_overview(struct reading_options *reading, const char *output_path)
{
	__attribute__((cleanup(overview_free))) struct overview self = { 0 };
	AUTO(tracer_calls_free) struct tracer_calls *summed = NULL;
	AUTO_OUTPUT struct output output = { 0 };
	const struct summary_request request = { .purpose = "explain",
						 .details = DETAIL_SELF,
						 .needs_paths = true,
						 .needs = PROFILE_TIMES };
	bool has_color;
	TRY(reading_summarise(reading, &request, &self.summary, &summed));
	TRY(reading_open(reading, TRACE_QUIET, "explain", &self.calls));
	struct selection *selection = self.calls->selection;
	TRY(outliers_find(selection, OUTLIER_ROWS, &self.outliers));
	TRY(waits_load(selection->trace, selection->names, &self.waits));
	self.locks = contention_sum(self.waits, &selection->limits, 0);
	TRY(open_result(output_path, true, &output, &has_color));
	self.out = output.stream;
	print_overview(&self);
	return output_commit(&output);
}
