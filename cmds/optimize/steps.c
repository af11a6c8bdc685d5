/* Runs tracer's own commands as steps. */
#include <unistd.h>

#include "cmds/cli/general.h"
#include "cmds/optimize/job.h"
#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/base/text_file.h"
#include "utils/optimise/trial/workspace.h"

#define PREFIX "tracer: "
#define WARNING_PREFIX PREFIX "warning: "

static const char *log_path(void)
{
	return workspace_path("messages");
}

string_vec step_words(const char *command)
{
	string_vec words = { 0 };

	unlink(log_path());
	WORDS_ADD(&words, "/proc/self/exe", command, "--logfile", log_path());
	if (log_is_verbose)
		VEC_PUSH(&words, "-v");
	if (general.libmcount_path)
		WORDS_ADD(&words, "--libmcount-path", general.libmcount_path);
	return words;
}

struct process step_process(string_vec *words, const char *progress)
{
	VEC_PUSH(words, NULL);
	AUTO_FREE char *text = words_for_shell(words->items + 1);

	log_verbose("running tracer %s", text);
	return (struct process){ words->items, .progress = progress };
}

void step_relay_warnings(void)
{
	AUTO_TEXT_FILE struct text_file file = { 0 };
	AUTO(error_free) struct error *error = text_file_open(log_path(), GIB, &file);

	for (const char *line; !error && (line = text_file_line(&file));) {
		if (text_starts_with(line, WARNING_PREFIX))
			log_warning("%s", line + strlen(WARNING_PREFIX));
		else if (text_starts_with(line, PREFIX))
			log_verbose("%s", line + strlen(PREFIX));
	}
}

struct error *step_error(void)
{
	AUTO_FREE char *said = process_last_words();

	return error_new("%s", said + (text_starts_with(said, PREFIX) ? strlen(PREFIX) : 0));
}

struct error *step_run(const struct job *job, string_vec *words, const char *progress)
{
	WORDS_ADD(words, "--module", job->target.path);
	VEC_FOR_EACH (recording, &job->recordings)
		WORDS_ADD(words, "-d", *recording);
	struct process process = step_process(words, progress);

	TRY(process_run(&process));
	step_relay_warnings();
	return process.status ? step_error() : NULL;
}

void job_add_advice(struct job *job, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	VEC_PUSH(&job->advice, format_string_v(format, arguments));
	va_end(arguments);
}
