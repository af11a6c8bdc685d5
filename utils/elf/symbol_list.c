#include "utils/elf/symbol_list.h"

#include <ctype.h>

#include "utils/base/by_address.h"
#include "utils/base/text.h"

#define COUNT_LINE "# symbols: "
#define BUILD_ID_LINE "# build-id: "

/* "ADDRESS TYPE name", or in later versions "ADDRESS SIZE TYPE name". */
static bool take_symbol(struct symbol_list *list, char *line)
{
	char *at;
	struct listed_symbol symbol = { .address = strtoull(line, &at, 16) };

	if (at[0] == ' ' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]))
		symbol.size = strtoull(at, &at, 16);
	if (at == line || at[0] != ' ' || !at[1] || at[2] != ' ')
		return false;
	symbol.type = at[1];
	symbol.name = at + 3;
	VEC_PUSH(&list->symbols, symbol);
	return true;
}

struct error *symbol_list_read(const char *path, struct symbol_list *list)
{
	uint64_t stated = 0;

	*list = (struct symbol_list){ 0 };
	TRY(text_file_open(path, GIB, &list->file));
	for (char *line; (line = text_file_line(&list->file));) {
		if (text_starts_with(line, COUNT_LINE))
			stated = strtoull(line + strlen(COUNT_LINE), NULL, 10);
		else if (text_starts_with(line, BUILD_ID_LINE))
			list->build_id = line + strlen(BUILD_ID_LINE);
		else if (*line != '#' && !take_symbol(list, line))
			list->damage = list->damage ?: line;
	}
	if (list->symbols.count < stated)
		list->damage = list->damage ?: list->file.next;
	return NULL;
}

void symbol_list_free(struct symbol_list *list)
{
	text_file_close(&list->file);
	VEC_FREE(&list->symbols);
}

/* Of several names for one address, the first stands. One with no size runs up to the next. */
void symbol_list_settle(struct symbol_list *list, uint16_t machine)
{
	size_t kept = 0;

	VEC_FOR_EACH (symbol, &list->symbols) {
		if (strchr("TtWw", symbol->type))
			symbol->address = symbol_list_code_address(symbol->address, machine);
	}
	SORT_BY_ADDRESS(&list->symbols);
	VEC_FOR_EACH (symbol, &list->symbols) {
		struct listed_symbol *previous = kept ? &list->symbols.items[kept - 1] : NULL;

		if (previous && previous->address == symbol->address) {
			if (previous->type == '?')
				*previous = *symbol;
			continue;
		}
		if (previous && !previous->size)
			previous->size = symbol->address - previous->address;
		list->symbols.items[kept++] = *symbol;
	}
	list->symbols.count = kept;
}

const struct listed_symbol *symbol_list_at(const struct symbol_list *list, uint64_t offset)
{
	const struct listed_symbol *symbol = LAST_UP_TO(&list->symbols, offset);

	return symbol && symbol->type != '?' && offset - symbol->address < symbol->size ? symbol :
											  NULL;
}
