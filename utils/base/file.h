/* Whole files in and out. */
#pragma once

#include <stdio.h>

#include "utils/base/vec.h"

/* Appends a file, or a pipe, to `out`. A NUL follows the last byte, and is not counted. */
struct error *file_read(const char *path, uint64_t size_limit, byte_vec *out);
struct error *file_read_descriptor(int descriptor, uint64_t size_limit, byte_vec *out);
/* Writes all of it, whatever signals arrive. Sets errno on failure. */
MUST_USE bool file_write_all(int descriptor, const void *bytes, size_t size);
/* Removes a directory and all below it, without following links. */
struct error *file_remove_tree(const char *path);

/* A text file that people may have edited: UTF-8, with any line ending and perhaps a BOM. */
struct text_file {
	byte_vec bytes;
	char *next;
	size_t line_number; /* of the line last returned, from 1 */
};

struct error *text_file_open(const char *path, uint64_t size_limit, struct text_file *file);
/* The next line, without its ending and free to be changed, or NULL. */
char *text_file_line(struct text_file *file);
void text_file_close(struct text_file *file);
#define AUTO_TEXT_FILE __attribute__((cleanup(text_file_close)))

/* A result on its way to stdout, or to a file that is replaced only by output_commit(). */
struct output {
	FILE *stream;
	char *path;
	/* NULL for stdout and for devices and pipes, which are written directly. */
	char *temporary_path;
};

/* NULL and "-" do. */
bool path_means_stdout(const char *path);
struct error *output_open(const char *path, struct output *output);
struct error *output_commit(struct output *output);
/* Throws away what was not committed. */
void output_discard(struct output *output);
#define AUTO_OUTPUT __attribute__((cleanup(output_discard)))
