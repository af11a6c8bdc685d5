/*
 * What the parts of `tracer optimize` share. Recording, exporting and ordering are the commands
 * that the manual gives as single steps, each in a process of its own: -v shows them, and the
 * process that measures stays small.
 */
#pragma once

#include "arch/arch.h"
#include "utils/optimise/trial/tally.h"
#include "utils/optimise/trial/trial.h"

struct optimize_options {
	const char *output;
	string_vec training, checks;
	const char *preparation;
	const char *module;
	const char *relink;
	const char *bolt;
	string_vec bolt_options;
	const char *saved;
	uint64_t rounds;
};

struct job {
	const struct optimize_options *options;
	struct work_list list;
	struct trial trial;
	char *output; /* absolute */
	struct target target;
	string_vec recordings; /* of the training */
	const char *profile; /* or order: what the new binary was made from */
	const char *new_binary;
	text_vec advice; /* for the end, where it is seen */
};

/* Whether --mode=blocks exists for this machine. */
#define CAN_COUNT_BLOCKS (arch_of_host()->blocks != NULL)

#define WORDS_ADD(words, ...) \
	VEC_APPEND(words, ((const char *[]){ __VA_ARGS__ }), \
		   COUNT_OF(((const char *[]){ __VA_ARGS__ })))

/* steps.c */
/* The first words of a step. */
string_vec step_words(const char *command);
/* Ends the words, and gives the process for them. */
struct process step_process(string_vec *words, const char *progress);
/* Passes on the warnings of the step that has just run. */
void step_relay_warnings(void);
/* The error of the step that has just failed. */
struct error *step_error(void);
/* Runs a step on the recordings of the target. */
struct error *step_run(const struct job *job, string_vec *words, const char *progress);
PRINTF_LIKE(2) void job_add_advice(struct job *job, const char *format, ...);

/* recordings.c */
/* Records the training, and sets the target to the module that did the most of it. */
struct error *job_train(struct job *job, bool with_blocks);
/* Records the timed commands on one side. */
struct error *job_tally(struct job *job, enum side side, struct tally *tally);

/* bolt.c and relink.c each fail at once for what they can foresee, and later make the new binary.
 */
struct bolt {
	char *path;
	unsigned long version; /* the major one */
};

struct error *bolt_find(const char *named, struct bolt *bolt);
struct error *job_bolt(struct job *job, const struct bolt *bolt);
struct error *relink_check_command(const char *command);
struct error *job_relink(struct job *job);

/* verdict.c. `tallies` has one for each side, or is NULL. */
void job_print_verdict(const struct job *job, const struct timing *timing,
		       const struct tally *tallies);
