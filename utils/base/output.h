/* A result on its way to stdout, or to a file that is replaced only by output_commit(). */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "utils/base/error.h"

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
