#include "cmds/explain/call.h"

#include <inttypes.h>

#include "cmds/explain/blockers.h"
#include "utils/base/units.h"
#include "utils/explain/text.h"

#define FINDINGS_SHOWN 8
/* A path is named if it has one part in this many of the difference. */
#define LEAST_PART 20
#define COLUMN 12

struct contrast {
	FILE *out;
	struct selection *selection;
	struct paths paths;
	struct activity chosen, typical;
};

static void contrast_free(struct contrast *self)
{
	activity_free(&self->chosen);
	activity_free(&self->typical);
	paths_free(&self->paths);
}

static struct error *load(struct contrast *self, const struct found_call *call,
			  struct activity *activity)
{
	return activity_load(self->selection->trace,
			     (struct stretch){ call->task, call->start, call->end, call->function },
			     &self->paths, activity);
}

static char *describe(const struct contrast *self, const struct found_call *call,
		      const struct activity *activity)
{
	struct names *names = self->selection->names;
	return call_text(names, names_function(names, call->function),
			 activity->stack.count ? payload_of(&VEC_LAST(&activity->stack).arguments) :
						 (struct payload){ 0 },
			 payload_of(&activity->result));
}

static const char *ordinal_suffix(uint64_t number)
{
	static const char *const suffixes[] = { "th", "st", "nd", "rd" };
	return suffixes[number % 10 < COUNT_OF(suffixes) && number / 10 % 10 != 1 ? number % 10 :
										    0];
}

static void print_rank(FILE *out, const struct call_ranking *ranking, uint64_t nth)
{
	uint64_t calls = ranking->count - ranking->continuations;
	const char *timed = ranking->untimed ? "timed " : "";
	if (ranking->count == 1) {
		fprintf(out, "the only %scall.\n", timed);
		return;
	}
	fputs("the ", out);
	if (nth > 1)
		fprintf(out, "%s%s ", count_text(nth).text, ordinal_suffix(nth));
	fprintf(out, "slowest of %s %scall%s", count_text(calls).text, timed,
		calls == 1 ? "" : "s");
	if (ranking->continuations)
		fprintf(out, " and %s continuation%s", count_text(ranking->continuations).text,
			ranking->continuations == 1 ? "" : "s");
	fputs(".\n", out);
}

static void print_headline(const struct contrast *self, const struct call_ranking *ranking,
			   uint64_t nth)
{
	const struct catalog *catalog = self->selection->catalog;
	const struct found_call *call = &ranking->chosen;
	AUTO_FREE char *text = describe(self, call, &self->chosen);
	AUTO_FREE char *thread =
		thread_text(catalog, call->task, catalog->tasks.items[call->task].tid);
	fprintf(self->out, "%s %s %s in %s: ", text,
		call->never_returned ? "had not returned after" : "took",
		time_text(call->end - call->start).text, thread);
	print_rank(self->out, ranking, nth);
	AUTO_TEXTS text_vec callers = { 0 };
	frames_of_stack(&callers, self->selection->names, &self->chosen.stack);
	if (callers.count > 1) {
		free(VEC_POP(&callers));
		frames_print(self->out, 4, "called from", &callers);
	}
}

static void print_time(FILE *out, int64_t ns)
{
	char text[NUMBER_ROOM + 1];
	stpcpy(stpcpy(text, ns < 0 ? "-" : ""), ns ? time_text((uint64_t)imaxabs(ns)).text : "");
	fprintf(out, "%*s", COLUMN, text);
}

static void print_split(FILE *out, const struct time_split *split)
{
	print_time(out, time_split_total(split));
	for (size_t use = 0; use < USE_COUNT; use++)
		print_time(out, split->ns[use]);
	fputs("  ", out);
}

static void print_finding(const struct contrast *self, const struct finding *finding,
			  bool has_typical)
{
	AUTO_TEXTS text_vec frames = { 0 };
	frames_of_path(&frames, self->selection->names, &self->paths, finding->path, &self->chosen);
	AUTO_FREE char *callee = frames.count ? VEC_POP(&frames) : NULL;
	print_split(self->out, &finding->extra);
	fputs(callee ?: "", self->out);
	if (frames.count && (finding->calls > 1 || (has_typical && finding->base_calls != 1)))
		fprintf(self->out, ": %s call%s", count_text(finding->calls).text,
			finding->calls == 1 ? "" : "s");
	if (frames.count && has_typical && finding->calls != finding->base_calls)
		fprintf(self->out, ", typically %s", count_text(finding->base_calls).text);
	bool has_callees = self->paths.all.count > finding->path + 1;
	fputs(frames.count ? "\n" :
	      has_callees  ? " itself, and its lesser callees\n" :
			     " itself\n",
	      self->out);
	if (frames.count > 1)
		frames_print(self->out, COLUMN + 2, "in", &frames);
}

static void print_difference(const struct contrast *self, bool has_typical)
{
	AUTO_VEC finding_vec findings = { 0 };
	struct time_split rest = self->chosen.total;
	time_split_add(&rest, &self->typical.total, -1);
	int64_t least_ns = time_split_total(&rest) / LEAST_PART;
	activity_compare(&self->chosen, has_typical ? &self->typical : NULL, least_ns, &findings);
	fputs(has_typical ? "\nThe difference:\n" : "\nWhere the time went:\n", self->out);
	for (size_t i = 0; i < MIN(findings.count, FINDINGS_SHOWN); i++) {
		print_finding(self, &findings.items[i], has_typical);
		time_split_add(&rest, &findings.items[i].extra, -1);
	}
	if (imaxabs(time_split_total(&rest)) > least_ns) {
		print_split(self->out, &rest);
		fputs("the rest\n", self->out);
	}
}

static void print_totals(const struct contrast *self, const struct call_ranking *ranking)
{
	static const char *const titles[] = { "Total time", "Running", "Waiting", "Pre-empted",
					      "Tracing" };
	fputc('\n', self->out);
	for (size_t i = 0; i < COUNT_OF(titles); i++)
		fprintf(self->out, "%*s", COLUMN, titles[i]);
	fputc('\n', self->out);
	for (size_t i = 0; i < COUNT_OF(titles); i++)
		fprintf(self->out, "%*s", COLUMN, "==========");
	fputc('\n', self->out);
	print_split(self->out, &self->chosen.total);
	fputs("this call\n", self->out);
	if (ranking->namesakes <= 1)
		return;
	AUTO_FREE char *text = describe(self, &ranking->typical, &self->typical);
	print_split(self->out, &self->typical.total);
	fprintf(self->out, "the typical call, %s\n", text);
}

struct error *explain_call(FILE *out, struct selection *selection,
			   const struct call_ranking *ranking, uint64_t nth)
{
	__attribute__((cleanup(contrast_free))) struct contrast self = { .out = out,
									 .selection = selection };
	AUTO(waits_free) struct waits *waits = NULL;
	const struct found_call *chosen = &ranking->chosen, *typical = &ranking->typical;
	paths_start(&self.paths);
	TRY(load(&self, chosen, &self.chosen));
	if (ranking->namesakes > 1)
		TRY(load(&self, typical, &self.typical));
	TRY(waits_load(selection->trace, selection->names, &waits));

	print_headline(&self, ranking, nth);
	print_totals(&self, ranking);
	bool is_slower = ranking->namesakes > 1 &&
			 chosen->end - chosen->start > typical->end - typical->start;
	if (!is_slower)
		self.typical.total = (struct time_split){ 0 };
	print_difference(&self, is_slower);
	TRY(print_blockers(out, selection, waits, chosen));
	if (ranking->untimed)
		fprintf(out,
			"\nThrottling only counted %s more, and any of them may have been slower; record without --throttle.\n",
			count_text(ranking->untimed).text);
	if (self.chosen.total.ns[USE_TRACER] > time_split_total(&self.chosen.total) / 2)
		fputs("\nTracing took most of this call; `tracer report --advise` says what to leave out.\n",
		      out);
	if (!ranking->has_switches && !self.chosen.has_switches)
		fputs("\nThe trace shows no thread leaving the processor, so sleep and I/O count as running.\n",
		      out);
	else if (!trace_has_locks(selection->trace) && !waits->all.count &&
		 time_split_main_use(&self.chosen.total) == USE_WAITING)
		fputs("\nIf it waited for another thread, `tracer record --locks` would show which.\n",
		      out);
	return NULL;
}
