#include "cmds/graph/fields.h"

#include "cmds/options/fields.h"

#define ADDRESS_WIDTH 12

static const struct {
	const char *name;
	const char *heading;
	unsigned details;
} columns[CALL_FIELD_COUNT] = {
	[CALL_FIELD_TOTAL] = { "total", "TOTAL TIME", 0 },
	[CALL_FIELD_SELF] = { "self", " SELF TIME", DETAIL_SELF },
	[CALL_FIELD_ADDRESS] = { "addr", "   ADDRESS  ", DETAIL_VARIANT },
	[CALL_FIELD_TOTAL_AVG] = { "total-avg", " TOTAL AVG", 0 },
	[CALL_FIELD_TOTAL_MAX] = { "total-max", " TOTAL MAX", DETAIL_SELF | DETAIL_EXTREMES },
	[CALL_FIELD_TOTAL_MIN] = { "total-min", " TOTAL MIN", DETAIL_SELF | DETAIL_EXTREMES },
	[CALL_FIELD_SELF_AVG] = { "self-avg", "  SELF AVG", DETAIL_SELF },
	[CALL_FIELD_SELF_MAX] = { "self-max", "  SELF MAX", DETAIL_SELF | DETAIL_EXTREMES },
	[CALL_FIELD_SELF_MIN] = { "self-min", "  SELF MIN", DETAIL_SELF | DETAIL_EXTREMES },
	[CALL_FIELD_CALLS] = { "call", "      CALL", 0 },
	[CALL_FIELD_SIZE] = { "size", "      SIZE", DETAIL_VARIANT },
};

struct error *call_field_find(const char *name, const char *what, size_t *field)
{
	return field_find(FIELD_NAMES(columns), name, what, field);
}

struct error *call_fields_parse(const char *text, uint64_t defaults, uint64_t *fields)
{
	struct field_names names = FIELD_NAMES(columns);
	names.all = GRAPH_USUAL_FIELDS;
	return fields_parse(names, text, defaults, fields);
}

unsigned call_fields_details(uint64_t fields)
{
	unsigned details = 0;
	for (; fields; fields &= fields - 1)
		details |= columns[__builtin_ctzll(fields)].details;
	return details;
}

uint64_t call_field_value(enum call_field field, const struct call_figures *figures)
{
	static const struct call_extremes unknown;
	const struct call_extremes *extremes = figures->extremes ?: &unknown;
	/* A root, which is never called, has a minimum above its maximum. */
	switch (field) {
	case CALL_FIELD_TOTAL:
		return figures->total_ns;
	case CALL_FIELD_SELF:
		return figures->self_ns;
	case CALL_FIELD_ADDRESS:
		return figures->label->address;
	case CALL_FIELD_TOTAL_AVG:
		return figures->nested_ns / MAX(figures->calls, 1);
	case CALL_FIELD_TOTAL_MAX:
		return extremes->total_max;
	case CALL_FIELD_TOTAL_MIN:
		return MIN(extremes->total_min, extremes->total_max);
	case CALL_FIELD_SELF_AVG:
		return figures->self_ns / MAX(figures->calls, 1);
	case CALL_FIELD_SELF_MAX:
		return extremes->self_max;
	case CALL_FIELD_SELF_MIN:
		return MIN(extremes->self_min, extremes->self_max);
	case CALL_FIELD_CALLS:
		return figures->calls;
	default:
		return figures->label->size;
	}
}

char *put_field_headings(char *at, uint64_t fields)
{
	for (; fields; fields &= fields - 1)
		at = put_string(put_spaces(at, 2), columns[__builtin_ctzll(fields)].heading);
	return at;
}

char *put_field_cells(char *at, uint64_t fields, const struct call_figures *figures, bool in_color)
{
	for (; fields; fields &= fields - 1) {
		enum call_field field = __builtin_ctzll(fields);
		uint64_t value = figures ? call_field_value(field, figures) : 0;
		at = put_spaces(at, 2);
		if (field == CALL_FIELD_ADDRESS)
			at = value ? put_hex(at, value, ADDRESS_WIDTH) :
				     put_spaces(at, ADDRESS_WIDTH);
		else if (figures && (field == CALL_FIELD_CALLS || field == CALL_FIELD_SIZE))
			at = put_decimal(at, value, DURATION_WIDTH);
		else
			at = put_duration(at, value, in_color);
	}
	return at;
}
