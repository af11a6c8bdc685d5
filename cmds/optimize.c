/* tracer optimize: records, makes a faster binary, and proves it. */
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmds/cli/command.h"
#include "cmds/optimize/job.h"
#include "utils/base/file.h"
#include "utils/base/inputs.h"
#include "utils/base/log.h"
#include "utils/base/output.h"
#include "utils/base/path.h"
#include "utils/base/text.h"
#include "utils/elf/file.h"
#include "utils/optimise/trial/workspace.h"

static struct error *check_options(const struct optimize_options *options, bool has_program)
{
	if (!has_program && !options->training.count)
		return error_new(
			"there is nothing to train on; give a command, as in 'tracer optimize -o app.fast -- ./app input'");
	if (!options->output || path_means_stdout(options->output))
		return error_new("the new binary needs a name; give it one with -o");
	if (options->saved && path_means_stdout(options->saved))
		return error_new("stdout is for the verdict; give --save a file");
	if (options->relink && (options->bolt || options->bolt_options.count))
		return error_new("--relink does not use BOLT; drop --bolt and --bolt-option");
	return options->relink ? relink_check_command(options->relink) : NULL;
}

static void list_work(struct job *job, const string_vec *operands)
{
	const struct optimize_options *options = job->options;
	struct work_list *list = &job->list;

	list->preparation = options->preparation;
	if (operands->count)
		work_add_words(list, operands->items);
	VEC_FOR_EACH (command, &options->training)
		work_add_command(list, *command);
	VEC_FOR_EACH (work, &list->works) {
		work->is_trained_on = true;
		work->is_timed = !options->checks.count;
	}
	VEC_FOR_EACH (command, &options->checks)
		work_add_command(list, *command)->is_timed = true;
}

static bool is_same_place(const char *path, const char *absolute)
{
	AUTO_FREE char *place = path_absolute(path);

	return place && !strcmp(place, absolute);
}

static struct error *spare_named_files(const struct job *job, const char *option, const char *place)
{
	VEC_FOR_EACH (work, &job->list.works) {
		VEC_FOR_EACH (path, &work->paths.entries) {
			if (is_same_place(path->key, place))
				return error_new("`%s` names %s; give %s another name", work->label,
						 path->key, option);
		}
	}
	return NULL;
}

static struct error *check_place(const struct job *job, const char *option, const char *path,
				 char **place)
{
	struct stat status, input;

	*place = path_absolute(path);
	AUTO_FREE char *copy = copy_string(*place ?: path);

	if (!*place || access(dirname(copy), W_OK))
		return error_hint(error_errno("cannot write %s", path), "give %s another place",
				  option);
	if (!stat(*place, &status) &&
	    (!S_ISREG(status.st_mode) ||
	     (!fstat(STDIN_FILENO, &input) && file_status_is_same(&input, &status))))
		return error_new("%s is %s; give %s another name", path,
				 S_ISREG(status.st_mode) ? "the input" : "not a file", option);
	return spare_named_files(job, option, *place);
}

static struct error *check_outputs(struct job *job)
{
	const struct optimize_options *options = job->options;
	AUTO_FREE char *saved = NULL;

	TRY(check_place(job, "-o", options->output, &job->output));
	if (!options->saved)
		return NULL;
	TRY(check_place(job, "--save", options->saved, &saved));
	if (!strcmp(saved, job->output))
		return error_new("-o and --save name one file; give each its own");
	return error_hint(inputs_spare(saved), "give --save another name");
}

/* Replaces the file at once, and leaves no part of one if it fails. */
static struct error *install(const char *from, const char *to, const char *model)
{
	AUTO_FREE char *place = path_absolute(to);
	AUTO_FREE char *temporary = format_string("%s.%d.tmp", place ?: to, getpid());
	struct stat status;

	TRY(workspace_set_aside(temporary, false));
	AUTO(error_free) struct error *error = copy_file(from, temporary);

	/* It fails where files have no permissions, as on FAT. */
	if (!error && model && !stat(model, &status))
		chmod(temporary, status.st_mode & ACCESSPERMS);
	if (!error && rename(temporary, place ?: to))
		error = error_errno("cannot write %s", to);
	return workspace_put_back() ?: error_hint(TAKE(error), "free some space");
}

/* They are no part of the proof, so their failure is not the command's. */
static bool take_tallies(struct job *job, struct tally tallies[SIDE_COUNT])
{
	if (!CAN_COUNT_BLOCKS)
		return false;
	log_notice("counting pages and branches");
	struct error *error = job_tally(job, SIDE_NEW, &tallies[SIDE_NEW]) ?:
				      job_tally(job, SIDE_ORIGINAL, &tallies[SIDE_ORIGINAL]);

	if (!error)
		return true;
	log_and_free(error_wrap(error, "pages and branches are left out"));
	return false;
}

static struct error *prove_and_write(struct job *job)
{
	const struct optimize_options *options = job->options;
	struct tally tallies[SIDE_COUNT];
	struct timing timing;

	log_notice("checking that both give the same results");
	struct error *error = trial_check(&job->trial, &job->target, job->new_binary) ?:
				      trial_time(&job->trial, options->rounds, &timing);

	if (job->trial.has_differed)
		error = error_hint(
			error, "unless the program depends on its own layout, %s",
			options->relink ?
				"check that --relink builds it as the original was built" :
				"try another BOLT with --bolt, or use --relink");
	TRY(error_wrap(error, "%s is not written", options->output));
	bool has_tallies = take_tallies(job, tallies);

	if (options->saved)
		TRY(install(job->profile, options->saved, NULL));
	TRY(install(job->new_binary, job->output, job->target.path));
	VEC_FOR_EACH (line, &job->advice)
		log_notice("%s", *line);
	log_notice("wrote %s, to take the place of %s%s", options->output,
		   job->target.is_library ? "the library " : "", job->target.path);
	job_print_verdict(job, &timing, has_tallies ? tallies : NULL);
	return NULL;
}

/* A shell would take such a file for a script, and an emulator's times would prove nothing. */
static struct error *refuse_foreign(const char *program)
{
	AUTO(elf_file_close) struct elf_file *file = NULL;
	AUTO(error_free) struct error *is_no_binary = elf_file_open(program, &file);

	if (is_no_binary || arch_for_machine(file->machine) == arch_of_host())
		return NULL;
	return error_new(
		"%s is for another architecture, so it cannot be timed here; optimize it on such a machine, or take the steps singly with `tracer record --emulator`",
		program);
}

static struct error *optimize(struct job *job, struct bolt *bolt)
{
	const struct optimize_options *options = job->options;
	const struct work *first = job->list.works.items;
	AUTO_FREE char *program = NULL;

	TRY(path_find_program(first->words.items[0], &program));
	TRY(refuse_foreign(program));
	if (!options->relink)
		TRY(bolt_find(options->bolt, bolt));
	if (job->list.works.count == 1)
		log_notice("`%s` will run many times, so it must be safe to repeat", first->label);
	else
		log_notice("the %zu commands will run many times, so they must be safe to repeat",
			   job->list.works.count);
	TRY(trial_open(&job->list, &job->trial));
	TRY(job_train(job, !options->relink && CAN_COUNT_BLOCKS));
	job->new_binary = workspace_path("new");
	TRY(options->relink ? job_relink(job) : job_bolt(job, bolt));
	return prove_and_write(job);
}

static void job_free(struct job *job)
{
	trial_close(&job->trial);
	work_list_free(&job->list);
	text_vec_free(&job->advice);
	VEC_FREE(&job->recordings);
	free(job->target.path);
	free(job->output);
}

static struct error *run(struct invocation *invocation)
{
	__attribute__((cleanup(job_free))) struct job job = { .options = invocation->options };
	struct bolt bolt = { 0 };

	TRY(check_options(job.options, invocation->operands.count));
	list_work(&job, &invocation->operands);
	TRY(check_outputs(&job));
	TRY(workspace_open());

	struct error *error = optimize(&job, &bolt);

	workspace_close();
	free(bolt.path);
	return error;
}

static struct error *parse_rounds(void *field, const char *value)
{
	TRY(option_count(field, value));
	if (*(uint64_t *)field < FEWEST_PAIRS || *(uint64_t *)field > MOST_PAIRS)
		return error_new("an interval cannot be made of that many; give %d to %d",
				 FEWEST_PAIRS, MOST_PAIRS);
	return NULL;
}

#define FIELD(member) offsetof(struct optimize_options, member)

static const struct option_spec work_rows[] = {
	{ "train", 0, "COMMAND", option_append, FIELD(training),
	  "also train on this shell command; may be repeated" },
	{ "check", 0, "COMMAND", option_append, FIELD(checks),
	  "judge by this shell command, and not by the training; may be repeated" },
	{ "prepare", 0, "COMMAND", option_string, FIELD(preparation),
	  "run this before every run, untimed, to reset its state" },
	{ "runs", 0, "N", parse_rounds, FIELD(rounds),
	  "time each binary N times (12 to 200, to take about 20 s)" },
	{ 0 },
};

static const struct option_spec binary_rows[] = {
	{ "output", 'o', "FILE", option_string, FIELD(output), "write the new binary to FILE" },
	{ "module", 0, "NAME", option_string, FIELD(module),
	  "optimise this program or library (the one that did the most)" },
	{ "relink", 0, "COMMAND", option_string, FIELD(relink),
	  "instead of BOLT, run this build, with {flags} for a function order" },
	{ "bolt", 0, "FILE", option_string, FIELD(bolt),
	  "use this BOLT (llvm-bolt, or the newest llvm-bolt-N)" },
	{ "bolt-option", 0, "FLAG", option_append, FIELD(bolt_options),
	  "give BOLT this flag too; may be repeated" },
	{ "save", 0, "FILE", option_string, FIELD(saved), "also keep the profile, or the order" },
	{ 0 },
};

const struct command optimize_command = {
	.name = "optimize",
	.operands = "[--] [PROGRAM [ARG...]]",
	.summary = "make a binary faster, and prove it",
	.description =
		"Records PROGRAM, has BOLT rewrite the program or library that did the work, and runs the old and the new in turn. It writes the new one only if its status, its output and the files that it writes are the same, and prints the change in time, memory, pages and taken branches, with a 99% interval. The original is never changed.\n\n"
		"Every command runs many times, so it must be safe to repeat. Link with -Wl,-q to gain the most. With --relink, your own build is given a function order instead, and BOLT is not needed.",
	.examples =
		(const struct command_example[]){
			{ "tracer optimize -o app.fast -- ./app typical-input",
			  "a faster app, by BOLT" },
			{ "tracer optimize -o app.fast --train './app a' --train './app b' --check './app c'",
			  "judged on work that it was not trained on" },
			{ "tracer optimize -o app.fast --relink 'make LDFLAGS={flags}' -- ./app input",
			  "by a function order" },
			{ 0 },
		},
	.groups =
		(const struct option_group[]){
			{ "The new binary", binary_rows, 0 },
			{ "The work", work_rows, 0 },
			{ 0 },
		},
	.options_size = sizeof(struct optimize_options),
	.runs_program = true,
	.run = run,
};
