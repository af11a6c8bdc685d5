/* The results for scripts. doc/comparing.md lists the keys, which later releases keep. */
#include <jansson.h>
#include <math.h>

#include "cmds/diff/formats.h"

static json_t *number(double value)
{
	return value == round(value) && fabs(value) < 0x1p63 ? json_integer((json_int_t)value) :
							       json_real(value);
}

static json_t *measure(struct measure value)
{
	return json_pack("{so so so}", "old", number(value.before), "new", number(value.after),
			 "noise", number(value.noise));
}

static json_t *place(const struct code_place *value)
{
	return json_pack("{so ss? ss?}", "offset", number((double)value->offset), "source",
			 value->source, "inlined", value->inlined);
}

static json_t *path(const struct function_join *join, const u32_vec *rows)
{
	json_t *names = json_array();

	VEC_FOR_EACH (row, rows)
		json_array_append_new(names, json_string(join->rows.items[*row].name));
	return names;
}

static json_t *function(const struct compared_function *value)
{
	json_t *code_changed = value->code == CODE_UNKNOWN ?
				       json_null() :
				       json_boolean(value->code == CODE_CHANGED);

	return json_pack("{ss ss ss so so so}", "name", value->names->name, "symbol",
			 value->names->symbol, "module", value->names->module, "cost",
			 measure(value->cost), "calls", measure(value->calls), "code_changed",
			 code_changed);
}

static json_t *branch_count(struct branch_count count)
{
	return json_pack("{so so}", "taken", number((double)count.taken), "of",
			 number((double)count.runs));
}

static json_t *branch(const struct cause_branch *value)
{
	if (value->finding == FOUND_NO_BRANCH)
		return json_null();
	return json_pack("{ss so so so so}", "kind",
			 value->finding == FOUND_LOOP ? "loop" : "branch", "from",
			 place(&value->place), "to", place(&value->target), "old",
			 branch_count(value->before), "new", branch_count(value->after));
}

static json_t *callee(const struct function_join *join, const struct cause_call *value)
{
	const struct compared_call *call = value->call;
	json_t *sites = json_array();

	VEC_FOR_EACH (site, &value->sites)
		json_array_append_new(sites, json_pack("{so so}", "place", place(&site->place),
						       "calls", number((double)site->calls)));
	return json_pack("{ss? so so so}", "name",
			 call->caller == NO_INDEX ? NULL : join->rows.items[call->callee].name,
			 "calls", measure(call->calls), "blame", number(round(call->blame)),
			 "sites", sites);
}

static json_t *cause(const struct function_join *join, const struct cause *value)
{
	json_t *object = function(value->function), *callees = json_array();

	VEC_FOR_EACH (call, &value->calls)
		json_array_append_new(callees, callee(join, call));
	json_object_update_new(object, json_pack("{so so so so so so}", "blame",
						 number(round(value->function->blame)), "own_blame",
						 number(round(value->function->blame_of_own_code)),
						 "branch", branch(&value->branch), "callees",
						 callees, "leads_to", path(join, &value->effects),
						 "callers", path(join, &value->callers)));
	return object;
}

static void write_and_free(json_t *document, FILE *out)
{
	json_dumpf(document, out, JSON_INDENT(2));
	fputc('\n', out);
	json_decref(document);
}

void diff_write_json(const struct diff_result *result, FILE *out)
{
	const struct run_comparison *comparison = result->comparison;
	json_t *causes = json_array(), *functions = json_array();

	VEC_FOR_EACH (found, &result->causes)
		json_array_append_new(causes, cause(&comparison->join, found));
	for (size_t i = 0; i < MIN(comparison->changed.count, result->row_limit); i++)
		json_array_append_new(
			functions,
			function(&comparison->functions.items[comparison->changed.items[i]]));
	write_and_free(
		json_pack("{ss sI so so sb so so}", "metric", metric_name(comparison->metric),
			  "baselines", (json_int_t)comparison_baselines(comparison), "total",
			  measure(comparison->total), "limit_percent",
			  result->limit_percent < 0 ? json_null() : number(result->limit_percent),
			  "failed", diff_fails(result), "causes", causes, "functions", functions),
		out);
}

static json_t *side(const struct function_join *join, const struct flow_side *value)
{
	if (!value->tid)
		return json_null();

	json_t *steps = json_array();

	VEC_FOR_EACH (step, &value->steps)
		json_array_append_new(steps, json_pack("{ss}", step->is_exit ? "exit" : "enter",
						       join->rows.items[step->row].name));
	return json_pack("{si so so}", "tid", value->tid, "site",
			 value->has_site ? place(&value->site) : json_null(), "steps", steps);
}

void flow_write_json(const struct flow_comparison *flow, FILE *out)
{
	json_t *divergence = json_null();

	if (flow->differing_threads)
		divergence = json_pack(
			"{so so so so}", "common_calls", number((double)flow->common_calls),
			"stack", path(&flow->join, &flow->stack), "old",
			side(&flow->join, &flow->old), "new", side(&flow->join, &flow->new));
	write_and_free(json_pack("{sI sI so}", "threads", (json_int_t)flow->threads,
				 "differing_threads", (json_int_t)flow->differing_threads,
				 "divergence", divergence),
		       out);
}
