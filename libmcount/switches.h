/* --signal: catches the signals that switch tracing, and tells the recorder when each came. */
#pragma once

void switches_watch(void);
