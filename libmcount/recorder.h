/* The guest's side of the session (utils/protocol/session.h). */
#pragma once

#include "libmcount/access.h"

#define SESSION_ASSIGNMENT_SIZE (sizeof(SESSION_VARIABLE "=") + 5 * sizeof("4294967295"))

/* "NAME=VALUE", up to the end of the session's address. */
extern char session_assignment[SESSION_ASSIGNMENT_SIZE];

bool recorder_attach(char **environment);
/* False once the recorder has died or closed the session. Makes system calls. */
bool recorder_is_listening(void);
void recorder_ring_bell(struct bell *bell);
void recorder_count_loss(enum loss loss);
/* Waits for no answer, and needs no system call. */
void recorder_report_obstacle(enum obstacle obstacle, const char *name);

/* Sleeps while `word` is `value`, but not for ever. False if the recorder no longer listens. */
bool recorder_await_change(_Atomic uint32_t *word, uint32_t value);
/* For a change that comes with no wake-up. */
bool recorder_await_briefly(_Atomic uint32_t *word, uint32_t value, long ns);

/* A request to fill in, or NULL. It is this thread's until request_end(). */
struct request *request_begin(void);
/* Whether the recorder did it. The answer replaces the question. */
bool request_send(struct request *request, enum request_kind kind);
void request_end(struct request *request);

/* From the session, where the trampolines can reach them: see dormancy.h. */
extern HIDDEN uint32_t dormancy_is_foreseen;
extern HIDDEN const _Atomic uint32_t *dormancy_state;
