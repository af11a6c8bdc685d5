/* How a process gets at the recorder's memory and files, whatever it has given up. */
#pragma once

#include "libmcount/guest.h"

/* NULL in a process that has no recorder. */
extern struct session *session;

/* Takes the session's address off the front of the text. */
void access_prepare(const char **text);
/* NULL if the session is over or out of reach. It takes the places of any earlier one and its
 * rings. */
struct session *access_session(void);
/* Whether a program that this process starts will reach it too. */
bool access_outlasts_exec(void);
/* NULL if it cannot be mapped. Safe in a hook. */
struct ring *access_ring(size_t number);
/* Frees the memory of a closed session's rings, which sends away the threads that wait on them. */
void access_clear_rings(void);
/* Gives the recorder a file that it cannot open itself. */
void access_hand_in(int descriptor);
/* Opens a "/proc/PID/fd/NUMBER" that the recorder gave. Gives a descriptor or a negated errno. */
long access_file(const char *path, int flags);
