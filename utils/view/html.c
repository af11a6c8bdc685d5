/* Puts the page together from the files in page/, which the assembler includes in the tool. */
#include "utils/view/html.h"

#include "utils/view/embed.h"

/* clang-format off */
EMBED(page_style, PAGE_FILE("page.css"));
EMBED(page_body, PAGE_FILE("body.html"));
EMBED(page_licences,
      PAGE_FILE("vendor/LICENSE.d3")
      PAGE_FILE("vendor/LICENSE.d3-ease")
      PAGE_FILE("vendor/LICENSE.d3-flame-graph"));
/* Each after those that it needs. */
EMBED(page_libraries,
      PAGE_FILE("vendor/d3-array.min.js")
      PAGE_FILE("vendor/d3-color.min.js")
      PAGE_FILE("vendor/d3-dispatch.min.js")
      PAGE_FILE("vendor/d3-ease.min.js")
      PAGE_FILE("vendor/d3-format.min.js")
      PAGE_FILE("vendor/d3-hierarchy.min.js")
      PAGE_FILE("vendor/d3-interpolate.min.js")
      PAGE_FILE("vendor/d3-scale.min.js")
      PAGE_FILE("vendor/d3-selection.min.js")
      PAGE_FILE("vendor/d3-timer.min.js")
      PAGE_FILE("vendor/d3-transition.min.js")
      PAGE_FILE("vendor/d3-flamegraph.umd.min.js"));
EMBED(page_script,
      PAGE_FILE("common.js")
      PAGE_FILE("flame.js")
      PAGE_FILE("functions.js")
      PAGE_FILE("timeline.js")
      PAGE_FILE("pages.js")
      PAGE_FILE("main.js"));
/* clang-format on */

/* Only "</" and "<!" mean anything to HTML inside a script element. */
static void write_inside_script(const char *json, FILE *out)
{
	for (const char *at = json; *at; at++) {
		if (at[0] == '<' && (at[1] == '/' || at[1] == '!'))
			fputs("\\u003c", out);
		else
			putc_unlocked(*at, out);
	}
}

void html_write(const json_t *data, FILE *out)
{
	fprintf(out,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
		"<title>tracer</title>\n<style>\n%s</style>\n<body>\n%s"
		"<script id=\"trace\" type=\"application/json\">",
		page_style, page_body);
	AUTO_FREE char *json = json_dumps(data, JSON_COMPACT);
	write_inside_script(json, out);
	fprintf(out,
		"</script>\n<!-- The licences of D3, d3-ease and d3-flame-graph, which follow:\n\n%s-->\n"
		"<script>\n%s</script>\n<script>\n%s</script>\n</html>\n",
		page_licences, page_libraries, page_script);
}
