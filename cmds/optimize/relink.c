/* Makes the new binary by giving an order to the user's own build. */
#include <unistd.h>

#include "cmds/optimize/job.h"
#include "utils/base/file.h"
#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/elf/comment.h"
#include "utils/optimise/order/relocations.h"
#include "utils/optimise/trial/workspace.h"

#define FLAGS_MARK "{flags}"
#define OUTPUT_MARK "{output}"
#define USE_LINKER "-fuse-ld="
#define REASON_LEAD "likely reason: "
#define LINES_SHOWN 10

enum linker_kind { LINKER_BFD, LINKER_GOLD, LINKER_LLD, LINKER_MOLD };

static const struct linker {
	const char *name;
	const char *format;
	const char *flag; /* before the order's path */
} linkers[] = {
	[LINKER_BFD] = { "bfd", "ld", "-Wl,-T," },
	[LINKER_GOLD] = { "gold", "gold", "-Wl,--section-ordering-file=" },
	[LINKER_LLD] = { "lld", "lld", "-Wl,--no-warn-symbol-ordering,--symbol-ordering-file=" },
	[LINKER_MOLD] = { "mold", NULL, NULL },
};

/* The last that the text asks a compiler for, or NULL. */
static const struct linker *linker_named_in(const char *text)
{
	const struct linker *named = NULL;

	for (const char *at = text; (at = strstr(at, USE_LINKER));) {
		at += strlen(USE_LINKER);
		for (size_t i = 0; i < COUNT_OF(linkers); i++) {
			if (text_starts_with(at, linkers[i].name))
				named = &linkers[i];
		}
	}
	return named;
}

static const struct linker *linker_of(const struct elf_file *file)
{
	if (elf_comment_mentions(file, "mold "))
		return &linkers[LINKER_MOLD];
	if (elf_comment_mentions(file, "LLD "))
		return &linkers[LINKER_LLD];
	return &linkers[elf_file_section(file, ".note.gnu.gold-version") ? LINKER_GOLD :
									   LINKER_BFD];
}

struct error *relink_check_command(const char *command)
{
	const char *mark = strstr(command, FLAGS_MARK);

	if (!mark)
		return error_new(
			"--relink has no " FLAGS_MARK
			"; put that where the build takes flags, as in --relink 'make LDFLAGS=" FLAGS_MARK
			"'");
	if (linker_named_in(mark) == &linkers[LINKER_MOLD])
		return error_new("mold takes no order, so GNU ld has to link; put " FLAGS_MARK
				 " after " USE_LINKER "mold");
	return NULL;
}

/* None of them needs quoting. The caller frees it. */
static char *spell_flags(const string_vec *flags, const char *command)
{
	bool is_rust = strstr(command, "cargo") || strstr(command, "rustc") ||
		       strstr(command, "RUSTFLAGS");
	char_vec text = { 0 };

	/* gcc's LTO compiles at the link, and needs this there. rustc always does it. */
	VEC_APPEND_TEXT(&text, is_rust ? "" : "-ffunction-sections");
	VEC_FOR_EACH (flag, flags) {
		VEC_APPEND_TEXT(&text, text.count ? " " : "");
		VEC_APPEND_TEXT(&text, is_rust ? "-Clink-arg=" : "");
		VEC_APPEND_TEXT(&text, *flag);
	}
	VEC_PUSH(&text, '\0');
	return text.items;
}

/* In `make LDFLAGS={flags}`, they are meant as one word. The caller frees it. */
static char *fill_in(const char *command, const char *flags, const char *output)
{
	char_vec text = { 0 };
	char quote = 0;

	for (const char *next = command; *next;) {
		if (text_starts_with(next, FLAGS_MARK)) {
			const char *around = !quote && next > command && next[-1] == '=' ? "'" : "";

			VEC_APPEND_TEXT(&text, around);
			VEC_APPEND_TEXT(&text, flags);
			VEC_APPEND_TEXT(&text, around);
			next += strlen(FLAGS_MARK);
		} else if (text_starts_with(next, OUTPUT_MARK)) {
			VEC_APPEND_TEXT(&text, output);
			next += strlen(OUTPUT_MARK);
		} else {
			if (*next == '\\' && next[1] && quote != '\'')
				VEC_PUSH(&text, *next++);
			else if (quote ? *next == quote : *next == '\'' || *next == '"')
				quote = (char)(quote ? 0 : *next);
			VEC_PUSH(&text, *next++);
		}
	}
	VEC_PUSH(&text, '\0');
	return text.items;
}

static struct error *build_and_take(const struct job *job, const char *command)
{
	struct process process = { (const char *[]){ SHELL_PATH, "-c", command, NULL },
				   .progress = "building" };
	bool names_output = strstr(job->options->relink, OUTPUT_MARK);

	/*
	 * With it out of the way, make sees something to do, and no linker can write over it. A
	 * build that writes elsewhere may well run it, as a compiler's does.
	 */
	TRY(error_hint(workspace_set_aside(job->target.path, names_output),
		       "build in a place of your own"));
	TRY(workspace_set_aside(job->output, false));
	TRY(process_run(&process));
	if (process.status) {
		AUTO_FREE char *how = process_status_text(process.status);

		process_log_tail(LINES_SHOWN);
		return error_new("the build failed with %s; it was: %s", how, command);
	}
	const char *made = names_output		      ? workspace_path("linked") :
			   !access(job->output, F_OK) ? job->output :
							job->target.path;

	if (access(made, F_OK))
		return error_new("the build did not make %s; have it link that, or " OUTPUT_MARK,
				 names_output ? OUTPUT_MARK : made);
	return copy_file(made, job->new_binary);
}

static struct error *build(const struct job *job, const char *flags)
{
	AUTO_FREE char *command = fill_in(job->options->relink, flags, workspace_path("linked"));

	log_notice("building: %s", command);

	AUTO(error_free) struct error *error = build_and_take(job, command);

	return workspace_put_back() ?: TAKE(error);
}

static struct error *verify(const struct job *job)
{
	AUTO_VEC string_vec words = step_words("order");
	AUTO_VEC byte_vec output = { 0 };

	WORDS_ADD(&words, "--verify", job->profile, "--binary", job->new_binary);
	AUTO(error_free) struct error *error = step_run(job, &words, "verifying the order");

	if (!error)
		return NULL;
	TRY(file_read(process_output_path(), GIB, &output));
	char *reason = strstr((char *)output.items, REASON_LEAD);

	if (!reason)
		return TAKE(error);
	*reason = '\0';
	for (char *rest = (char *)output.items, *line; (line = strsep(&rest, "\n")) && *line;)
		log_notice("%s", line);
	return error_new("the build did not follow the order: probably %s",
			 text_trim(reason + strlen(REASON_LEAD)));
}

static void consider_packing(struct job *job, const struct elf_file *file,
			     const struct linker *linker, string_vec *flags)
{
	struct packing packing = relocations_packing(file);

	if (!packing.saved_bytes || linker == &linkers[LINKER_GOLD])
		return;
	if (packing.is_free)
		VEC_PUSH(flags, PACK_RELOCATIONS_FLAG);
	else
		job_add_advice(job,
			       PACK_RELOCATIONS_FLAG
			       " would save each process %s more, but makes it need glibc 2.36",
			       size_text(packing.saved_bytes).text);
}

static void advise(struct job *job, const struct linker *linker, string_vec *flags)
{
	const char *saved = job->options->saved;
	AUTO_FREE char *word = text_for_shell(saved ?: "FILE");
	AUTO_FREE char *flag = format_string("%s%s", linker->flag, word);

	VEC_LAST(flags) = flag;
	AUTO_FREE char *text = spell_flags(flags, job->options->relink);

	job_add_advice(job, "for the same order in your own build, %sadd %s",
		       saved ? "" : "keep it with --save FILE and ", text);
}

struct error *job_relink(struct job *job)
{
	AUTO(elf_file_close) struct elf_file *file = NULL;
	AUTO_VEC string_vec words = step_words("order"), flags = { 0 };

	TRY(elf_file_open(job->target.path, &file));
	if (!elf_file_section_of_type(file, SHT_SYMTAB))
		return error_new(
			"%s is stripped, and an order needs its symbols; build it without -s or strip, and strip the result",
			file->path);
	const struct linker *named = linker_named_in(job->options->relink);
	const struct linker *linker = named ?: linker_of(file);

	if (!linker->format) {
		log_notice("mold takes no order, so GNU ld will link");
		linker = &linkers[LINKER_BFD];
	}
	job->profile = workspace_path("order");
	WORDS_ADD(&words, "--format", linker->format, "-o", job->profile);
	TRY(step_run(job, &words, "writing the order"));

	AUTO_FREE char *choice = format_string(USE_LINKER "%s", linker->name);
	AUTO_FREE char *order = format_string("%s%s", linker->flag, job->profile);

	if (linker != named)
		VEC_PUSH(&flags, choice);
	consider_packing(job, file, linker, &flags);
	VEC_PUSH(&flags, order);

	AUTO_FREE char *text = spell_flags(&flags, job->options->relink);

	TRY(build(job, text));
	TRY(verify(job));
	advise(job, linker, &flags);
	return NULL;
}
