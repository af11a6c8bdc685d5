/* What the readers of fdata and YAML share. */
#pragma once

#include "utils/base/text_file.h"
#include "utils/profile/annotations.h"
#include "utils/profile/files/files.h"

struct file_reader {
	struct profile *profile;
	uint32_t module;
	struct text_file text;
};

struct file_place {
	uint32_t function; /* NO_INDEX if unknown */
	uint32_t offset;
};

/* Errors start with the number of the line. */
struct error *read_fdata(struct file_reader *reader);
struct error *read_bolt_yaml(struct file_reader *reader);

/* Finds or adds the function that BOLT calls `bolt_name`. */
uint32_t file_reader_function(struct file_reader *reader, const char *bolt_name);
uint64_t file_reader_address(const struct file_reader *reader, struct file_place place);
/* Notes that the function ran, whether or not anything is known to have called it. */
void file_reader_ran(struct file_reader *reader, uint32_t function, uint64_t calls);
void file_reader_branch(struct file_reader *reader, struct file_place from, struct file_place to,
			uint64_t count, uint64_t mispredictions);
/* A call for the call graph. `from.offset` is NO_INDEX if the instruction is unknown. */
void file_reader_call(struct file_reader *reader, struct file_place from, uint32_t callee,
		      uint64_t count);
void file_reader_annotation(struct file_reader *reader, enum profile_annotation_kind kind,
			    uint64_t address, uint64_t value);

/* Only digits of that base, or for base 0 also "0x" and hex digits; at most UINT64_MAX. */
bool parse_unsigned(const char *text, int base, uint64_t *value);
