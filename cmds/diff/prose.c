#include "cmds/diff/prose.h"

#include <inttypes.h>

#include "utils/base/text.h"

#define PATH_END_LENGTH 4

/* A code span, whose fence is longer than any run of backticks in it. */
static void write_span(const char *name, const char *escaped, FILE *out)
{
	size_t fence = 1;

	for (const char *at = name; (at = strchr(at, '`')); at++)
		fence = MAX(fence, strspn(at, "`") + 1);
	for (size_t i = 0; i < fence; i++)
		fputc('`', out);
	fputs(fence > 1 ? " " : "", out);
	for (; *name; name++)
		fprintf(out, "%s%c", strchr(escaped, *name) ? "\\" : "", *name);
	fputs(fence > 1 ? " " : "", out);
	for (size_t i = 0; i < fence; i++)
		fputc('`', out);
}

static void write_name(const struct prose *prose, const char *name, const char *escaped)
{
	AUTO_FREE char *safe = text_for_terminal(name);

	if (prose->is_markdown)
		write_span(safe, escaped, prose->out);
	else
		fputs(safe, prose->out);
}

void prose_name(const struct prose *prose, const char *name)
{
	write_name(prose, name, "");
}

void prose_name_in_table(const struct prose *prose, const char *name)
{
	write_name(prose, name, "|");
}

void prose_path(const struct prose *prose, const struct function_join *join, const uint32_t *rows,
		size_t count, const char *separator)
{
	for (size_t i = 0; i < count; i++) {
		fputs(i ? separator : "", prose->out);
		if (i == PATH_END_LENGTH && count > 2 * PATH_END_LENGTH + 1) {
			fprintf(prose->out, "(%zu more)%s", count - 2 * PATH_END_LENGTH, separator);
			i = count - PATH_END_LENGTH;
		}
		prose_name(prose, join->rows.items[rows[i]].name);
	}
}

void prose_place(const struct prose *prose, const struct code_place *place, const char *function)
{
	AUTO_FREE char *offset = format_string("%s+0x%" PRIx64, function, place->offset);

	const char *text = place->source ?: offset;

	prose_name(prose, *text == '/' ? text_base_name(text) : text);
	if (!place->inlined)
		return;
	fputs(" in inlined ", prose->out);
	prose_name(prose, place->inlined);
}
