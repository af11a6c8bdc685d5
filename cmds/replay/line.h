/*
 * The stages of `replay`:
 *
 *     events -> tasks.c (depths, durations) -> lines -> [fold.c] -> print.c (with columns.c)
 */
#pragma once

#include "cmds/replay/options.h"
#include "utils/base/printer.h"
#include "utils/trace/payload.h"
#include "utils/trace/scheduler_records.h"

enum line_kind {
	LINE_ENTRY,
	LINE_RESUME,
	LINE_EXIT,
	LINE_ESTIMATED_EXIT,
	LINE_SUSPEND,
	LINE_NOTE,
};

struct line {
	enum line_kind kind;
	uint32_t task;
	uint32_t function; /* NO_INDEX for a note */
	uint32_t depth;
	uint64_t time;
	uint32_t wait_number; /* uftrace's, of the wait that it ends; else 0 */
	uint64_t duration; /* of the call or the wait that it ends */
	uint64_t repeats; /* for an entry, how many more calls it stands for */
	struct payload payload;
	bool hides_values; /* --no-args has taken its payload */
	bool follows_own_start; /* the task's last line began that call or wait */
};

/* tasks.c */
struct line_printer;
struct error *replay_tasks(const struct replay_options *options, struct selection *selection,
			   struct line_printer *printer);

/* fold.c: takes one task's lines, and prints like calls in a row as one. */
struct folder;
struct folder *folder_new(struct line_printer *printer);
void folder_take(struct folder *folder, const struct line *line);
/* Prints what is held. */
void folder_flush(struct folder *folder);
void folder_free(struct folder *folder);

/* print.c */
struct line_printer *line_printer_new(const struct replay_options *options,
				      struct selection *selection, uint64_t columns, FILE *stream,
				      bool has_color);
void line_printer_free(struct line_printer *printer);
DEFINE_AUTO(line_printer_free, struct line_printer *)
/* Holds an entry back, in case its exit comes next. */
void line_printer_take(struct line_printer *printer, const struct line *line);
/* Writes out what has been taken; a held entry only `with_held`. Returns the stream. */
FILE *line_printer_flush(struct line_printer *printer, bool with_held);
bool line_printer_has_failed(const struct line_printer *printer);

/* columns.c: the fields in front of the bar. */
struct columns {
	uint64_t chosen;
	const struct catalog *catalog;
	uint64_t first_ns;
	bool has_times;
	bool has_color;
	char tid_text[16];
	size_t tid_length;
	int32_t tid;
	struct map last_time_of_tid; /* that of its last line, for the deltas */
	scheduler_record_vec renames; /* by thread, then by time */
};

/* Room for them all. */
#define COLUMNS_ROOM 512

struct error *columns_choose(const char *fields, const struct selection_options *selection,
			     uint64_t *chosen);
/* `may_walk` lets it find what the threads were called at each time. */
void columns_init(struct columns *columns, uint64_t chosen, const struct selection *selection,
		  bool may_walk, bool has_color);
void columns_free(struct columns *columns);
/* For the lines from now on. */
void columns_set_thread(struct columns *columns, int32_t tid);
char *columns_put_header(const struct columns *columns, char *at);
char *columns_put_blank(const struct columns *columns, char *at);
/* A `label` takes the place of the duration. */
char *columns_put(struct columns *columns, char *at, const struct line *line, const char *label);
