#include "utils/trace/names.h"

#include <inttypes.h>

#include "utils/base/map.h"
#include "utils/base/text.h"

struct cached_name {
	char *unescaped;
	char *shown; /* the same pointer, unless something had to be escaped */
};

struct names {
	const struct catalog *catalog;
	enum demangle_mode mode;
	VEC(struct cached_name) cache;
	struct string_map symbols; /* -> its name to show */
};

struct names *names_new(const struct catalog *catalog, enum demangle_mode mode)
{
	struct names *names = NEW(struct names);

	names->catalog = catalog;
	names->mode = mode;
	return names;
}

void names_free(struct names *names)
{
	if (!names)
		return;
	VEC_FOR_EACH (name, &names->cache) {
		if (name->shown != name->unescaped)
			free(name->shown);
		free(name->unescaped);
	}
	VEC_FREE(&names->cache);
	VEC_FOR_EACH (entry, &names->symbols.entries)
		free((char *)(uintptr_t)entry->value);
	string_map_free(&names->symbols);
	free(names);
}

static struct cached_name make_name(const struct names *names, uint32_t index)
{
	const struct function *function = &names->catalog->functions.items[index];
	uint64_t address = names->catalog->names_by_loaded_address ?
				   catalog_shown_address(names->catalog, index, NO_INDEX) :
				   function->address + function->hook_offset;
	char *unescaped = function_name_to_show(function->name, address, names->mode);
	AUTO_FREE char *shown = text_for_terminal(unescaped);

	return (struct cached_name){ unescaped,
				     strcmp(shown, unescaped) ? TAKE(shown) : unescaped };
}

static const struct cached_name *cached(struct names *names, uint32_t function)
{
	if (UNLIKELY(function >= names->cache.count))
		VEC_RESIZE(&names->cache, names->catalog->functions.count);
	struct cached_name *name = &names->cache.items[function];

	if (UNLIKELY(!name->shown))
		*name = make_name(names, function);
	return name;
}

const char *names_function(struct names *names, uint32_t function)
{
	return cached(names, function)->shown;
}

const char *names_function_unescaped(struct names *names, uint32_t function)
{
	return cached(names, function)->unescaped;
}

const char *names_symbol(struct names *names, const char *symbol, size_t length)
{
	AUTO_FREE char *key = copy_prefix(symbol, length);
	struct string_map_entry *entry = string_map_at(&names->symbols, key);

	if (!entry->value)
		entry->value = (uintptr_t)demangle(key, names->mode);
	return (const char *)(uintptr_t)entry->value;
}

char *function_name_to_show(const char *symbol, uint64_t address, enum demangle_mode mode)
{
	return symbol[0] ? demangle(symbol, mode) : format_string("<%" PRIx64 ">", address);
}

const char *names_lacking_module(const struct catalog *catalog)
{
	AUTO_FREE size_t *by_module = NEW_ARRAY(size_t, catalog->modules.count);
	size_t own = 0, nameless = 0, worst = 0;

	VEC_FOR_EACH (function, &catalog->functions) {
		/* Code in no file, such as "[unknown]", has no symbols to be had. */
		if (function->library || function->module >= catalog->modules.count ||
		    *catalog->modules.items[function->module].path == '[')
			continue;
		own++;
		if (*function->name)
			continue;
		nameless++;
		if (++by_module[function->module] > by_module[worst])
			worst = function->module;
	}
	return nameless > own / 2 ? catalog->modules.items[worst].path : NULL;
}
