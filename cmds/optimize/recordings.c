/* Records the user's commands: to train, and to count pages and branches on each side. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "cmds/optimize/job.h"
#include "utils/base/file.h"
#include "utils/base/log.h"
#include "utils/base/path.h"
#include "utils/base/text.h"
#include "utils/elf/dynamic.h"
#include "utils/optimise/trial/workspace.h"
#include "utils/plan/special.h"
#include "utils/profile/load.h"

struct session {
	struct job *job;
	const char *name;
	const char *progress;
	bool with_blocks;
	bool is_training;
	enum side side; /* unless it is training */
	string_vec *recordings;
};

/* What --module says, with a path resolved, or NULL. The caller frees it. */
static char *named_module(const struct job *job)
{
	const char *name = job->options->module;

	if (!name)
		return NULL;
	return (strchr(name, '/') ? realpath(name, NULL) : NULL) ?: copy_string(name);
}

static bool is_script(const char *name)
{
	AUTO_FREE char *path = NULL;
	AUTO(elf_file_close) struct elf_file *file = NULL;
	AUTO(error_free)
	struct error *error = path_find_program(name, &path) ?: elf_file_open(path, &file);

	return error && error->code == ENOEXEC;
}

static struct error *record(const struct session *session, const struct work *work)
{
	const struct job *job = session->job;
	const char *directory = workspace_path("%s-%zu", session->name, session->recordings->count);
	AUTO_VEC string_vec words = step_words("record");
	AUTO_FREE char *module = named_module(job);
	AUTO_FREE char *pattern = module ? format_string(".@%s", text_base_name(module)) : NULL;
	bool was_used;

	WORDS_ADD(&words, session->with_blocks ? "--mode=blocks" : "--mode=profile", "-d",
		  directory);
	/* Nobody will run these copies again. */
	if (!session->is_training)
		WORDS_ADD(&words, "--cache-size", "0");
	/* It may be the system's, and not patched unasked. main shows which programs load it. */
	if (pattern)
		WORDS_ADD(&words, "-P", "main", "-P", pattern);
	VEC_PUSH(&words, "--");
	/* A script is no program to record, but what it starts is. */
	if (is_script(work->words.items[0]))
		WORDS_ADD(&words, SHELL_PATH, "-c", "exec \"$@\"", SHELL_PATH);
	VEC_APPEND(&words, work->words.items, work->words.count);

	struct process process = step_process(&words, session->progress);

	process.takes_input = work->is_direct;
	TRY(work_prepare(&job->list));
	TRY(session->is_training ?
		    process_run(&process) :
		    stand_in_run(job->trial.stand_in, session->side, &process, &was_used));
	step_relay_warnings();

	const struct part *status = work->expectation.parts.items;

	if (access(directory, F_OK) ||
	    (status ? !status->is_unsteady && status->value != (uint64_t)process.status :
		      process.status))
		return error_wrap(step_error(), "cannot record `%s`", work->label);
	VEC_PUSH(session->recordings, directory);
	return NULL;
}

/* Each recording copies the module anew, which takes seconds for a large one. */
static bool shares_a_recording(const struct session *session, const struct work *work)
{
	return !work->is_direct && !session->job->list.preparation;
}

static struct error *record_script(const struct session *session, const char_vec *script)
{
	const char *path = workspace_path("%s.sh", session->name);
	const char *words[] = { SHELL_PATH, path };
	FILE *file = fopen(path, "we");

	if (!file || fprintf(file, "%.*sexit 0\n", (int)script->count, script->items) < 0 ||
	    fclose(file))
		return error_errno("cannot write %s", path);
	return record(session, &(struct work){ { words, COUNT_OF(words), 0 },
					       .label = (char[]){ SHELL_PATH } });
}

static struct error *record_all(const struct session *session)
{
	AUTO_VEC char_vec script = { 0 };

	VEC_FOR_EACH (work, &session->job->list.works) {
		if (!(session->is_training ? work->is_trained_on : work->is_timed))
			continue;
		if (!shares_a_recording(session, work)) {
			TRY(record(session, work));
			continue;
		}
		AUTO_FREE char *command =
			session->is_training ?
				copy_string(work->text) :
				stand_in_command(session->job->trial.stand_in, work->text);
		AUTO_FREE char *word = text_for_shell(command);
		AUTO_FREE char *line = format_string(SHELL_PATH " -c %s\n", word);

		VEC_APPEND_TEXT(&script, line);
	}
	return script.count ? record_script(session, &script) : NULL;
}

static struct error *record_and_load(const struct session *session, struct profile **profile)
{
	AUTO_VEC profile_input_vec inputs = { 0 };

	TRY(record_all(session));
	VEC_FOR_EACH (recording, session->recordings)
		VEC_PUSH(&inputs, { *recording, 1 });
	return profile_load(&inputs, &(struct profile_load_options){ 0 }, profile);
}

/* The user's own modules come before the system's, however busy a shell or an interpreter was. */
static struct error *choose_busiest(const struct profile *profile, uint32_t *chosen)
{
	const struct catalog *catalog = profile->catalog;
	double totals[2] = { 0 }, most[2] = { 0 };
	uint32_t busiest[2];

	for (uint32_t i = 0; i < catalog->modules.count; i++) {
		const char *path = catalog->modules.items[i].path;
		struct tally tally = tally_module(profile, i);
		double work = (double)(profile->blocks.count ? tally.bytes : tally.calls);
		bool is_system = path_is_system(path);

		if (file_is_same(path, SHELL_PATH))
			continue;
		totals[is_system] += work;
		if (work > most[is_system]) {
			most[is_system] = work;
			busiest[is_system] = i;
		}
	}
	bool rank = !most[0];

	if (!most[rank])
		return error_new(
			"the commands ran no program or library of your own; name one of the system's with --module");
	*chosen = busiest[rank];
	if (most[rank] < totals[rank])
		log_notice("%s did %.1f%% of the work that was recorded; --module takes another",
			   text_base_name(catalog->modules.items[*chosen].path),
			   100 * most[rank] / (totals[0] + totals[1]));
	return NULL;
}

static bool needs(const char *path, const char *library)
{
	AUTO(elf_file_close) struct elf_file *file = NULL;
	AUTO(error_free) struct error *error = elf_file_open(path, &file);

	if (error)
		return false;
	AUTO(elf_dynamic_free) struct elf_dynamic *dynamic = elf_dynamic_load(file);

	/* A file's name may go on after that of the link which is asked for. */
	VEC_FOR_EACH (name, &dynamic->needed) {
		if (text_starts_with(text_base_name(library), text_base_name(*name)))
			return true;
	}
	return false;
}

struct error *job_train(struct job *job, bool with_blocks)
{
	const struct session session = { job,	      "training", "recording",
					 with_blocks, true,	  .recordings = &job->recordings };
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO_FREE char *name = named_module(job);
	uint32_t chosen = 0;

	log_notice("recording the training");
	TRY(record_and_load(&session, &profile));
	TRY(name ? profile_pick_module(profile, name, &chosen) : choose_busiest(profile, &chosen));

	const struct module *module = &profile->catalog->modules.items[chosen];

	job->target.path = realpath(module->path, NULL);
	if (!job->target.path)
		return error_hint(error_errno("cannot find %s again", module->path),
				  "give commands that leave it in place");
	job->target.is_library = !module->is_executable;
	VEC_FOR_EACH (other, &profile->catalog->modules) {
		if (file_is_same(other->path, job->output))
			return error_new("the commands run %s; give -o another name",
					 job->options->output);
		if (job->target.is_library && other->is_executable)
			job->target.is_linked_against |= needs(other->path, job->target.path);
	}
	return NULL;
}

struct error *job_tally(struct job *job, enum side side, struct tally *tally)
{
	AUTO_VEC string_vec recordings = { 0 };
	const struct session session = { job,	     side == SIDE_NEW ? "after" : "before",
					 "counting", true,
					 false,	     side,
					 &recordings };
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(elf_file_close) struct elf_file *file = NULL;
	bool has_build_id;

	TRY(record_and_load(&session, &profile));
	TRY(elf_file_open(stand_in_path(job->trial.stand_in, side), &file));

	AUTO_FREE char *identity = elf_file_identity(file, &has_build_id);

	for (uint32_t i = 0; i < profile->catalog->modules.count; i++) {
		if (!strcmp(profile->catalog->modules.items[i].identity, identity)) {
			*tally = tally_module(profile, i);
			if (tally->pages)
				return NULL;
		}
	}
	return error_new("no block of %s was counted", text_base_name(job->target.path));
}
