#include "cmds/view/remarks.h"

#include <inttypes.h>
#include <pthread.h>

#include "utils/base/log.h"
#include "utils/base/text.h"

/* Exactly, in the largest unit that allows it. */
static void write_duration(FILE *out, uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	size_t unit = 0;
	for (; unit + 1 < COUNT_OF(units) && ns % 1000 == 0; unit++)
		ns /= 1000;
	fprintf(out, "%" PRIu64 "%s", ns, units[unit]);
}

static void write_bound(FILE *out, struct time_bound bound)
{
	if (bound.is_set && bound.is_elapsed)
		write_duration(out, bound.ns);
	else if (bound.is_set)
		fprintf(out, "%" PRIu64 ".%09" PRIu64, (uint64_t)(bound.ns / NS_PER_S),
			(uint64_t)(bound.ns % NS_PER_S));
}

static void write_filters(FILE *out, const struct selection_options *options)
{
	const struct filter_options *filter = &options->filter;
	VEC_FOR_EACH (argument, &filter->arguments) {
		AUTO_FREE char *word = text_for_shell(argument->text);
		fprintf(out, " -%c %s", argument->option, word);
	}
	if (filter->depth)
		fprintf(out, " -D %" PRIu32, filter->depth);
	if (filter->min_size)
		fprintf(out, " -Z %" PRIu32, filter->min_size);
	if (filter->min_time_ns) {
		fputs(" -t ", out);
		write_duration(out, filter->min_time_ns);
	}
	if (options->from.is_set || options->to.is_set) {
		fputs(" -r ", out);
		write_bound(out, options->from);
		fputc('~', out);
		write_bound(out, options->to);
	}
	VEC_FOR_EACH (tid, &options->tids)
		fprintf(out, " --tid %" PRId32, *tid);
	fputs(filter->starts_off ? " --trace=off" : "", out);
	fputs(filter->no_libcall ? " --no-libcall" : "", out);
}

char *filters_text(const struct selection_options *options)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return copy_string("");
	write_filters(out, options);
	fclose(out);
	return text_for_terminal(text_trim(text));
}

static struct {
	__typeof__(log_listener) next;
	pthread_mutex_t lock;
	struct string_map texts; /* a trace that is opened twice warns twice */
} kept = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void keep(enum message_level level, enum error_kind kind, const char *text)
{
	kept.next(level, kind, text);
	if (level != MESSAGE_WARNING)
		return;
	pthread_mutex_lock(&kept.lock);
	string_map_at(&kept.texts, text);
	pthread_mutex_unlock(&kept.lock);
}

void warnings_keep(void)
{
	kept.next = log_listener;
	log_listener = keep;
}

void warnings_add_to_page(struct html_data *data)
{
	log_listener = kept.next;
	VEC_FOR_EACH (entry, &kept.texts.entries)
		html_data_add_warning(data, entry->key);
	string_map_free(&kept.texts);
}
