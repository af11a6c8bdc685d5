#include "utils/profile/tree/labels.h"

#include "utils/base/text.h"
#include "utils/trace/trace.h"

static uint32_t add_label(struct labels *labels, struct label label, const char *module_path)
{
	AUTO_FREE char *path = text_for_terminal(module_path);
	label.module = string_map_at(&labels->modules, path) - labels->modules.entries.items;
	label.name_length = strlen(label.name);
	VEC_PUSH(&labels->all, label);
	return labels->all.count - 1;
}

static void set_source(struct label *label, const struct function *function)
{
	bool is_known = function->source_file;
	label->source_file = is_known ? text_for_terminal(function_shown_source(function)) : NULL;
	label->source_path = is_known ? text_for_terminal(function->source_file) : NULL;
	label->source_line = function->source_line;
}

/* Statics of one name may lie in several files, and the first's would be wrong for the rest. */
static void drop_disputed_source(struct label *label, const struct function *function)
{
	if (!label->source_file || !function->source_file)
		return;
	AUTO_FREE char *file = text_for_terminal(function_shown_source(function));
	if (strcmp(file, label->source_file) != 0) {
		free(TAKE(label->source_file));
		free(TAKE(label->source_path));
		label->source_line = 0;
	}
}

uint32_t labels_add_function(struct labels *labels, const char *name, const struct catalog *catalog,
			     uint32_t function)
{
	struct string_map_entry *entry = string_map_at(&labels->by_name, name);
	const struct function *first = &catalog->functions.items[function];
	if (entry->value) {
		drop_disputed_source(&labels->all.items[entry->value - 1], first);
		return entry->value - 1;
	}
	const struct module *module = &catalog->modules.items[first->module];
	struct label label = {
		.name = copy_string(name),
		.symbol = text_for_terminal(first->name),
		.size = first->size,
		.address = catalog_shown_address(catalog, function, NO_INDEX),
		.in_program = module->is_executable && !first->library,
	};
	set_source(&label, first);
	entry->value = 1 + add_label(labels, label, module->path);
	return entry->value - 1;
}

uint32_t labels_add_variant(struct labels *labels, uint32_t label, const struct function *function,
			    uint64_t address)
{
	struct label variant = labels->all.items[label];
	set_source(&variant, function);
	variant.size = function->size;
	variant.address = address;
	variant.shared = label;
	VEC_PUSH(&labels->variants, variant);
	return labels->variants.count - 1;
}

uint32_t labels_add_program(struct labels *labels, const char *path)
{
	struct label label = { .name = text_for_terminal(text_base_name(path)),
			       .symbol = copy_string(""),
			       .is_root = true };
	return add_label(labels, label, path);
}

uint32_t labels_find(const struct labels *labels, const char *name)
{
	const uint64_t *position = string_map_find(&labels->by_name, name);
	return position ? *position - 1 : NO_INDEX;
}

void labels_free(struct labels *labels)
{
	VEC_FOR_EACH (label, &labels->all) {
		free(label->name);
		free(label->symbol);
		free(label->source_file);
		free(label->source_path);
	}
	VEC_FREE(&labels->all);
	VEC_FOR_EACH (variant, &labels->variants) {
		free(variant->source_file);
		free(variant->source_path);
	}
	VEC_FREE(&labels->variants);
	string_map_free(&labels->by_name);
	string_map_free(&labels->modules);
}

bool label_is_schedule(const struct label *label)
{
	return text_starts_with(label->name, SCHEDULE_NAME);
}
