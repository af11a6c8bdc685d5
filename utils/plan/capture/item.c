#include "utils/plan/capture/item.h"

void capture_item_free(struct capture_item *item)
{
	VEC_FREE(&item->enumerators);
	capture_items_free(&item->fields);
	VEC_FREE(&item->field_names);
	VEC_FREE(&item->path);
	free(item->type_name);
	free(item->expression);
}

void capture_items_free(capture_item_vec *items)
{
	VEC_FOR_EACH (item, items)
		capture_item_free(item);
	VEC_FREE(items);
}
