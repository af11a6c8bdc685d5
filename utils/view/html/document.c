/* Puts the page together from the files in page/, which the assembler includes in the tool. */
#include "utils/view/html/document.h"

#include "utils/view/embed.h"

/* clang-format off */
EMBED(page_style, PAGE_FILE("page.css"));
EMBED(page_body, PAGE_FILE("body.html"));
/* Each after those that it needs as it loads. */
EMBED(page_script,
      PAGE_FILE("common.js")
      PAGE_FILE("data.js")
      PAGE_FILE("state.js")
      PAGE_FILE("search.js")
      PAGE_FILE("colors.js")
      PAGE_FILE("stage.js")
      PAGE_FILE("toolbar.js")
      PAGE_FILE("flame.js")
      PAGE_FILE("layer.js")
      PAGE_FILE("threads.js")
      PAGE_FILE("ruler.js")
      PAGE_FILE("lanes.js")
      PAGE_FILE("timeline.js")
      PAGE_FILE("spread.js")
      PAGE_FILE("table.js")
      PAGE_FILE("detail.js")
      PAGE_FILE("source.js")
      PAGE_FILE("locks.js")
      PAGE_FILE("changes.js")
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

/* Without padding, which browsers do not need. */
static void write_base64(const byte_vec *bytes, FILE *out)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	uint32_t bits = 0;
	unsigned held = 0;
	VEC_FOR_EACH (byte, bytes) {
		bits = bits << 8 | *byte;
		for (held += 8; held >= 6; held -= 6)
			putc_unlocked(digits[bits >> (held - 6) & 63], out);
	}
	if (held)
		putc_unlocked(digits[bits << (6 - held) & 63], out);
}

void html_write(const struct html_data *data, FILE *out)
{
	bool is_served = json_is_true(json_object_get(data->json, "isServed"));
	fprintf(out,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:%s\">\n"
		"<link rel=\"icon\" href=\"data:,\">\n"
		"<title>tracer</title>\n<style>\n%s</style>\n<body aria-busy=\"true\">\n%s"
		"<script id=\"trace\" type=\"application/json\">",
		is_served ? "; connect-src 'self'" : "", page_style, page_body);
	AUTO_FREE char *json = json_dumps(data->json, JSON_COMPACT);
	write_inside_script(json, out);
	fprintf(out, "</script>\n<script>\n%s</script>\n", page_script);
	for (size_t pack = 0; pack < data->packs.streams.count; pack++) {
		fprintf(out, "<script id=\"pack-%zu\" type=\"text/plain\">", pack);
		write_base64(&data->packs.streams.items[pack], out);
		fputs("</script>\n", out);
	}
	fputs("</html>\n", out);
}
