/* A trace in the terms of uftrace's file header, which a plain `dump` begins with. */
#pragma once

#include "utils/trace/trace.h"

#define HEADER_MAGIC_SIZE 8

/* The numbers of both enums are uftrace's. */
enum header_feature {
	FEATURE_PLTHOOK = 1 << 0,
	FEATURE_TASK_SESSION = 1 << 1,
	FEATURE_KERNEL = 1 << 2,
	FEATURE_ARGUMENT = 1 << 3,
	FEATURE_RETVAL = 1 << 4,
	FEATURE_RELATIVE_SYMBOLS = 1 << 5,
	FEATURE_MAX_STACK = 1 << 6,
	FEATURE_PERF_EVENT = 1 << 8,
	FEATURE_AUTO_ARGS = 1 << 9,
	FEATURE_DEBUG_INFO = 1 << 10,
};

enum header_info {
	HEADER_HAS_EXE_NAME = 1 << 0,
	HEADER_HAS_BUILD_ID = 1 << 1,
	HEADER_HAS_EXIT_STATUS = 1 << 2,
	HEADER_HAS_COMMAND_LINE = 1 << 3,
	HEADER_HAS_CPU = 1 << 4,
	HEADER_HAS_MEMORY = 1 << 5,
	HEADER_HAS_OS = 1 << 6,
	HEADER_HAS_TASKS = 1 << 7,
	HEADER_HAS_USAGE = 1 << 8,
	HEADER_HAS_LOAD = 1 << 9,
	HEADER_HAS_ARGUMENT_SPECS = 1 << 10,
	HEADER_HAS_DATE = 1 << 11,
	HEADER_HAS_PATTERN = 1 << 12,
	HEADER_HAS_VERSION = 1 << 13,
};

struct trace_header {
	const char *magic; /* HEADER_MAGIC_SIZE bytes */
	uint32_t version;
	uint32_t size;
	uint8_t word_size; /* of the traced program */
	uint64_t features;
	uint64_t info;
	uint16_t max_stack; /* 0 in ours */
};

/* uftrace's is as stored. For one of ours the bits say what the trace holds. */
struct trace_header trace_header(const struct trace *trace);
/* "tracer" or "uftrace": what recorded it. */
const char *trace_recorder_name(const struct trace *trace);
/* That name with its version, as --version prints it, safe for a terminal. To free. */
char *trace_recorder_version(const struct trace *trace);
