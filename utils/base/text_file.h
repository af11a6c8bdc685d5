/* A text file that people may have edited: UTF-8, with any line ending and perhaps a BOM. */
#pragma once

#include "utils/base/vec.h"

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
