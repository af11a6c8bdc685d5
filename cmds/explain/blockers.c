#include "cmds/explain/blockers.h"

#include "utils/base/units.h"
#include "utils/explain/chain.h"
#include "utils/explain/text.h"

#define LOCKS_SHOWN 3
#define PATHS_SHOWN 3
/* A lock is told of if it has one part in this many of the call, and a path likewise of a hold. */
#define LEAST_LOCK_PART 20
#define LEAST_PATH_PART 8
#define STEP 2

struct teller {
	FILE *out;
	struct selection *selection;
	const struct waits *waits;
};

static const char *outcome_of(const struct wait *wait)
{
	switch (wait->error) {
	case 0:
		return "";
	case ETIMEDOUT:
		return ", and timed out";
	case EINTR:
		return ", until a signal came";
	case EOWNERDEAD:
		return ", until its holder died";
	case WAIT_NEVER_ENDED:
		return ", and never went on";
	case WAIT_WAS_LEFT:
		return ", until it was cancelled or jumped out";
	default:
		return ", and failed";
	}
}

static void print_site(const struct teller *self, int indent, const char *lead,
		       struct lock_site site)
{
	AUTO_TEXTS text_vec frames = { 0 };
	frames_of_path(&frames, self->selection->names, &self->waits->paths, site.path, NULL);
	frames_add_caller(&frames, self->waits, site);
	frames_print(self->out, indent, lead, &frames);
}

static void print_delay(const struct teller *self, int indent, const char *subject,
			const struct delay *delay)
{
	const struct wait *wait = delay->longest;
	AUTO_FREE char *lock = lock_text(self->waits, wait->lock);
	fprintf(self->out, "%*s%s waited %s %s %s", indent, "", subject,
		time_text(delay->total_ns).text,
		wait->kind == LOCK_READ	 ? "to read under" :
		wait->kind == LOCK_WRITE ? "to write under" :
					   "for",
		lock);
	if (delay->count > 1)
		fprintf(self->out, " in %s waits. The longest took %s",
			count_text(delay->count).text, time_text(delay->to - delay->from).text);
	fprintf(self->out, "%s,\n", outcome_of(wait));
	print_site(self, indent + 2 * STEP, "in", wait->site);
}

static const char *ending_verb(const struct teller *self, const struct hold *hold)
{
	enum lock_kind kind = self->waits->locks.items[hold->lock].kind;
	return kind == LOCK_CONDITION ? "signalled" :
	       kind == LOCK_SEMAPHORE ? "posted" :
	       kind >= LOCK_FUTEX     ? "woke" :
					"released";
}

static void print_blocker(const struct teller *self, int indent, const struct chain_link *link,
			  const struct activity *activity)
{
	const struct hold *hold = &link->blocker;
	enum lock_kind kind = self->waits->locks.items[hold->lock].kind;
	const char *name = self->waits->locks.items[hold->lock].thread_name;
	AUTO_FREE char *thread =
		name && hold->task == NO_INDEX ?
			format_string("thread %d (%s, not traced)", hold->tid, name) :
			thread_text(self->selection->catalog, hold->task, hold->tid);
	AUTO_FREE char *lock = hold->lock == link->delay.longest->lock ?
				       copy_string("it") :
				       lock_text(self->waits, hold->lock);
	struct number_text time = time_text(link->blocker_ns);
	fprintf(self->out, "%*sT%s ", indent, "", thread + 1);
	if (kind == LOCK_THREAD)
		fputs(link->delay.longest->error ? "went on" : "ended", self->out);
	else if (kind > LOCK_WRITE)
		fprintf(self->out, "%s it after %s", ending_verb(self, hold), time.text);
	else
		fprintf(self->out, "held %s for %s of that", lock, time.text);
	if (link->blocker_holds > 1)
		fprintf(self->out, " in %s turns", count_text(link->blocker_holds).text);
	if (!hold->release && (kind != LOCK_UNKNOWN || hold->task == NO_INDEX)) {
		fputs(".\n", self->out);
		return;
	}
	fputs(kind > LOCK_WRITE ? ",\n" : ", and released it\n", self->out);
	AUTO_TEXTS text_vec frames = { 0 };
	/* A release that is told late has a stack of its own. */
	if (!hold->release || hold->to == hold->release->time)
		frames_of_stack(&frames, self->selection->names, &activity->stack);
	else
		frames_of_path(&frames, self->selection->names, &self->waits->paths,
			       hold->release->site.path, NULL);
	if (hold->release)
		frames_add_caller(&frames, self->waits, hold->release->site);
	frames_print(self->out, indent + 2 * STEP, "in", &frames);
}

static void print_meanwhile(const struct teller *self, int indent, const struct activity *activity)
{
	static const char *const uses[USE_COUNT] = { "running", "waiting", "pre-empted",
						     "on tracing" };
	AUTO_VEC finding_vec findings = { 0 };
	activity_compare(activity, NULL, time_split_total(&activity->total) / LEAST_PATH_PART,
			 &findings);
	if (findings.count)
		fprintf(self->out, "%*sMeanwhile it spent\n", indent, "");
	for (size_t i = 0; i < MIN(findings.count, PATHS_SHOWN); i++) {
		const struct finding *finding = &findings.items[i];
		enum time_use use = time_split_main_use(&finding->extra);
		int64_t total = time_split_total(&finding->extra);
		AUTO_TEXTS text_vec frames = { 0 };
		AUTO_FREE char *lead = format_string(
			"%s %s%s in", time_text((uint64_t)total).text,
			finding->extra.ns[use] < total - total / 10 ? "mostly " : "", uses[use]);
		frames_of_path(&frames, self->selection->names, activity->paths, finding->path,
			       activity);
		frames_print(self->out, indent + 2 * STEP, lead, &frames);
	}
}

/* Says who ended the wait if that was another, and whether the waiter was then slow to run. */
static void print_end(const struct teller *self, int indent, const struct chain_link *link)
{
	const struct hold *last = &link->last;
	const struct wait *wait = link->delay.longest;
	if (!wait_has_succeeded(wait))
		return;
	if (last->release && (last->tid != link->blocker.tid || last->lock != link->blocker.lock)) {
		AUTO_FREE char *thread =
			thread_text(self->selection->catalog, last->task, last->tid);
		AUTO_FREE char *lock = lock_text(self->waits, last->lock);
		fprintf(self->out, "%*sThe wait ended when %s %s %s\n", indent, "", thread,
			ending_verb(self, last), lock);
		print_site(self, indent + 2 * STEP, "in", last->release->site);
	}
	if (wait->end - last->to > (wait->end - wait->start) / LEAST_PATH_PART)
		fprintf(self->out, "%*sOnce woken, the waiter took %s to run again.\n", indent, "",
			time_text(wait->end - last->to).text);
}

static struct error *print_link(const struct teller *self, int indent,
				const struct chain_link *link)
{
	const struct hold *hold = &link->blocker;
	struct paths paths;
	AUTO_ACTIVITY struct activity activity = { 0 };
	paths_start(&paths);
	struct error *error = hold->task == NO_INDEX ?
				      NULL :
				      activity_load(self->selection->trace,
						    (struct stretch){ hold->task, hold->from,
								      hold->to, NO_INDEX },
						    &paths, &activity);
	print_blocker(self, indent, link, &activity);
	if (link->is_deadlock)
		fprintf(self->out, "%*sThat closes a circle of waits: a deadlock.\n", indent, "");
	else if (hold->task != NO_INDEX)
		print_meanwhile(self, indent, &activity);
	print_end(self, indent, link);
	paths_free(&paths);
	return error;
}

static struct error *print_chain(const struct teller *self, struct delay first)
{
	AUTO_VEC chain links = { 0 };
	chain_follow(self->waits, first, &links);
	fputc('\n', self->out);
	int indent = 0;
	VEC_FOR_EACH (link, &links) {
		const struct catalog *catalog = self->selection->catalog;
		AUTO_FREE char *subject =
			indent ?
				format_string("In turn, thread %d",
					      catalog->tasks.items[link->delay.longest->task].tid) :
				copy_string("It");
		print_delay(self, indent, subject, &link->delay);
		indent += STEP;
		if (link->blocker.tid)
			TRY(print_link(self, indent, link));
		else if (!link->delay.longest->error)
			fprintf(self->out, "%*sNo traced thread is seen to have ended that wait.\n",
				indent, "");
	}
	return NULL;
}

struct error *print_blockers(FILE *out, struct selection *selection, const struct waits *waits,
			     const struct found_call *call)
{
	const struct teller self = { out, selection, waits };
	uint64_t least_ns = (call->end - call->start) / LEAST_LOCK_PART;
	AUTO_VEC delay_vec delays = { 0 };
	delays_suffered(waits, call->task, call->start, call->end, &delays);
	for (size_t i = 0; i < MIN(delays.count, LOCKS_SHOWN); i++)
		if (delays.items[i].total_ns >= least_ns)
			TRY(print_chain(&self, delays.items[i]));
	delays_caused(waits, call->task, call->start, call->end, &delays);
	for (size_t i = 0; i < MIN(delays.count, LOCKS_SHOWN); i++) {
		const struct delay *delay = &delays.items[i];
		AUTO_FREE char *lock = lock_text(waits, delay->longest->lock);
		if (delay->total_ns >= least_ns)
			fprintf(out, "%sIt held up other threads for %s, in %s wait%s for %s.\n",
				i ? "" : "\n", time_text(delay->total_ns).text,
				count_text(delay->count).text, delay->count == 1 ? "" : "s", lock);
	}
	return NULL;
}
