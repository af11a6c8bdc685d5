/* --flow in words, with the calls around the divergence laid out as a patch. */
#include "cmds/diff/formats.h"
#include "utils/base/units.h"

/* Gives the depth after the steps. */
static int write_steps(const struct flow_comparison *flow, const flow_step_vec *steps, char mark,
		       int depth, FILE *out)
{
	for (size_t i = 0; i < steps->count; i++) {
		struct flow_step step = steps->items[i];
		const char *name = flow->join.rows.items[step.row].name;
		bool is_leaf = !step.is_exit && i + 1 < steps->count && steps->items[i + 1].is_exit;

		depth -= step.is_exit;
		fprintf(out,
			step.is_exit ? "%c %*s} /* %s */\n" :
			is_leaf	     ? "%c %*s%s();\n" :
				       "%c %*s%s() {\n",
			mark, 2 * depth, "", name);
		depth += !step.is_exit && !is_leaf;
		i += is_leaf;
	}
	return depth;
}

static int lowest_depth(const flow_step_vec *steps, int *depth)
{
	int lowest = *depth;

	VEC_FOR_EACH (step, steps) {
		*depth += step->is_exit ? -1 : 1;
		lowest = MIN(lowest, *depth);
	}
	return lowest;
}

/* In Markdown no line can close the fence, since each has a mark, or more than three spaces. */
static void write_patch(const struct flow_comparison *flow, const struct prose *prose)
{
	int depth = 0, lowest = lowest_depth(&flow->common_steps, &depth);
	int lowest_old = lowest_depth(&flow->old.steps, &(int){ depth }),
	    lowest_new = lowest_depth(&flow->new.steps, &(int){ depth });

	fputs(prose->is_markdown ? "\n```diff\n" : "\n", prose->out);
	depth = write_steps(flow, &flow->common_steps, ' ',
			    1 - MIN(lowest, MIN(lowest_old, lowest_new)), prose->out);
	write_steps(flow, &flow->old.steps, '-', depth, prose->out);
	write_steps(flow, &flow->new.steps, '+', depth, prose->out);
	fputs(prose->is_markdown ? "```\n" : "", prose->out);
}

static void write_side(const struct flow_comparison *flow, const struct flow_side *side,
		       const char *label, const struct prose *prose)
{
	const struct joined_function *rows = flow->join.rows.items;

	fprintf(prose->out, "%s%s: ", prose->is_markdown ? "- " : "  ", label);
	if (!side->tid) {
		fputs("has no such thread\n", prose->out);
		return;
	}
	fprintf(prose->out, "thread %d ", side->tid);
	if (!side->steps.count) {
		fputs("ends\n", prose->out);
		return;
	}
	fputs(side->steps.items[0].is_exit ? "leaves " : "calls ", prose->out);
	prose_name(prose, rows[side->steps.items[0].row].name);
	if (side->has_site) {
		fputs(" at ", prose->out);
		prose_place(prose, &side->site, rows[VEC_LAST(&flow->stack)].name);
	}
	fputc('\n', prose->out);
}

void flow_write_prose(const struct flow_comparison *flow, const struct prose *prose)
{
	if (!flow->differing_threads) {
		fputs("The traces make the same calls in the same order.\n", prose->out);
		return;
	}
	if (flow->threads > 1)
		fprintf(prose->out, "Threads that differ: %s of %s. In the first, the",
			count_text(flow->differing_threads).text, count_text(flow->threads).text);
	fprintf(prose->out, "%s traces diverge after %s call%s", flow->threads > 1 ? "" : "The",
		count_text(flow->common_calls).text, flow->common_calls == 1 ? "" : "s");
	fputs(flow->stack.count ? ", in " : "", prose->out);
	prose_path(prose, &flow->join, flow->stack.items, flow->stack.count, " > ");
	fputs(prose->is_markdown ? "\n\n" : "\n", prose->out);
	write_side(flow, &flow->old, "old", prose);
	write_side(flow, &flow->new, "new", prose);
	write_patch(flow, prose);
}
