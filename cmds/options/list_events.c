#include "cmds/options/list_events.h"

#include <stdio.h>

#include "utils/base/map.h"
#include "utils/base/path.h"
#include "utils/base/text.h"
#include "utils/elf/usdt.h"

const char *const scheduler_events[] = { "linux:schedule",
					 "linux:sched-in",
					 "linux:sched-out",
					 "linux:task-name",
					 "linux:task-new",
					 "linux:task-exit",
					 NULL };

/* As in `provider:name(u64, i32)`. */
static char *describe(const struct usdt_probe *probe, uint8_t word_size)
{
	AUTO_FREE char *text = format_string("%s:%s(", probe->provider, probe->name);
	const char *rest = probe->arguments, *separator = "";

	for (struct usdt_argument argument; usdt_take_argument(&rest, word_size, &argument);
	     separator = ", ") {
		AUTO_FREE char *earlier = text;

		text = format_string("%s%s%c%d", earlier, separator,
				     argument.is_float	? 'f' :
				     argument.is_signed ? 'i' :
							  'u',
				     8 * argument.size);
	}
	AUTO_FREE char *whole = format_string("%s)", text);

	return text_for_terminal(whole);
}

static void list_probes(const struct elf_file *file)
{
	AUTO_STRING_MAP struct string_map distinct = { 0 };
	AUTO_VEC usdt_probe_vec probes = { 0 };

	elf_usdt_probes(file, &probes);
	VEC_FOR_EACH (probe, &probes) {
		AUTO_FREE char *line = describe(probe, file->word_size);

		string_map_at(&distinct, line);
	}
	AUTO_VEC string_vec lines = string_map_sorted_keys(&distinct);

	VEC_FOR_EACH (line, &lines)
		puts(*line);
}

struct error *list_events(const char *program)
{
	AUTO(elf_file_close) struct elf_file *file = NULL;
	AUTO_FREE char *path = NULL;

	/* A library need not be executable. */
	if (program && !strchr(program, '/'))
		TRY(path_find_program(program, &path));
	if (program)
		TRY(error_hint(elf_file_open(path ?: program, &file),
			       "name a program or a library"));
	for (const char *const *event = scheduler_events; *event; event++)
		puts(*event);
	if (file)
		list_probes(file);
	return NULL;
}
