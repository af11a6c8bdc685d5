#include "cmds/tui/browser.h"

#include <inttypes.h>

#include "cmds/cli/usage.h"
#include "cmds/tui/dialogs.h"
#include "utils/base/text.h"

#define SIDEWAYS_STEP 12

/* The rows of the session list after the sessions, each after the key that it stands for. */
static const char *const menu[] = { " R  Report functions", " I  tracer Info", " h  Help message",
				    " q  quit" };

struct browser {
	struct call_summary *summary;
	struct browser_options *options;
	struct view *current;
	struct view **graphs; /* by session, so that each keeps its folds; NULL until needed */
	struct view *function, *report, *info, *sessions; /* likewise */
	size_t session;
	char *search; /* NULL if there is none */
	char *message; /* shown until the next key */
	bool shows_row_number;
	bool has_quit;
};

static uint32_t session_root(const struct browser *self, size_t session)
{
	return self->summary->roots.items[session].node;
}

static const char *session_program(const struct browser *self, size_t session)
{
	const struct call_summary *summary = self->summary;
	return labels_module(&summary->labels,
			     summary->tree->nodes.items[session_root(self, session)].label);
}

static void replace_view(struct browser *self, struct view **slot, struct view *view)
{
	if (*slot)
		view_free(*slot);
	self->current = *slot = view;
}

static void show_session(struct browser *self, size_t session)
{
	if (!self->graphs[session])
		self->graphs[session] = tree_view_new(self->summary, session_root(self, session),
						      &self->options->graph_fields);
	self->session = session;
	self->current = self->graphs[session];
}

static void enter_session(struct browser *self, size_t session)
{
	show_session(self, session);
	view_move(self->current, 0);
}

static void show_sessions(struct browser *self)
{
	size_t cursor = self->sessions ? self->sessions->cursor : 0;
	byte_vec text = { 0 };
	for (size_t session = 0; session < self->summary->roots.count; session++) {
		AUTO_FREE char *line =
			format_string(" %c  call Graph for session #%zu: %s\n",
				      session == self->session ? 'G' : ' ', session + 1,
				      text_base_name(session_program(self, session)));
		VEC_APPEND_TEXT(&text, line);
	}
	for (size_t at = 0; at < COUNT_OF(menu); at++) {
		VEC_APPEND_TEXT(&text, menu[at]);
		VEC_APPEND_TEXT(&text, "\n");
	}
	VEC_PUSH(&text, '\0');
	replace_view(self, &self->sessions,
		     text_view_new("sessions", "Key tracer command", (char *)text.items));
	self->sessions->cursor = cursor;
}

/* From the report, the function may belong to another session than the current one. */
static void show_function(struct browser *self)
{
	uint32_t label = view_label_at(self->current, self->current->cursor);
	size_t count = self->summary->roots.count;
	for (size_t step = 0; step < count; step++) {
		size_t session = (self->session + step) % count;
		struct view *view = function_view_new(self->summary, session_root(self, session),
						      label, &self->options->graph_fields);
		if (view) {
			show_session(self, session);
			replace_view(self, &self->function, view);
			return;
		}
	}
}

static void show_report(struct browser *self, uint32_t label)
{
	if (!self->report)
		self->report = report_view_new(self->summary, &self->options->report_fields,
					       &self->options->sort_keys);
	self->current = self->report;
	self->report->top = self->report->cursor = 0;
	for (size_t row = 0; row < self->report->row_count; row++)
		if (view_label_at(self->report, row) == label)
			self->report->cursor = row;
	view_centre(self->report, screen_rows());
}

/* NULL on a row that has no function, as the root has not. */
static const struct label *current_label(const struct browser *self)
{
	const struct view *view = self->current;
	uint32_t index = view_label_at(view, view->cursor);
	if (index == NO_INDEX || view->labels->all.items[index].is_root)
		return NULL;
	return view->kind->variant_at ? view->kind->variant_at(view, view->cursor) :
					&view->labels->all.items[index];
}

static char *describe_session_row(const struct browser *self, size_t row)
{
	if (row >= self->summary->roots.count)
		return format_string("tracer: %zu session(s)", self->summary->roots.count);
	return format_string("session %016" PRIx64 ":  exe image: %s",
			     self->summary->roots.items[row].session, session_program(self, row));
}

/* uftrace keeps no depth for the current row, and shows 0. */
static char *describe_position(const struct view *view)
{
	if (!view->kind->depth_at)
		return format_string("tracer %s: top: %zu, curr: %zu", view->name, view->top,
				     view->cursor);
	return format_string("tracer %s: top: %zu depth: %zu, curr: %zu depth: 0 last: %zu",
			     view->name, view->top, view->kind->depth_at(view, view->top),
			     view->cursor, view->row_count - 1);
}

static char *describe_status(const struct browser *self)
{
	struct view *view = self->current;
	const struct label *label = current_label(self);
	if (self->message)
		return copy_string(self->message);
	if (view == self->info)
		return format_string("tracer version: %s", tracer_version);
	if (view == self->sessions)
		return describe_session_row(self, view->cursor);
	if (self->shows_row_number)
		return describe_position(view);
	if (self->search)
		return format_string(
			"tracer %s: searching \"%s\"  (%zu match, use '<' and '>' keys to navigate)",
			view->name, self->search, view_count_matches(view, self->search));
	if (label && label->source_file)
		return format_string("tracer %s: %s [line:%" PRIu32 "]", view->name,
				     label->source_file, label->source_line);
	if (view == self->report)
		return format_string("tracer report: %s (%zu sessions, %zu functions)",
				     self->options->input, self->summary->roots.count,
				     view->row_count);
	if (label && !label_is_schedule(label))
		return format_string("tracer graph: source location is not available [at %#" PRIx64
				     "]",
				     label->address);
	return format_string("tracer graph: session %016" PRIx64 " (%s)",
			     self->summary->roots.items[self->session].session,
			     session_program(self, self->session));
}

/* Returns whether the key is one that moves up or down in any view. */
static bool move_by_key(struct view *view, int key)
{
	if (key == PRESSED_UP || key == 'k')
		view_move(view, (ptrdiff_t)view->cursor - 1);
	else if (key == PRESSED_DOWN || key == 'j')
		view_move(view, (ptrdiff_t)view->cursor + 1);
	else if (key == PRESSED_PAGE_UP || key == PRESSED_PAGE_DOWN)
		view_page(view, screen_rows(), key == PRESSED_PAGE_UP);
	else if (key == PRESSED_HOME || key == PRESSED_END)
		view_move(view, key == PRESSED_HOME ? 0 : PTRDIFF_MAX);
	else
		return false;
	return true;
}

static void press_in_view(struct view *view, int key)
{
	size_t middle = view->top + screen_rows() / 2;
	if (key == PRESSED_LEFT)
		view->shift -= MIN(view->shift, SIDEWAYS_STEP);
	else if (key == PRESSED_RIGHT)
		view->shift += SIDEWAYS_STEP;
	else if (key == 'z' && (view->cursor + 1 < middle || view->cursor > middle + 2))
		view_centre(view, screen_rows());
	else if ((key == 'n' || key == 'p') && !view->kind->depth_at) /* all rows are siblings */
		move_by_key(view, key == 'n' ? PRESSED_DOWN : PRESSED_UP);
	else if (view->kind->press)
		view->kind->press(view, key);
}

static bool find_match(struct browser *self, bool backwards)
{
	if (!view_find(self->current, self->search, backwards))
		return false;
	view_centre(self->current, screen_rows());
	return true;
}

static void forget_count(struct view *view)
{
	if (view)
		view->is_counted = false;
}

/* Goes to the next match. If there is none, it looks behind the cursor and then inside folds. */
static void start_search(struct browser *self, const struct scene *scene)
{
	struct view *view = self->current;
	char *text = dialog_search(scene);
	free(self->search);
	self->search = text;
	if (!text)
		return;
	forget_count(self->function);
	forget_count(self->report);
	for (size_t session = 0; session < self->summary->roots.count; session++)
		forget_count(self->graphs[session]);
	if (view->kind->uncover && !view_count_matches(view, text))
		view->kind->uncover(view, text);
	if (!find_match(self, false))
		find_match(self, true);
}

static void open_editor(struct browser *self)
{
	const struct label *label = current_label(self);
	free(TAKE(self->search));
	AUTO(error_free)
	struct error *error =
		label && label->source_file ?
			screen_run_editor(label->source_path, label->source_line) :
			error_new(
				"this row has no source line; build with -g and record with --srcline");
	if (error)
		self->message = copy_string(error->message);
}

static void press(struct browser *self, const struct scene *scene, int key)
{
	struct view *view = self->current;
	size_t session_count = self->summary->roots.count;
	if (key == '\n' && view == self->sessions && view->cursor >= session_count)
		key = (unsigned char)menu[view->cursor - session_count][1];
	if (key == '\n' && view == self->sessions)
		enter_session(self, view->cursor);
	else if ((key == 'g' || (key == '\n' && view == self->report)) && current_label(self))
		show_function(self);
	else if (key == 'G')
		show_session(self, self->session);
	else if (key == 'R' && view != self->report)
		show_report(self, NO_INDEX);
	else if (key == 'r' && view != self->report && current_label(self))
		show_report(self, view_label_at(view, view->cursor));
	else if (key == 'I')
		self->current = self->info;
	else if (key == 'S')
		show_sessions(self);
	else if (key == 'O')
		open_editor(self);
	else if (key == 'f' && view->fields)
		dialog_fields(scene);
	else if (key == '/' && view->kind->label_at)
		start_search(self, scene);
	else if (self->search && (key == 'N' || key == '>' || key == 'P' || key == '<'))
		find_match(self, key == 'P' || key == '<');
	else if (key == PRESSED_ESCAPE || move_by_key(view, key))
		free(TAKE(self->search));
	else if (key == 'v')
		self->shows_row_number ^= true;
	else if (key == 'h' || key == '?')
		dialog_help(scene);
	else if (key == 'q' || key == PRESSED_HANG_UP)
		self->has_quit = true;
	else
		press_in_view(view, key);
}

struct error *browse(struct call_summary *summary, struct browser_options *options, char *info)
{
	AUTO(view_free) struct view *info_view = text_view_new("info", "tracer info", info);
	TRY(screen_open());
	struct browser self = { .summary = summary, .options = options, .info = info_view };
	self.graphs = NEW_ARRAY(struct view *, summary->roots.count);
	if (options->starts_in_report)
		show_report(&self, NO_INDEX);
	else if (summary->roots.count > 1)
		show_sessions(&self);
	else
		show_session(&self, 0);

	while (!self.has_quit) {
		screen_scroll_to_cursor(self.current);
		AUTO_FREE char *status = describe_status(&self);
		struct scene scene = { self.current, status, self.search ?: "" };
		screen_draw(&scene);
		free(TAKE(self.message));
		press(&self, &scene, screen_read_key());
	}
	screen_close();

	struct view **views[] = { &self.function, &self.report, &self.sessions };
	for (size_t at = 0; at < COUNT_OF(views); at++)
		replace_view(&self, views[at], NULL);
	for (size_t session = 0; session < summary->roots.count; session++)
		replace_view(&self, &self.graphs[session], NULL);
	free(self.graphs);
	free(self.search);
	return NULL;
}
