/*
 * The trace reader, behind its checksums. The input is a series of steps that write a trace: real
 * events, samples, raw records, and chunks that are altered before they get their checksum.
 */
#include <fcntl.h>
#include <inttypes.h>

#include "tests/fuzz/trace_support.h"
#include "utils/base/text.h"
#include "utils/trace/format/encoder.h"

static void add_events(struct encoder *encoder, struct cursor piece)
{
	while (cursor_left(&piece)) {
		uint64_t word = cursor_fixed(&piece, 1);
		struct event event = { .arc = word >> 3 & 1,
				       .kind = word % (EVENT_NOTE + 1),
				       .payload = word >> 7 };
		struct cursor bytes = event.payload ? take_piece(&piece) : cursor_of(NULL, 0);
		struct payload payload = { bytes.at, cursor_left(&bytes) };
		size_t repeats = word & 0x40 ? 300 : 1;

		event.time = encoder->ticks + cursor_uleb(&piece);
		while (repeats-- && (encoder->stack.count || !event_closes(event)))
			encoder_add(encoder, &(struct event_batch){ &event, 1, &payload }, 0, 4096);
	}
}

static void add_samples(struct trace_files *files, uint32_t task, struct cursor piece)
{
	size_t record = record_begin(&files->records, RECORD_SAMPLES);

	bytes_put_uleb(&files->records, task);
	bytes_put_uleb(&files->records, cursor_left(&piece));
	VEC_APPEND(&files->records, piece.at, cursor_left(&piece));
	record_end(&files->records, record);
}

static void add_number(struct trace_files *files, const char *key, uint64_t number)
{
	AUTO_FREE char *text = format_string("%" PRIu64, number);
	size_t record = record_begin(&files->records, RECORD_INFO);

	bytes_put_string(&files->records, key);
	bytes_put_string(&files->records, text);
	record_end(&files->records, record);
}

/* With no clock, readers would not look at the samples. */
static void add_timing(struct trace_files *files, struct cursor piece)
{
	static const char *const keys[] = { INFO_SAMPLE_PERIOD, INFO_THROTTLED, INFO_HOOK_COST,
					    INFO_OWN_TIMES_FROM };

	if (!cursor_left(&piece))
		return;
	size_t record = record_begin(&files->records, RECORD_CLOCK_POINT);

	bytes_put_uleb(&files->records, 1);
	bytes_put_uleb(&files->records, 1);
	record_end(&files->records, record);
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		add_number(files, keys[i], cursor_uleb(&piece));
}

/* The piece is pairs of a position and a byte to put there, in the body or the entry. */
static void seal(struct trace_files *files, struct encoder *encoder, uint32_t task,
		 struct cursor piece)
{
	struct chunk_entry entry = { 0 };
	AUTO_VEC byte_vec body = { 0 };

	encoder_seal(encoder, &files->codec, &body, &entry);
	entry.task = task;
	while (cursor_left(&piece)) {
		size_t at = (size_t)(cursor_uleb(&piece) % (body.count + sizeof(entry)));

		*(at < body.count ? body.items + at : (uint8_t *)&entry + (at - body.count)) =
			(uint8_t)cursor_fixed(&piece, 1);
	}
	/* The writer keeps a list for each task, so one unknown task must do. */
	entry.task %= TASKS + 1;
	files_add_chunk(files, entry, body.items, body.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct cursor in = cursor_of(bytes, size);
	uint32_t choices = (uint32_t)cursor_fixed(&in, 3);
	struct encoder encoders[TASKS] = { 0 };
	char *directory = new_directory();
	struct trace_files files;
	uint64_t written;

	files_open(&files, directory, open(directory, O_RDONLY | O_DIRECTORY));
	write_catalog(&files);
	add_timing(&files, take_piece(&in));
	while (cursor_left(&in)) {
		uint32_t step = (uint32_t)cursor_fixed(&in, 1);
		uint32_t task = (step >> 2) % TASKS;
		struct cursor piece = take_piece(&in);

		if (step % 16 == 8)
			add_samples(&files, task, piece);
		else if (step % 4 == 0)
			VEC_APPEND(&files.records, piece.at, cursor_left(&piece));
		else if (step % 4 == 1)
			seal(&files, &encoders[task], task, piece);
		else
			add_events(&encoders[task], piece);
	}
	for (uint32_t task = 0; task < TASKS; task++) {
		seal(&files, &encoders[task], task, in);
		encoder_free(&encoders[task]);
	}
	error_free(files_close(&files, &written));
	read_and_remove(directory, choices);
	return 0;
}
