#include "cmds/options/fields.h"

#include "utils/base/text.h"

static const char *name_of(struct field_names names, size_t row)
{
	return *(const char *const *)((const char *)names.rows + row * names.row_size);
}

/* uftrace's graph takes these long names too. */
static const char *short_name(const char *name)
{
	static const char *const pairs[][2] = { { "total-time", "total" },
						{ "self-time", "self" },
						{ "address", "addr" } };
	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		if (!strcmp(name, pairs[i][0]))
			return pairs[i][1];
	return name;
}

struct error *field_find(struct field_names names, const char *name, const char *what, size_t *row)
{
	AUTO_VEC VEC(char) list = { 0 };
	name = short_name(name);
	for (*row = 0; *row < names.count; (*row)++) {
		const char *known = name_of(names, *row);
		if (!strcmp(known, name))
			return NULL;
		VEC_PUSH(&list, ' ');
		VEC_APPEND_TEXT(&list, known);
	}
	return error_new("there is no %s '%s'; choose from%.*s", what, name, (int)list.count,
			 list.items);
}

struct error *fields_parse(struct field_names names, const char *text, uint64_t defaults,
			   uint64_t *chosen)
{
	*chosen = !text || *text == '+' ? defaults : 0;
	if (!text)
		return NULL;
	AUTO_FREE char *copy = copy_string(text + (*text == '+'));
	for (char *rest = copy; rest;) {
		const char *name = text_trim(strsep(&rest, ","));
		size_t row;
		if (!strcmp(name, "all")) {
			*chosen |= names.all ?: UINT64_MAX >> (64 - names.count);
		} else if (strcmp(name, "none") != 0) {
			TRY(field_find(names, name, "field", &row));
			*chosen |= 1ULL << row;
		}
	}
	return NULL;
}
