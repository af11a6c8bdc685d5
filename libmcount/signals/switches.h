/* --signal: catches the signals that switch tracing, and tells the recorder when each came. */
#pragma once

void switches_watch(void);
/* Gives each signal its earlier action, unless the program has taken it since. */
void switches_stop_watching(void);
