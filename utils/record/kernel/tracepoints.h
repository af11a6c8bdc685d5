/* The kernel's tracepoints that -k listens to, as tracefs describes them. */
#pragma once

#include "utils/record/kernel/perf_log.h"

/* Fails, with the remedy, unless this user may trace system calls. */
struct error *tracepoints_check(void);
/* Adds system calls to the log, and wake-ups too if they may be had; a notice says if not. */
struct error *tracepoints_listen(struct perf_log *log, pid_t pid,
				 const struct perf_log_options *options);
