/* A damaged trace gives what is intact and says so, or fails: it never passes for whole. */
#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/unit/trace_model.h"
#include "utils/base/file.h"
#include "utils/base/log.h"
#include "utils/trace/payload.h"

TestSuite(trace_damage, .init = enter_scratch_directory, .fini = leave_scratch_directory);

static void replace_file(const char *path, const byte_vec *bytes, size_t size)
{
	int fd = open(path, O_WRONLY);

	cr_assert(file_write_all(fd, bytes->items, size) && !ftruncate(fd, (off_t)size));
	close(fd);
}

static char_vec messages;

static void keep_message(enum message_level level, enum error_kind kind, const char *text)
{
	(void)kind;
	cr_assert_eq(level, MESSAGE_WARNING);
	VEC_APPEND(&messages, text, strlen(text));
}

static bool log_mentions(const char *text)
{
	return messages.count && memmem(messages.items, messages.count, text, strlen(text));
}

/* Every entry given is one that was recorded, in order. Returns how many there are. */
static size_t check_nothing_is_invented(struct event_buffer *whole, struct event_buffer *read)
{
	size_t entries = 0;
	size_t at = 0;

	VEC_FOR_EACH (event, &read->events) {
		if (!event_opens(*event))
			continue;
		while (at < whole->events.count && (whole->events.items[at].time != event->time ||
						    whole->events.items[at].arc != event->arc ||
						    whole->events.items[at].kind != event->kind))
			at++;
		if (at++ >= whole->events.count)
			cr_assert_fail("an entry that was never recorded");
		entries++;
	}
	return entries;
}

/* Returns the entries that survive. */
static size_t check_damaged(struct model *model, const char *file)
{
	AUTO(trace_close) struct trace *trace = NULL;
	struct task_events read;
	size_t entries = 0;

	messages.count = 0;
	log_listener = keep_message;
	AUTO(error_free) struct error *error = trace_open("trace", 0, &trace);

	if (error) {
		cr_assert(strstr(error->message, file), "%s", error->message);
		return 0;
	}
	task_events_walk(&read, trace, &(struct walk_options){ .order = WALK_BY_TIME });
	cr_assert_eq(trace_state(trace), TRACE_CUT);
	cr_assert(log_mentions(file));
	for (size_t task = 0; task < model->shape.tasks; task++)
		entries += check_nothing_is_invented(&model->events.tasks[task], &read.tasks[task]);
	task_events_free(&read);
	return entries;
}

static void damage_file(const char *file, struct model_shape shape, size_t least_surviving)
{
	AUTO_VEC byte_vec bytes = { 0 };
	struct model model;

	model_generate(&model, 1, shape);
	model_write(&model, "trace");
	cr_assert_null(file_read(file, GIB, &bytes));
	for (size_t round = 0; round < 250; round++) {
		size_t at = round < 40 ? round : model_random(&model, bytes.count);
		uint8_t bit = (uint8_t)(1 << model_random(&model, 8));

		replace_file(file, &bytes, at);
		check_damaged(&model, file);
		bytes.items[at] ^= bit;
		replace_file(file, &bytes, bytes.count);
		cr_assert_geq(check_damaged(&model, file), least_surviving);
		bytes.items[at] ^= bit;
	}
	model_free(&model);
}

Test(trace_damage, any_cut_or_flipped_bit_in_meta)
{
	damage_file("trace/meta", (struct model_shape){ 2, 1000, 30, 52, 5, 50 }, 0);
}

Test(trace_damage, a_flipped_bit_in_events_costs_one_chunk)
{
	damage_file("trace/events", (struct model_shape){ 2, 1000, 30, 52, 0, 50 }, 900);
}

Test(trace_damage, even_deep_in_a_recursion)
{
	damage_file("trace/events", (struct model_shape){ 1, 4000, 30, 80, 0, 50 }, 1850);
}

static void pass_over(struct event_sink *sink, const struct event_batch *batch)
{
	(void)sink, (void)batch;
}

static struct event_sink *read_task(struct walk_visitor *visitor, uint32_t task)
{
	static struct event_sink sink = { pass_over, event_sink_ignore_end };

	(void)visitor, (void)task;
	return &sink;
}

Test(trace_damage, is_an_error_if_strict_and_unmentioned_if_quiet)
{
	AUTO_VEC byte_vec bytes = { 0 };
	struct model model;

	model_generate(&model, 1, (struct model_shape){ 2, 1000, 30, 52, 0, 50 });
	model_write(&model, "trace");
	model_free(&model);
	cr_assert_null(file_read("trace/events", GIB, &bytes));
	bytes.items[bytes.count / 2] ^= 1;
	replace_file("trace/events", &bytes, bytes.count);
	log_listener = keep_message;
	for (int is_strict = 0; is_strict < 2; is_strict++) {
		AUTO(trace_close) struct trace *trace = NULL;
		struct walk_visitor visitor = { .open_task = read_task };

		cr_assert_null(trace_open("trace", is_strict ? TRACE_STRICT : TRACE_QUIET, &trace));
		AUTO(error_free)
		struct error *error = trace_walk(trace, &(struct walk_options){ 0 }, &visitor);

		cr_assert_eq(error ? error->kind : ERROR_OTHER,
			     is_strict ? ERROR_DAMAGED : ERROR_OTHER);
		cr_assert_eq(trace_state(trace), TRACE_CUT);
		cr_assert_eq(messages.count, 0);
	}
}

static bool reads_as_recorded(struct model *model, struct walk_limits limits)
{
	AUTO(trace_close) struct trace *trace = NULL;
	AUTO(error_free) struct error *error = trace_open("trace", 0, &trace);
	struct task_events expected;
	struct task_events read;

	if (error)
		return false;
	model_expect(model, &limits, &expected);
	task_events_walk(&read, trace,
			 &(struct walk_options){ .order = WALK_BY_TIME, .limits = limits });
	bool is_same = task_events_are_equal(&expected, &read) && trace_state(trace) == TRACE_WHOLE;

	task_events_free(&expected);
	task_events_free(&read);
	return is_same;
}

/* Enough chunks for several pages of an index. */
static const struct model_shape indexed_shape = { 2, 1000, 30, 52, 5, 4 };

Test(trace_damage, a_cut_or_flipped_bit_in_the_index_costs_nothing)
{
	AUTO_VEC byte_vec bytes = { 0 };
	struct model model;

	model_generate(&model, 1, indexed_shape);
	model_write(&model, "trace");
	cr_assert_null(file_read("trace/index", GIB, &bytes));
	for (size_t round = 0; round < 250; round++) {
		size_t at =
			round < 150 ? bytes.count - 1 - round : model_random(&model, bytes.count);
		struct walk_limits limits = {
			.from_ns =
				round % 2 ? model.events.tasks[0].events.items[4 * round].time : 0
		};

		replace_file("trace/index", &bytes, at);
		cr_assert(reads_as_recorded(&model, limits), "cut at %zu", at);
		bytes.items[at] ^= 1;
		replace_file("trace/index", &bytes, bytes.count);
		cr_assert(reads_as_recorded(&model, limits), "flipped at %zu", at);
		bytes.items[at] ^= 1;
	}
	model_free(&model);
}

Test(trace_damage, an_index_makes_up_for_the_list_of_chunks_and_hides_no_other_damage)
{
	AUTO_VEC byte_vec bytes = { 0 };
	struct model model;
	size_t harmless = 0;

	model_generate(&model, 1, indexed_shape);
	model_write(&model, "trace");
	cr_assert_null(file_read("trace/meta", GIB, &bytes));
	for (size_t round = 0; round < 100; round++) {
		size_t at = (bytes.count - 1) * round / 99;

		replace_file("trace/meta", &bytes, at);
		check_damaged(&model, "trace/meta");
		bytes.items[at] ^= 1;
		replace_file("trace/meta", &bytes, bytes.count);
		if (reads_as_recorded(&model, (struct walk_limits){ 0 }))
			harmless++;
		else
			check_damaged(&model, "trace/meta");
		bytes.items[at] ^= 1;
	}
	cr_assert(harmless > 50 && harmless < 100, "%zu", harmless);
	model_free(&model);
}

Test(trace_damage, events_of_another_trace_are_not_taken)
{
	struct model model;

	model_generate(&model, 1, (struct model_shape){ 1, 100, 5, 50, 0, 1000 });
	model_write(&model, "trace");
	model_write(&model, "trace");
	cr_assert(!rename("trace.old/events", "trace/events"));
	cr_assert_eq(check_damaged(&model, "trace/events"), 0);
	model_free(&model);
}

Test(trace_damage, a_full_disk_leaves_a_readable_start)
{
	struct event_sink *sink;
	struct model model;

	model_generate(&model, 1, (struct model_shape){ 1, 100000, 50, 50, 0, 2000 });
	struct trace_writer *writer = model_open_writer(&model, "trace");

	signal(SIGXFSZ, SIG_IGN);
	cr_assert(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 100 * KIB, RLIM_INFINITY }));
	model_feed(&model, writer, &sink);
	cr_assert(strstr(trace_writer_error(writer)->message, "trace/events"));
	sink->finish(sink);
	AUTO(error_free) struct error *error = trace_writer_close(writer, NULL);

	cr_assert_not_null(error);
	cr_assert_gt(check_damaged(&model, "cut short"), 10000);
	model_free(&model);
}
