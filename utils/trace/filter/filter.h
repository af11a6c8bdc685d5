/*
 * The filter engine, for the recorder and every reader alike: a sink in front of another that
 * passes on the calls that the rules (rules.h) select, properly nested. doc/filters.md has their
 * meaning. It holds an entry back until the call is known to be selected, so its memory is bounded
 * by the depth of the stack.
 *
 * Frames that are open when tracing is switched on arrive as EVENT_INHERIT, and those that end
 * while it is off close with an EVENT_SUSPEND that has a payload, as a fiber's never does.
 *
 * One thread at a time may use a filter and its sinks.
 */
#pragma once

#include "utils/trace/event.h"
#include "utils/trace/filter/rules.h"

struct filter;

/* Both must outlive the filter. The catalog may grow meanwhile. */
struct filter *filter_new(const struct filter_rules *rules, const struct catalog *catalog);
/* Finish its sinks first. */
void filter_free(struct filter *filter);
DEFINE_AUTO(filter_free, struct filter *)

/* The sink for one task's events. It is `next` itself if the rules select everything. */
struct event_sink *filter_sink(struct filter *filter, struct event_sink *next);

bool filter_selects_everything(const struct filter *filter);

/* Warns of each pattern that has matched nothing, with the nearest names from the catalog. */
void filter_warn_unmatched(struct filter *filter);

/* What the rules make of a function of the catalog, conditions aside. */
const struct actions *filter_actions(struct filter *filter, uint32_t function);

/* For the recorder. */

/*
 * Event times are ticks, at this rate. Call it before making any sink, and again whenever the rate
 * is better known. From then on filter_advance() is needed too.
 */
void filter_set_tick_rate(struct filter *filter, double ticks_per_ns);
/*
 * Every task's events before `time` have been consumed. A switch in one task acts on all, so with
 * rules that have switches the sinks keep their events until then. Call it after each round of
 * draining, with the time at which the round began, and with UINT64_MAX once every sink has been
 * finished: only then are the next sinks sure to be.
 */
void filter_advance(struct filter *filter, uint64_t time);
/* A switch from outside: ACTION_TRACE_ON, ACTION_TRACE_OFF or ACTION_FINISH. */
void filter_switch(struct filter *filter, uint64_t time, enum action_flag action);
/* Whether tracing was on at a recent time, by the switches seen so far. */
bool filter_was_on(struct filter *filter, uint64_t time);
/* Whether tracing is off, as far as any switch so far says. */
bool filter_is_off(const struct filter *filter);
/* Whether a `finish` has taken effect, so that no later event will be passed on. */
bool filter_has_finished(const struct filter *filter);

/* For readers. */

/*
 * Marks a function that stands for time off the CPU, and perhaps hides it as -H does, whatever the
 * rules say of it. Call it before making any sink.
 */
void filter_note_wait(struct filter *filter, uint32_t function, bool is_hidden);
/*
 * A switch in one task acts on all. If this is true, feed each task to a scout before feeding any
 * to its sink.
 */
bool filter_needs_scouts(const struct filter *filter);
struct event_sink *filter_scout(struct filter *filter);

/* The arc of a placeholder frame. */
#define HIDDEN_ARC NO_INDEX

/*
 * From now on, a call hidden by -N, -H, -D, -L or --no-libcall directly below a selected one is
 * passed on as a frame of HIDDEN_ARC, whose time is not its caller's own.
 */
void filter_keep_placeholders(struct filter *filter);
/* No frame deeper than this, counted from 1, matters to the filter. 0 if any may. */
uint32_t filter_depth_needed(const struct filter *filter);
