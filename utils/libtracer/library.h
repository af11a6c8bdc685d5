/*
 * The one way to a trace and its calls, for tracer's commands and for programs alike. The functions
 * of tracer.h that can fail are these, behind structs that never change (abi.c). A command calls
 * them directly: it has options of its own, shows warnings as they arise, and adds advice to an
 * error by its kind. The rest of tracer.h serves both as it is.
 */
#pragma once

#include "utils/libtracer/tracer.h"
#include "utils/trace/selection.h"

/*
 * Takes the symbol directory and the demangling from `options`, which may be NULL. `flags` are enum
 * trace_flag, and others are ignored. With TRACE_FOLLOW, use only library_trace() and selections.
 */
struct error *library_open(const char *path, const struct selection_options *options,
			   unsigned flags, struct tracer_trace **out);
/* For a look at an input that is opened in earnest elsewhere. Nothing is logged; NULL on failure.
 */
struct tracer_trace *library_peek(const char *path);
DEFINE_AUTO(tracer_close, struct tracer_trace *)

struct trace *library_trace(struct tracer_trace *trace);
enum demangle_mode library_demangling(struct tracer_trace *trace);
/* Where what is logged during a call of tracer.h waits for tracer_take_warning(). */
struct log_keeper *library_keeper(struct tracer_trace *trace);

struct tracer_calls {
	struct tracer_trace *trace; /* stays open for as long as this does */
	struct selection *selection; /* for a view that needs the events, and not just calls */
	struct batcher *batcher; /* of tracer_next() */
	struct selection_options *own_options; /* if the caller has left them to this */
};

/* Frees their patterns too. */
void library_options_free(struct selection_options *options);
DEFINE_AUTO(library_options_free, struct selection_options *)

/*
 * `options` must outlive the calls, and `flags` are enum selection_flag. Fails with
 * ERROR_WRONG_MODE unless the trace holds every call.
 */
struct error *library_select(struct tracer_trace *trace, const struct selection_options *options,
			     unsigned flags, struct tracer_calls **out);
DEFINE_AUTO(tracer_calls_free, struct tracer_calls *)
