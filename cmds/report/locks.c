/* report --locks: what threads waited for, where they did, and where it was held. */
#include "cmds/report/views.h"
#include "utils/base/log.h"
#include "utils/explain/contention.h"
#include "utils/explain/text.h"

#define DEFAULT_LOCKS 5
#define SITES_SHOWN 3
/* A site after the first is shown if it has one part in this many of the lock's time. */
#define LEAST_PART 10
#define STACK_ROOM 100

enum { TOTAL, WAITS, LONGEST };

static const struct field fields[] = {
	[TOTAL] = { "total", "Wait time", CELL_TIME },
	[WAITS] = { "waits", "Waits", CELL_COUNT },
	[LONGEST] = { "longest", "Longest", CELL_TIME },
};

struct lister {
	struct table *table;
	const struct waits *waits;
	struct names *names;
	bool is_csv;
};

static void add_row(const struct lister *self, const char *name, const struct wait_sum *sum)
{
	uint64_t *cells = table_add_row(self->table, name, NULL);
	cells[TOTAL] = sum->total_ns;
	cells[WAITS] = sum->count;
	cells[LONGEST] = sum->longest_ns;
}

static void add_sites(const struct lister *self, const char *lock, const char *role,
		      const site_sum_vec *sites, uint64_t least_ns)
{
	for (size_t i = 0; i < MIN(sites->count, SITES_SHOWN); i++) {
		const struct site_sum *site = &sites->items[i];
		AUTO_TEXTS text_vec frames = { 0 };
		if (i && site->sum.total_ns < least_ns)
			break;
		frames_of_path(&frames, self->names, &self->waits->paths, site->site.path, NULL);
		frames_add_caller(&frames, self->waits, site->site);
		AUTO_FREE char *stack =
			frames_joined(&frames, self->is_csv ? SIZE_MAX : STACK_ROOM);
		AUTO_FREE char *name =
			format_string("%s %s %s", self->is_csv ? lock : " ", role, stack);
		add_row(self, name, &site->sum);
	}
}

static void add_locks(const struct lister *self, const contention *locks, bool are_held,
		      uint64_t limit)
{
	VEC_FOR_EACH (lock, locks) {
		enum lock_kind kind = self->waits->locks.items[lock->lock].kind;
		if ((kind <= LOCK_WRITE) != are_held)
			continue;
		if (!limit--)
			break;
		AUTO_FREE char *name = lock_text(self->waits, lock->lock);
		uint64_t least_ns = lock->sum.total_ns / LEAST_PART;
		add_row(self, name, &lock->sum);
		add_sites(self, name, are_held ? "held by" : "woken by", &lock->holders, least_ns);
		add_sites(self, name, "awaited by", &lock->waiters, least_ns);
	}
}

struct error *report_locks(const struct report *report)
{
	AUTO(tracer_calls_free) struct tracer_calls *calls = NULL;
	AUTO(waits_free) struct waits *waits = NULL;
	TRY(reading_open(report->reading, 0, "report --locks", &calls));
	struct selection *selection = calls->selection;
	if (!trace_has_locks(selection->trace))
		return error_new("%s does not tell of locks; record it with --locks",
				 trace_directory(selection->trace));
	if (selection->rules->all_flags || selection->rules->options.depth)
		log_warning("--locks chooses waits by -t, -r and --tid, and by no other option");
	TRY(waits_load(selection->trace, selection->names, &waits));
	AUTO_CONTENTION contention locks =
		contention_sum(waits, &selection->limits, selection->rules->options.min_time_ns);

	AUTO_TABLE struct table held = { .fields = fields,
					 .field_count = COUNT_OF(fields),
					 .shown = (1U << COUNT_OF(fields)) - 1,
					 .name_title = "Lock" };
	AUTO_TABLE struct table others = held;
	others.name_title = "Other waits, which may be for work";
	struct lister lister = { &held, waits, selection->names, report->options->csv };
	uint64_t limit = report->options->top ?: DEFAULT_LOCKS;
	add_locks(&lister, &locks, true, limit);
	lister.table = lister.is_csv ? &held : &others;
	add_locks(&lister, &locks, false, limit);

	struct table_style style;
	TRY(report_start_output(report, &style));
	style.row_limit = UINT64_MAX;
	style.with_source = false;
	if (held.rows.count || style.is_csv)
		table_print(&held, &style);
	else
		fputs("No thread waited for a mutex or an rwlock.\n", style.stream);
	if (others.rows.count) {
		fputc('\n', style.stream);
		table_print(&others, &style);
	}
	return NULL;
}
