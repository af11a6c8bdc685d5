/*
 * Whether a thread blocks SIGSEGV or SIGBUS, in which case a fault would kill the process. Asking
 * the kernel costs more than a traced call, so the reply is kept until the mask may have changed:
 * by a call of libc, or because a handler starts.
 */
#pragma once

#include "libmcount/guest.h"

/* Until the first of these, and after the second, the kernel is asked each time. */
void signal_masks_follow(void);
void signal_masks_stop_following(void);
/* Then signal_masks_note_handler() has to run before each of the program's handlers. */
bool signal_masks_are_followed(void);

/* The rest is about the calling thread, and safe in a hook. */
bool signal_masks_let_faults_in(void);
void signal_masks_note_change(void);
/* For a change that will come unannounced. */
void signal_masks_distrust(void);
void signal_masks_note_handler(const void *context);
