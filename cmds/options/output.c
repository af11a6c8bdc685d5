#include "cmds/options/output.h"

#include "cmds/cli/general.h"
#include "cmds/cli/terminal.h"
#include "utils/base/log.h"

struct error *open_result(const char *path, bool may_page, struct output *output, bool *has_color)
{
	TRY(output_open(path, output));
	*has_color = output->stream == stdout ? terminal_wants_color() : general.color == COLOR_YES;
	if (output->stream == stdout && may_page)
		terminal_start_pager();
	return NULL;
}

struct error *refuse_html_format(const char *format)
{
	if (strcmp(format, "html") != 0)
		return NULL;
	return error_new("html is not supported; `tracer view` makes a page for the browser");
}

struct error *parse_text_format(void *field, const char *value)
{
	(void)field;
	TRY(refuse_html_format(value));
	return option_choice(value, "normal", &(int){ 0 });
}

void warn_without_sources(const struct catalog *catalog)
{
	VEC_FOR_EACH (function, &catalog->functions)
		if (function->source_file)
			return;
	log_warning("the trace has no source lines; build with -g and record with --srcline");
}
