#include "cmds/tui/browser.h"

#include <inttypes.h>
#include <limits.h>
#include <wctype.h>

#include "cmds/tui/screen.h"

#define SIDEWAYS_STEP 12

static const char key_help[] = "Up Down, k j    Move\n"
			       "PgUp PgDn       Move by a page\n"
			       "Home End        Move to the first or last row\n"
			       "Left Right      Scroll sideways\n"
			       "z               Centre the current row\n"
			       "G               Graph of the session\n"
			       "g               Back-trace and graph of this function\n"
			       "R, r            Report; report at this function\n"
			       "I, S            Info; sessions\n"
			       "Enter           Fold or unfold; pick a session or function\n"
			       "c e             Collapse or expand the children\n"
			       "C E             Collapse or expand all below\n"
			       "n p u l         Next or previous sibling, parent, longest child\n"
			       "s               Sort the report by its next column\n"
			       "f               Choose the columns\n"
			       "/               Search\n"
			       "N >, P <        Next match, previous match\n"
			       "O               Open this function in $EDITOR\n"
			       "v               Show or hide the row number\n"
			       "h ?             This help\n"
			       "q               Quit\n";

struct browser {
	struct call_summary *summary;
	struct browser_options *options;
	struct view *current;
	struct view *graph, *function, *report, *info, *sessions; /* NULL until needed */
	size_t session;
	byte_vec search; /* terminated */
	char *message; /* shown until the next key */
	bool shows_row_number;
	bool has_quit;
};

static const char *search_text(const struct browser *self)
{
	return (const char *)self->search.items;
}

static int read_key(struct browser *self)
{
	int key = screen_read_key();
	self->has_quit |= key == PRESSED_HANG_UP;
	return key;
}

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
	byte_vec text = { 0 };
	for (size_t session = 0; session < self->summary->roots.count; session++) {
		AUTO_FREE char *line = format_string("  call Graph for session #%zu: %s\n",
						     session + 1, session_program(self, session));
		append_text(&text, line);
	}
	VEC_PUSH(&text, '\0');
	replace_view(self, &self->sessions,
		     text_view_new("sessions",
				   "Enter picks a session; R report, I info, h help, q quit",
				   (char *)text.items));
	self->sessions->cursor = self->session;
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

static char *describe_status(const struct browser *self)
{
	const struct view *view = self->current;
	const struct label *label = current_label(self);
	if (self->message)
		return copy_string(self->message);
	if (self->shows_row_number)
		return format_string("tracer %s: row %zu of %zu", view->name, view->cursor + 1,
				     view->row_count);
	if (label && label->source_file)
		return format_string("tracer %s: %s at %s [line:%" PRIu32 "]", view->name,
				     label->name, label->source_file, label->source_line);
	if (label)
		return format_string(
			"tracer %s: %s in %s", view->name, label->name,
			labels_module(view->labels, view_label_at(view, view->cursor)));
	return format_string("tracer %s: press h for help", view->name);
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

static void show_help(struct browser *self)
{
	AUTO(view_free) struct view *help = text_view_new("help", "Keys", copy_string(key_help));
	do
		screen_draw(help, "tracer help: any other key goes back", "");
	while (move_by_key(help, read_key(self)));
}

static struct view *list_fields(uint64_t fields, size_t cursor)
{
	byte_vec text = { 0 };
	for (unsigned field = 0; field < CALL_FIELD_COUNT; field++) {
		append_text(&text, fields & FIELD_BIT(field) ? "  [x] " : "  [ ] ");
		append_text(&text, call_field_name(field));
		append_text(&text, "\n");
	}
	VEC_PUSH(&text, '\0');
	struct view *list = text_view_new("fields", "Columns", (char *)text.items);
	list->cursor = cursor;
	return list;
}

static void choose_fields(struct browser *self, uint64_t *fields)
{
	for (size_t cursor = 0;;) {
		AUTO(view_free) struct view *list = list_fields(*fields, cursor);
		screen_draw(list, "tracer fields: Space picks; any other key goes back", "");
		int key = read_key(self);
		if (key == ' ')
			*fields ^= FIELD_BIT(cursor);
		else if (!move_by_key(list, key))
			return;
		cursor = list->cursor;
	}
}

/* Returns whether the user finished with Enter. */
static bool read_search(struct browser *self)
{
	byte_vec *search = &self->search;
	for (search->count = 0;;) {
		VEC_RESERVE(search, search->count + MB_LEN_MAX + 1);
		search->items[search->count] = '\0';
		AUTO_FREE char *prompt = format_string("Search function: %s_", search_text(self));
		screen_draw(self->current, prompt, search_text(self));
		int key = read_key(self);
		if (key == '\n')
			return true;
		if (key == PRESSED_ESCAPE || key == PRESSED_HANG_UP) {
			search->items[0] = '\0';
			return false;
		}
		if (key == PRESSED_BACKSPACE) {
			while (search->count && (search->items[--search->count] & 0xc0) == 0x80)
				continue;
		} else if (key > 0 && iswprint(key)) {
			int length = wctomb((char *)search->items + search->count, key);
			search->count += MAX(length, 0);
		}
	}
}

/* Looks from the cursor's row plus `step`. */
static void find_match(struct browser *self, int step)
{
	struct view *view = self->current;
	if (!*search_text(self))
		return;
	if (view->kind->uncover)
		view->kind->uncover(view, search_text(self));
	if (!view_find(view, search_text(self), view->cursor + view->row_count + step, step < 0))
		self->message = format_string("nothing here matches '%s'", search_text(self));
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

static void press(struct browser *self, int key)
{
	struct view *view = self->current;
	if (key == '\n' && view == self->sessions)
		show_session(self, view->cursor);
	else if (key == 'g' || (key == '\n' && view == self->report))
		show_function(self);
	else if (key == 'G')
		show_session(self, self->session);
	else if (key == 'R' || key == 'r')
		show_report(self, key == 'r' ? view_label_at(view, view->cursor) : NO_INDEX);
	else if (key == 'I')
		self->current = self->info;
	else if (key == 'S')
		show_sessions(self);
	else if (key == 'O')
		open_editor(self);
	else if (key == 'f' && view->fields)
		choose_fields(self, view->fields);
	else if (key == '/' && read_search(self))
		find_match(self, 0);
	else if (key == 'N' || key == '>' || key == 'P' || key == '<')
		find_match(self, key == 'N' || key == '>' ? 1 : -1);
	else if (key == 'v')
		self->shows_row_number ^= true;
	else if (key == 'h' || key == '?')
		show_help(self);
	else if (key == 'q')
		self->has_quit = true;
	else if (!move_by_key(view, key) && view->kind->press)
		view->kind->press(view, key);
}

struct error *browse(struct call_summary *summary, struct browser_options *options, char *info)
{
	AUTO(view_free) struct view *info_view = text_view_new("info", "tracer info", info);
	TRY(screen_open());
	struct browser self = { .summary = summary, .options = options, .info = info_view };
	VEC_PUSH(&self.search, '\0');
	if (options->starts_in_report)
		show_report(&self, NO_INDEX);
	else if (summary->roots.count > 1)
		show_sessions(&self);
	else
		show_session(&self, 0);

	while (!self.has_quit) {
		AUTO_FREE char *status = describe_status(&self);
		screen_draw(self.current, status, search_text(&self));
		free(TAKE(self.message));
		press(&self, read_key(&self));
	}
	screen_close();

	struct view **views[] = { &self.graph, &self.function, &self.report, &self.sessions };
	for (size_t at = 0; at < COUNT_OF(views); at++)
		replace_view(&self, views[at], NULL);
	VEC_FREE(&self.search);
	return NULL;
}
