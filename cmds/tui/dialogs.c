#include "cmds/tui/dialogs.h"

#include <limits.h>
#include <wctype.h>

#include "utils/base/text.h"

#define WIDE_BOX 64
#define FIRST_FIELD_LINE 8

static const char key_help[] = "Help: (press any key to exit)\n"
			       "\n"
			       " ARROW         Navigation\n"
			       " PgUp/Dn\n"
			       " Home/End\n"
			       " Enter         Fold/unfold graph or Select session\n"
			       " G             Show (full) call graph\n"
			       " g             Show call graph for this function\n"
			       " R             Show tracer report\n"
			       " r             Show tracer report for this function\n"
			       " s             Sort by the next column in report\n"
			       " I             Show tracer info\n"
			       " S             Change session\n"
			       " O             Open editor\n"
			       " c/e           Collapse/Expand direct children graph\n"
			       " C/E           Collapse/Expand all descendant graph\n"
			       " n/p           Next/Prev sibling\n"
			       " u             Move up to parent\n"
			       " l             Move to the longest executed child\n"
			       " j/k           Move down/up\n"
			       " z             Set current line to the center of screen\n"
			       " /             Search\n"
			       " </>/N/P       Search next/prev\n"
			       " v             Show debug message\n"
			       " f             Customize fields in graph or report mode\n"
			       " h/?           Show this help\n"
			       " q             Quit\n"
			       "\n";

static const char field_keys[] = "\n"
				 " DOWN/UP ARROW Move down/up\n"
				 " j/k           Move down/up\n"
				 " Enter         Apply checked fields\n"
				 " SPACE         Check or uncheck a field\n"
				 " f/q           Close the window without any changes\n"
				 "\n";

/* In a window too low for it, the arrows scroll it. */
void dialog_help(const struct scene *scene)
{
	struct box box = { .text = key_help, .width = WIDE_BOX };
	for (;;) {
		bool is_cut = !screen_draw_box(scene, &box);
		int key = screen_read_key();
		if (is_cut && key == PRESSED_DOWN)
			box.top++;
		else if (is_cut && key == PRESSED_UP)
			box.top -= box.top > 0;
		else if (key != PRESSED_NOTHING)
			return;
	}
}

static char *describe_fields(const struct view *view, const u32_vec *offered, uint64_t chosen)
{
	char *text = format_string(" Customize fields in %s mode\n%s", view->name, field_keys);
	VEC_FOR_EACH (field, offered) {
		char heading[CALL_FIELDS_ROOM];
		*put_field_headings(heading, FIELD_BIT(*field)) = '\0';
		AUTO_FREE char *before = text;
		text = format_string("%s [ %c ] %s\n", before,
				     chosen & FIELD_BIT(*field) ? 'x' : ' ', text_trim(heading));
	}
	AUTO_FREE char *list = text;
	return format_string("%s\n", list);
}

void dialog_fields(const struct scene *scene)
{
	struct view *view = scene->view;
	uint64_t chosen = *view->fields;
	AUTO_VEC u32_vec offered = { 0 };
	for (size_t at = 0; at < CALL_FIELD_COUNT; at++)
		if ((view->usual_fields | chosen) & FIELD_BIT(column_order[at]))
			VEC_PUSH(&offered, column_order[at]);

	for (size_t cursor = 0;;) {
		AUTO_FREE char *text = describe_fields(view, &offered, chosen);
		screen_draw_box(scene, &(struct box){ .text = text,
						      .width = WIDE_BOX,
						      .cursor = FIRST_FIELD_LINE + cursor });
		int key = screen_read_key();
		if (key == PRESSED_DOWN || key == 'j')
			cursor += cursor + 1 < offered.count;
		else if (key == PRESSED_UP || key == 'k')
			cursor -= cursor > 0;
		else if (key == ' ')
			chosen ^= FIELD_BIT(offered.items[cursor]);
		else if (key == '\n')
			*view->fields = chosen;
		if (key == '\n' && view->kind->refresh)
			view->kind->refresh(view);
		if (key == '\n' || key == 'f' || key == 'q' || key == PRESSED_HANG_UP)
			return;
	}
}

char *dialog_search(const struct scene *scene)
{
	AUTO_VEC byte_vec typed = { 0 };
	for (;;) {
		VEC_RESERVE(&typed, typed.count + MB_LEN_MAX + 1);
		typed.items[typed.count] = '\0';
		AUTO_FREE char *text =
			format_string("Search function:\n (press ESC to exit)\n\n\n  %s\n\n",
				      (const char *)typed.items);
		screen_draw_box(scene,
				&(struct box){ .text = text, .width = screen_columns() / 2 });
		int key = screen_read_key();
		if (key == '\n')
			return copy_string((const char *)typed.items);
		if (key == PRESSED_ESCAPE || key == PRESSED_HANG_UP)
			return NULL;
		if (key == PRESSED_BACKSPACE) {
			while (typed.count && (typed.items[--typed.count] & 0xc0) == 0x80)
				continue;
		} else if (key > 0 && iswprint(key)) {
			int length = wctomb((char *)typed.items + typed.count, key);
			typed.count += MAX(length, 0);
		}
	}
}
