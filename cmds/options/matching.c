#include "cmds/options/matching.h"

static struct error *parse_percent(void *field, const char *value)
{
	char *end;
	double percent = strtod(value, &end);

	if (end == value || (*end && strcmp(end, "%") != 0) || !(percent >= 0 && percent <= 100))
		return error_new("'%s' is not a percentage; write a number from 0 to 100", value);
	*(double *)field = percent;
	return NULL;
}

#define FIELD(member) offsetof(struct match_options, member)

const struct option_spec match_rows[] = {
	{ "module", 0, "NAME", option_append, FIELD(modules),
	  "use this traced library or program, several, or all (the busiest)" },
	{ "binary", 0, "FILE", option_string, FIELD(binary),
	  "carry the profile to this build (the traced one)" },
	{ "min-match", 0, "PERCENT", parse_percent, FIELD(min_percent),
	  "fail if less than this share of the calls matches (80)" },
	{ 0 },
};
