/*
 * Lets the recorder see the stack of a thread that is about to die by a fault. A handler stands in
 * for the default action, and the program is told that the action is the default.
 */
#pragma once

void crash_watch(void);
