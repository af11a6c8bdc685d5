/*
 * A uftrace.data directory, in uftrace's format version 4 (doc/uftrace-data.md). Its records hold
 * bare addresses, so opening reads them all once to fill the catalog, and a walk reads them again.
 *
 *   info.c     the header and run info          symbols.c    addresses to functions
 *   tasks.c    processes, threads, mappings  arguments.c  the layout of payloads
 *   perf.c     scheduler events              cursor.c     records to nested events
 */
#pragma once

#include "utils/base/bytes.h"
#include "utils/elf/symbol_list.h"
#include "utils/trace/filter/pattern.h"
#include "utils/trace/payload.h"
#include "utils/trace/source.h"

/* What the .dbg file says of a function. */
struct uf_debug {
	uint64_t address;
	const char *source_file;
	uint32_t source_line;
	const char *specs[2]; /* of the arguments, then of the result; or NULL */
};

/* A program or library. Its symbols are read when first needed; strings point into the files. */
struct uf_module {
	const char *path;
	const char *build_id;
	bool is_executable;
	bool is_loaded;
	bool lacks_symbols;
	uint32_t index; /* in the catalog, or NO_INDEX */
	uint64_t elf_start; /* the ELF address of its first byte */
	struct symbol_list list;
	struct text_file debug_file;
	struct string_map exported; /* filled when first needed */
	VEC(struct uf_debug) debug; /* by address */
};

struct uf_mapping {
	uint64_t start;
	uint64_t end; /* 0 for a library opened later, whose symbols say where it ends */
	uint64_t since_ns;
	struct uf_module *module;
};

/* A process image, which forked children share. */
struct uf_session {
	uint64_t id;
	const char *name; /* of its tasks, until they choose another */
	uint32_t executable; /* its module in the catalog, or NO_INDEX */
	VEC(struct uf_mapping) mappings; /* libraries opened later come last */
	size_t first_opened; /* the first of those */
	struct map arcs; /* address and libraries opened by then -> arc + 1 */
};

/* A frame, with the depth that uftrace gave it. */
struct uf_frame {
	uint64_t address;
	int64_t depth;
	uint32_t arc;
	bool is_hidden;
};

typedef VEC(struct uf_frame) uf_frame_vec;

/* The part of a thread's file that belongs to one image. It has the same index in the catalog. */
struct uf_task {
	int32_t tid;
	struct uf_session *session;
	uint64_t offset;
	uint64_t since_ns; /* of the thread's last record in the image before, or 0 */
	uint64_t until_ns;
	uf_frame_vec inherited;
};

/* The stack of a thread as it called fork(). */
struct uf_fork {
	int32_t pid;
	uint64_t time;
	uf_frame_vec stack;
};

struct uf_perf_event {
	uint64_t time;
	enum note_kind kind;
	uint32_t cpu;
	const char *name; /* for NOTE_TASK_NAME */
	bool is_exec; /* names the task, but is not shown */
};

typedef VEC(struct uf_perf_event) uf_perf_vec;

struct uf_arguments;

struct uf_data {
	struct trace_source source;
	struct trace *trace;
	bool has_relative_symbols;
	struct string_map info; /* "key" or "group:key" -> index into info_values */
	string_vec info_values;
	VEC(struct uf_module *) modules;
	VEC(struct uf_session *) sessions;
	VEC(struct uf_task) tasks;
	VEC(struct uf_fork) forks;
	VEC(struct uf_debug) functions; /* one for each function of the catalog */
	struct map perf_index; /* tid -> index into perf, + 1 */
	VEC(uf_perf_vec) perf; /* each by time */
	struct uf_arguments *arguments;
};

/* Opens one of the directory's text files. */
struct error *uf_open_text(const struct uf_data *data, const char *name, struct text_file *file);

struct error *uf_load_info(struct uf_data *data);
/* NULL if the info file has no such line. */
const char *uf_info(const struct uf_data *data, const char *key);

struct error *uf_load_tasks(struct uf_data *data);

void uf_load_perf(struct uf_data *data);
void uf_list_scheduler_records(struct trace_source *source, scheduler_record_vec *out);
/* NULL if the thread has no events. */
const uf_perf_vec *uf_perf_of(const struct uf_data *data, int32_t tid);

struct uf_module *uf_module_named(struct uf_data *data, const char *path, const char *build_id);
/* EM_ARM, EM_AARCH64, or EM_NONE for any other. */
uint16_t uf_machine(const struct uf_data *data);
/* Its index in the catalog. */
uint32_t uf_module_index(struct uf_data *data, const struct uf_mapping *mapping);
void uf_module_free(struct uf_module *module);
/* The name of the symbol that covers `address`, or NULL. */
const char *uf_symbol_name(struct uf_data *data, const struct uf_session *session, uint64_t address,
			   uint64_t time);
uint32_t uf_arc_at(struct uf_data *data, struct uf_session *session, uint64_t address,
		   uint64_t time);

struct uf_arguments *uf_arguments_new(const struct uf_data *data);
void uf_arguments_free(struct uf_arguments *arguments);
/* Takes a definition such as "enum colour {RED,GREEN=2}". */
void uf_define_enum(struct uf_arguments *arguments, const char *definition);

/* Where and when a payload was recorded. */
struct uf_place {
	const struct uf_session *session;
	uint64_t time;
	uint32_t function;
	bool is_result;
};

/* Reads a payload, and appends its values unless `out` is NULL. False if its layout is unknown. */
bool uf_take_values(struct uf_data *data, const struct uf_place *place, struct cursor *in,
		    byte_vec *out);

struct event_cursor *uf_open_cursor(struct trace_source *source, uint32_t task,
				    const struct walk_limits *limits);
/* Reads the task for the first time, which adds its functions to the catalog. */
void uf_prescan_task(struct uf_data *data, uint32_t task, struct task_summary *summary);
