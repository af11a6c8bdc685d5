/*
 * A result on its way to stdout, or to a file that is replaced only by output_commit(). The file
 * takes the place of no input, and is no more readable than they are.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "utils/base/error.h"

struct output {
	FILE *stream;
	char *path;
	/* NULL for stdout and for devices and pipes, which are written directly. */
	char *temporary_path;
	mode_t mode;
	/* Set it for a file that holds only names and counts, and is meant for a build. */
	bool is_public;
	bool is_unnamed; /* until it is committed */
};

/* NULL and "-" do. */
bool path_means_stdout(const char *path);
struct error *output_open(const char *path, struct output *output);
/* Fails as output_commit() would for the inputs so far. For a command with several outputs. */
struct error *output_check(const struct output *output);
struct error *output_commit(struct output *output);
/* Throws away what was not committed. */
void output_discard(struct output *output);
#define AUTO_OUTPUT __attribute__((cleanup(output_discard)))
