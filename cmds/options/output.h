/* What the commands that print text for people share about their output. */
#pragma once

#include "cmds/cli/options.h"
#include "utils/base/output.h"
#include "utils/trace/catalog.h"

/* -o, for a const char *. */
#define OUTPUT_ROW(offset) \
	{ \
		"output", 'o', "FILE", option_string, offset, "write to FILE instead of stdout" \
	}

/* Opens -o's file, or else stdout, perhaps through the pager. */
struct error *open_result(const char *path, bool may_page, struct output *output, bool *has_color);

/* uftrace's --format html. */
struct error *refuse_html_format(const char *format);
/* --format, for a command whose only one is text. */
option_parser parse_text_format;
#define TEXT_FORMAT_ROW \
	{ \
		"format", 0, "normal", parse_text_format, 0, NULL \
	}
/* For --srcline. */
void warn_without_sources(const struct catalog *catalog);
