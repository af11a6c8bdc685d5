/* Foresees what will become of libmcount in a program that this process is about to start. */
#pragma once

#include "libmcount/guest.h"

/* As an exec function names it. */
struct program {
	int directory;
	const char *path; /* empty if `directory` is the file itself */
	bool is_searched; /* on PATH */
};

struct forecast {
	enum obstacle obstacle;
	bool rejects_library; /* then its loader would complain of the preload, or die of it */
	bool is_found;
	bool is_static; /* then the recorder has to put libmcount into it */
	char name[SESSION_NAME_SIZE]; /* for a script, its interpreter's */
};

/* Takes only stack, since the caller may be a vfork child. */
void program_foresee(struct program program, struct forecast *forecast);
/* As it stands in LD_PRELOAD. */
const char *program_own_library(void);
