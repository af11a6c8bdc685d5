/* Makes the new binary with BOLT. */
#include <ctype.h>
#include <glob.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmds/optimize/job.h"
#include "utils/base/log.h"
#include "utils/base/path.h"
#include "utils/base/text.h"
#include "utils/base/text_file.h"
#include "utils/elf/comment.h"
#include "utils/optimise/bolt/bolt.h"
#include "utils/optimise/bolt/labels.h"
#include "utils/optimise/bolt/spread.h"
#include "utils/optimise/trial/workspace.h"
#include "utils/profile/build.h"

#define BOLT_NAME "llvm-bolt"
#define FIRST_WITH_CDSORT 18
/* Before it, BOLT fails on a relocation that points into a function, or leaves it wrong. */
#define FIRST_WITH_COMPUTED_GOTO 21
#define MOST_ATTEMPTS 10
#define LINES_SHOWN 5
#define HUGE_PAGE_SIZE (2 * MIB)

/* Keeps the newer of `bolt` and the program at `path`, if that is one. */
static void offer(struct bolt *bolt, const char *path)
{
	/* BOLT finds its runtime libraries from the path that it was run by. */
	AUTO_FREE char *real = realpath(path, NULL);
	struct process process = { .words = (const char *[]){ real, "--version", NULL } };
	AUTO_TEXT_FILE struct text_file output = { 0 };

	if (!real || (bolt->path && !strcmp(real, bolt->path)))
		return;
	AUTO(error_free)
	struct error *error =
		process_run(&process) ?: text_file_open(process_output_path(), MIB, &output);

	for (const char *line; !error && !process.status && (line = text_file_line(&output));) {
		const char *words = strstr(line, "LLVM version ");
		unsigned long version =
			words ? strtoul(words + strlen("LLVM version "), NULL, 10) : 0;

		if (version > bolt->version) {
			free(bolt->path);
			*bolt = (struct bolt){ TAKE(real), version };
			return;
		}
	}
}

static void offer_matches(struct bolt *bolt, const char *pattern)
{
	glob_t found;

	if (glob(pattern, 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		offer(bolt, found.gl_pathv[i]);
	globfree(&found);
}

struct error *bolt_find(const char *named, struct bolt *bolt)
{
	AUTO_FREE char *path = NULL, *search = copy_string(getenv("PATH") ?: "");
	AUTO(error_free) struct error *missing = path_find_program(named ?: BOLT_NAME, &path);

	if (!missing)
		offer(bolt, path);
	if (bolt->path)
		return NULL;
	if (named)
		return missing ?
			       TAKE(missing) :
			       error_new(
				       "%s does not answer as BOLT does; give --bolt an " BOLT_NAME,
				       named);
	for (char *rest = search, *directory; (directory = strsep(&rest, ":"));) {
		AUTO_FREE char *pattern =
			format_string("%s/" BOLT_NAME "-[0-9]*", *directory ? directory : ".");

		offer_matches(bolt, pattern);
	}
	if (!bolt->path)
		return error_new(
			"there is no " BOLT_NAME " or " BOLT_NAME
			"-N on PATH; install it (bolt-19 in Debian), name it with --bolt, or use --relink");
	return NULL;
}

struct rewrite {
	struct job *job;
	const struct bolt *bolt;
	struct build *build;
	const char *input;
	bool has_relocations;
	bool updates_debug_info;
	struct string_map skipped; /* names of functions */
};

static void rewrite_free(struct rewrite *rewrite)
{
	if (rewrite->build)
		build_close(rewrite->build);
	string_map_free(&rewrite->skipped);
}

static struct error *check_input(const struct rewrite *rewrite)
{
	const struct elf_file *file = rewrite->build->file;

	if (elf_is_bolted(file))
		return error_new(
			"%s is BOLT's output already; optimize the binary that it came from",
			file->path);
	if (!elf_file_section_of_type(file, SHT_SYMTAB))
		return error_new(
			"%s is stripped, and BOLT needs its symbols; use the file from before strip, best linked with -Wl,-q",
			file->path);
	if (file->machine == EM_ARM)
		return error_new("BOLT has no port for 32-bit ARM; use --relink");
	if (bolt_would_break_unwinding(rewrite->build))
		return error_new(
			"%s is static, and BOLT would break its exceptions and backtraces; link it with -Wl,-q,--eh-frame-hdr, or use --relink",
			file->path);
	return NULL;
}

static _Noreturn void list_label_offsets(const struct build *build, const char *path)
{
	struct string_map names = { 0 };
	FILE *file = fopen(path, "we");

	if (!file)
		_exit(EXIT_FAILURE);
	labels_find_in_code(build, &names);
	VEC_FOR_EACH (name, &names.entries)
		fprintf(file, "%s\n", name->key);
	_exit(fclose(file) ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* In a child, since capstone's tables would show in the peak memory of every later command. */
static struct error *skip_label_offsets(struct rewrite *rewrite)
{
	const char *path = workspace_path("labelled");
	AUTO_TEXT_FILE struct text_file file = { 0 };
	int status = EXIT_FAILURE;
	pid_t child = fork();

	if (!child)
		list_label_offsets(rewrite->build, path);
	if (child < 0 || waitpid(child, &status, 0) != child || status)
		return error_new(
			"cannot list the computed gotos of %s; set TMPDIR to a place with room",
			rewrite->build->file->path);
	TRY(text_file_open(path, GIB, &file));
	for (const char *name; (name = text_file_line(&file));) {
		if (*name)
			string_map_at(&rewrite->skipped, name);
	}
	return NULL;
}

/* BOLT takes regular expressions, and calls a local function NAME/N or NAME/FILE/N. */
static struct error *write_skipped(const struct rewrite *rewrite, const char *path)
{
	FILE *file = fopen(path, "we");

	if (!file)
		return error_errno("cannot write %s", path);
	VEC_FOR_EACH (entry, &rewrite->skipped.entries) {
		for (const char *next = entry->key; *next; next++)
			fprintf(file, "%s%c", strchr("\\^$.|?*+()[]{}", *next) ? "\\" : "", *next);
		fputs("(/.*)?\n", file);
	}
	return fclose(file) ? error_errno("cannot write %s", path) : NULL;
}

static void add_layout_flags(const struct rewrite *rewrite, string_vec *words)
{
	const struct elf_section *text = elf_file_section(rewrite->build->file, ".text");

	WORDS_ADD(words, "-reorder-blocks=ext-tsp", "-split-functions", "-split-all-cold",
		  "-split-eh");
	if (rewrite->has_relocations)
		VEC_PUSH(words, rewrite->bolt->version >= FIRST_WITH_CDSORT ?
					"-reorder-functions=cdsort" :
					"-reorder-functions=hfsort+");
	/* Aligning for huge pages would make a small file 4 MiB larger, to no use. */
	if (!text || text->size < HUGE_PAGE_SIZE)
		VEC_PUSH(words, "-no-huge-pages");
}

static struct error *run_bolt(const struct rewrite *rewrite, int *status)
{
	const struct job *job = rewrite->job;
	const char *skipped = workspace_path("skipped");
	AUTO_VEC string_vec words = { 0 };

	TRY(write_skipped(rewrite, skipped));
	WORDS_ADD(&words, rewrite->bolt->path, rewrite->input, "-o", job->new_binary, "-data",
		  job->profile);
	add_layout_flags(rewrite, &words);
	if (rewrite->skipped.entries.count)
		WORDS_ADD(&words, "-skip-funcs-file", skipped);
	if (rewrite->updates_debug_info)
		VEC_PUSH(&words, "-update-debug-sections");
	VEC_APPEND(&words, job->options->bolt_options.items, job->options->bolt_options.count);
	VEC_PUSH(&words, NULL);

	AUTO_FREE char *text = words_for_shell(words.items);
	struct process process = { words.items, .progress = "running BOLT" };

	log_verbose("running %s", text);
	unlink(job->new_binary);
	TRY(process_run(&process));
	*status = process.status;
	return NULL;
}

/* Skips the function that a word of BOLT's names, as in "f/file.c/1(*2).". Tells if that is news.
 */
static bool skip_named(struct rewrite *rewrite, const char *word)
{
	word += strspn(word, "\"'");
	AUTO_FREE char *name = copy_prefix(word, strcspn(word, " /(\"',:"));

	if (text_ends_with(name, "."))
		name[strlen(name) - 1] = '\0';
	if (!elf_name_index_find(rewrite->build->names, name, NULL) ||
	    string_map_find(&rewrite->skipped, name))
		return false;
	string_map_at(&rewrite->skipped, name);
	return true;
}

struct findings {
	char *first_error;
	bool has_new_skips;
	bool has_split_functions;
};

static void read_messages(struct rewrite *rewrite, const char *path, struct findings *findings)
{
	static const char *const leads[] = { "function ", "Function ", " in ", " of " };
	AUTO_TEXT_FILE struct text_file file = { 0 };
	AUTO(error_free) struct error *unread = text_file_open(path, GIB, &file);

	for (const char *line; !unread && (line = text_file_line(&file));) {
		findings->has_split_functions |= strstr(line, "due to cold fragments") != NULL;
		if (!strstr(line, "ERROR") && !strstr(line, "error:"))
			continue;
		findings->first_error = findings->first_error ?: copy_string(line);
		for (size_t i = 0; i < COUNT_OF(leads); i++) {
			for (const char *at = line; (at = strstr(at, leads[i]));)
				findings->has_new_skips |=
					skip_named(rewrite, at += strlen(leads[i]));
		}
	}
}

static struct error *explain_failure(const struct rewrite *rewrite, int status, const char *said)
{
	AUTO_FREE char *how = process_status_text(status), *last = process_last_words();
	bool lacked_memory = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;

	if (!said)
		process_log_tail(LINES_SHOWN);
	return error_new("BOLT %lu failed with %s: %s; %s", rewrite->bolt->version, how,
			 said ?: last,
			 lacked_memory ? "give it more memory, or use --relink" :
					 "try another with --bolt, or use --relink");
}

static struct error *run_until_done(struct rewrite *rewrite)
{
	for (int attempt = 1;; attempt++) {
		struct findings findings = { 0 };
		int status = 0;

		TRY(run_bolt(rewrite, &status));
		read_messages(rewrite, process_errors_path(), &findings);
		AUTO_FREE char *said = findings.first_error;

		if (!status) {
			if (findings.has_split_functions)
				job_add_advice(
					rewrite->job,
					"BOLT left out functions that gcc had split; compile with -fno-reorder-blocks-and-partition to give it those too");
			return NULL;
		}
		if (attempt == MOST_ATTEMPTS ||
		    (!findings.has_new_skips && !rewrite->updates_debug_info))
			return explain_failure(rewrite, status, said);
		if (findings.has_new_skips) {
			log_notice("BOLT cannot rewrite %s; running it again without",
				   VEC_LAST(&rewrite->skipped.entries).key);
		} else {
			log_warning(
				"BOLT failed; running it again, dropping the debug information");
			rewrite->updates_debug_info = false;
		}
	}
}

static void advise(const struct rewrite *rewrite)
{
	size_t count = rewrite->skipped.entries.count;
	struct job *job = rewrite->job;

	VEC_FOR_EACH (entry, &rewrite->skipped.entries)
		log_verbose("skipped %s", entry->key);
	if (count == 1)
		job_add_advice(job, "skipped %s, which BOLT %lu cannot rewrite",
			       rewrite->skipped.entries.items[0].key, rewrite->bolt->version);
	if (count > 1)
		job_add_advice(
			job, "skipped %s and %zu more that BOLT %lu cannot rewrite; -v names them",
			rewrite->skipped.entries.items[0].key, count - 1, rewrite->bolt->version);
	if (!rewrite->has_relocations)
		job_add_advice(
			job,
			"%s has no relocations, so its functions stayed where they were; link it with -Wl,-q to gain more",
			text_base_name(job->target.path));
	job_add_advice(job, "to strip %s use llvm-strip, as GNU strip breaks what BOLT writes",
		       job->options->output);
}

struct error *job_bolt(struct job *job, const struct bolt *bolt)
{
	__attribute__((cleanup(rewrite_free))) struct rewrite rewrite = { .job = job,
									  .bolt = bolt };
	AUTO_VEC string_vec words = step_words("export");

	TRY(build_open(job->target.path, &rewrite.build));
	rewrite.has_relocations = elf_file_section(rewrite.build->file, ".rela.text");
	rewrite.updates_debug_info = elf_file_section(rewrite.build->file, ".debug_info");
	TRY(check_input(&rewrite));
	rewrite.input = job->target.path;
	if (bolt_needs_spreading(rewrite.build->file))
		TRY(bolt_spread(rewrite.build->file, rewrite.input = workspace_path("spread")));
	/* BOLT would name these one at a time, each at the very end of a run. */
	if (rewrite.has_relocations && bolt->version < FIRST_WITH_COMPUTED_GOTO)
		labels_find_in_data(rewrite.build, &rewrite.skipped);
	if (rewrite.has_relocations)
		TRY(skip_label_offsets(&rewrite));
	job->profile = workspace_path("profile.fdata");
	WORDS_ADD(&words, "--format=fdata", "-o", job->profile);
	TRY(step_run(job, &words, "writing the profile"));
	log_notice("rewriting %s with BOLT %lu", text_base_name(job->target.path), bolt->version);
	TRY(run_until_done(&rewrite));
	advise(&rewrite);
	return NULL;
}
