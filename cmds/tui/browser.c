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
	struct view *graph, *function, *report, *info, *sessions; /* NULL until needed */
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
	if (!self->graph || session != self->session)
		replace_view(self, &self->graph,
			     tree_view_new(self->summary, session_root(self, session),
					   &self->options->graph_fields));
	self->session = session;
	self->current = self->graph;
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
		append_text(&text, line);
	}
	for (size_t at = 0; at < COUNT_OF(menu); at++) {
		append_text(&text, menu[at]);
		append_text(&text, "\n");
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
	for (size_t step = 0; step < count && label != NO_INDEX; step++) {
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
	for (size_t row = 0; row < self->report->row_count; row++)
		if (view_label_at(self->report, row) == label)
			self->report->cursor = row;
}

static const struct label *current_label(const struct browser *self)
{
	uint32_t label = view_label_at(self->current, self->current->cursor);
	return label == NO_INDEX ? NULL : &self->summary->labels.all.items[label];
}

static char *describe_session_row(const struct browser *self, size_t row)
{
	if (row >= self->summary->roots.count)
		return format_string("tracer: %zu session(s)", self->summary->roots.count);
	return format_string("session %016" PRIx64 ":  exe image: %s",
			     self->summary->roots.items[row].session, session_program(self, row));
}

static char *describe_status(const struct browser *self)
{
	const struct view *view = self->current;
	const struct label *label = current_label(self);
	if (self->message)
		return copy_string(self->message);
	if (self->shows_row_number)
		return format_string("tracer %s: top: %zu, curr: %zu", view->name, view->top,
				     view->cursor);
	if (self->search)
		return format_string(
			"tracer %s: searching \"%s\"  (%zu match, use '<' and '>' keys to navigate)",
			view->name, self->search, view_count_matches(view, self->search));
	if (view == self->info)
		return format_string("tracer version: %s", tracer_version);
	if (view == self->sessions)
		return describe_session_row(self, view->cursor);
	if (label && label->source_file)
		return format_string("tracer %s: %s [line:%" PRIu32 "]", view->name,
				     label->source_file, label->source_line);
	if (view == self->report)
		return format_string("tracer report: %s (%zu sessions, %zu functions)",
				     self->options->input, self->summary->roots.count,
				     view->row_count);
	if (label && !label->is_root)
		return format_string("tracer graph: source location is not available [at %#" PRIx64
				     "]",
				     label->address);
	return format_string("tracer graph: session %016" PRIx64 " (%s)",
			     self->summary->roots.items[self->session].session,
			     session_program(self, self->session));
}

/* Returns whether the key is one that moves in any view. */
static bool move_by_key(struct view *view, int key)
{
	ptrdiff_t cursor = (ptrdiff_t)view->cursor, page = (ptrdiff_t)screen_rows();
	if (key == PRESSED_UP || key == 'k')
		view_move(view, cursor - 1);
	else if (key == PRESSED_DOWN || key == 'j')
		view_move(view, cursor + 1);
	else if (key == PRESSED_PAGE_UP || key == PRESSED_PAGE_DOWN)
		view_move(view, key == PRESSED_PAGE_UP ? cursor - page : cursor + page);
	else if (key == PRESSED_HOME || key == PRESSED_END)
		view_move(view, key == PRESSED_HOME ? 0 : PTRDIFF_MAX);
	else if (key == PRESSED_LEFT)
		view->shift -= MIN(view->shift, SIDEWAYS_STEP);
	else if (key == PRESSED_RIGHT)
		view->shift += SIDEWAYS_STEP;
	else if (key == 'z')
		view->top = MAX(cursor - page / 2, 0);
	else
		return key == PRESSED_NOTHING;
	return true;
}

/* Goes to the next match. If there is none, it looks behind the cursor and then inside folds. */
static void start_search(struct browser *self, const struct scene *scene)
{
	struct view *view = self->current;
	char *text = dialog_search(scene);
	free(self->search);
	self->search = text;
	if (text && !*text)
		free(TAKE(self->search));
	if (!self->search)
		return;
	if (view->kind->uncover && !view_count_matches(view, text))
		view->kind->uncover(view, text);
	if (!view_find(view, text, false))
		view_find(view, text, true);
}

static void open_editor(struct browser *self)
{
	const struct label *label = current_label(self);
	AUTO(error_free)
	struct error *error =
		label && label->source_file ?
			screen_run_editor(label->source_file, label->source_line) :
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
		show_session(self, view->cursor);
	else if (key == 'g' || (key == '\n' && view == self->report))
		show_function(self);
	else if (key == 'G')
		show_session(self, self->session);
	else if (key == 'R')
		show_report(self, NO_INDEX);
	else if (key == 'r' && current_label(self))
		show_report(self, view_label_at(view, view->cursor));
	else if (key == 'I')
		self->current = self->info;
	else if (key == 'S')
		show_sessions(self);
	else if (key == 'O')
		open_editor(self);
	else if (key == 'f' && view->fields)
		dialog_fields(scene);
	else if (key == '/')
		start_search(self, scene);
	else if (self->search && (key == 'N' || key == '>' || key == 'P' || key == '<'))
		view_find(view, self->search, key == 'P' || key == '<');
	else if (key == PRESSED_ESCAPE)
		free(TAKE(self->search));
	else if (key == 'v')
		self->shows_row_number ^= true;
	else if (key == 'h' || key == '?')
		dialog_help(scene);
	else if (key == 'q' || key == PRESSED_HANG_UP)
		self->has_quit = true;
	else if (!move_by_key(view, key) && view->kind->press)
		view->kind->press(view, key);
}

struct error *browse(struct call_summary *summary, struct browser_options *options, char *info)
{
	AUTO(view_free) struct view *info_view = text_view_new("info", "tracer info", info);
	TRY(screen_open());
	struct browser self = { .summary = summary, .options = options, .info = info_view };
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

	struct view **views[] = { &self.graph, &self.function, &self.report, &self.sessions };
	for (size_t at = 0; at < COUNT_OF(views); at++)
		replace_view(&self, views[at], NULL);
	free(self.search);
	return NULL;
}
