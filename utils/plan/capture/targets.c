#include "utils/plan/capture/targets.h"

#define LARGEST_SCALAR 16

/* Bytes that values lie in: those of a target, or an argument's registers and stack. */
struct holder {
	uint32_t source; /* SOURCE_NONE for the latter */
	struct aggregate_place pieces;
	uint32_t base;
};

struct builder {
	struct target_list *list;
	enum item_role role;
};

static struct holder holder_of(uint32_t source)
{
	return (struct holder){ .source = source };
}

/* As many of them as the limits allow. A result has all that it can have anyway. */
static void request_bytes(struct builder builder, struct value_place place, uint32_t size)
{
	struct capture_request *request = builder.list->request;
	uint32_t word_size = builder.list->word_size, end = place.offset + size;
	uint32_t words = MIN((end + word_size - 1) / word_size, CAPTURE_WORD_LIMIT);

	end = MIN(end, CAPTURE_FLOAT_BYTES);
	if (builder.role == ITEM_RESULT)
		return;
	if (place.is_in_floats)
		request->float_bytes = (uint8_t)MAX(request->float_bytes, end);
	else
		request->word_count = (uint16_t)MAX(request->word_count, words);
}

/* Of bytes that have to be side by side. */
static struct location locate(struct builder builder, const struct holder *holder, uint32_t offset,
			      uint32_t size)
{
	const struct aggregate_place *pieces = &holder->pieces;

	offset += holder->base;
	if (holder->source || !pieces->piece_size)
		return (struct location){ holder->source, offset };
	uint32_t first = offset / pieces->piece_size;
	uint32_t last = (offset + MAX(size, 1) - 1) / pieces->piece_size;

	if (last >= pieces->piece_count)
		return (struct location){ SOURCE_NONE, 0 };
	struct value_place place = pieces->pieces[first];

	for (uint32_t i = first + 1; i <= last; i++) {
		if (pieces->pieces[i].is_in_floats != place.is_in_floats ||
		    pieces->pieces[i].offset != place.offset + (i - first) * pieces->piece_size)
			return (struct location){ SOURCE_NONE, 0 };
	}
	place.offset += offset % pieces->piece_size;
	request_bytes(builder, place, size);
	return (struct location){ place.is_in_floats ? SOURCE_FLOATS : SOURCE_WORDS, place.offset };
}

/* Gives its source. The pointer has to be in the words, or in the last target of its level. */
static uint32_t add_target(struct target_list *list, struct location pointer,
			   struct capture_target target)
{
	uint32_t bytes = target_is_string(target) ? CAPTURE_STRING_SIZE : target.size;
	uint32_t level =
		pointer.source < SOURCE_FIRST_TARGET ?
			0 :
			list->targets.items[pointer.source - SOURCE_FIRST_TARGET].level + 1;

	if (pointer.source == SOURCE_NONE || pointer.source == SOURCE_FLOATS ||
	    pointer.offset > UINT16_MAX || level >= CAPTURE_LEVEL_LIMIT ||
	    list->targets.count >= list->limit || list->bytes + bytes > CAPTURE_TARGET_BYTES)
		return SOURCE_NONE;
	target.level = level;
	target.pointer_at = (uint16_t)pointer.offset;
	list->bytes += bytes;
	VEC_PUSH(&list->targets, target);
	return SOURCE_FIRST_TARGET + (uint32_t)list->targets.count - 1;
}

static uint32_t add_bytes(struct target_list *list, struct location pointer, uint32_t offset,
			  uint32_t size)
{
	return add_target(list, pointer,
			  (struct capture_target){ .size = MIN(size, CAPTURE_STRUCT_SIZE),
						   .kind = TARGET_BYTES,
						   .offset = offset });
}

/* Of its own bytes. */
static uint32_t extent_of(const struct target_list *list, const struct capture_item *item)
{
	if (item->bit_count)
		return (item->first_bit + item->bit_count + 7U) / 8;
	if (item->is_indirect || (item_is_string(item) && item->text_form == TEXT_POINTER))
		return list->word_size;
	return item->type == VALUE_STRUCT || item_is_string(item) ? item->type_size : item->size;
}

static void add_text(struct builder builder, struct capture_item *item, const struct holder *object)
{
	struct target_list *list = builder.list;
	struct capture_target target = { .size = list->string_size, .kind = TARGET_STRING };

	item->text_pointer = locate(builder, object, item->pointer_at, list->word_size);
	if (item->text_form >= TEXT_COUNTED) {
		struct location length = locate(builder, object, item->length_at, list->word_size);

		if (length.source != item->text_pointer.source)
			return;
		target.kind = item->text_form == TEXT_LIBCXX ? TARGET_LONG_LIBCXX : TARGET_COUNTED;
		target.length_at = (uint16_t)length.offset;
	}
	item->target = add_target(list, item->text_pointer, target);
}

static bool is_plain(const struct capture_item *item)
{
	const unsigned types = 1U << VALUE_AUTO | 1U << VALUE_SIGNED | 1U << VALUE_UNSIGNED |
			       1U << VALUE_HEX | 1U << VALUE_DECLARED | 1U << VALUE_POINTER |
			       (item->text_form == TEXT_POINTER ? 1U << VALUE_STRING : 0);

	return (types >> item->type & 1) && (item->size == 4 || item->size == 8) &&
	       !item->bit_count && !item->failure && !item->path.count && !item->fields.count;
}

/* It lies `offset` bytes into the holder. A field's own offset is from the holder's base. */
static void add_value(struct builder builder, struct capture_item *item, struct holder holder,
		      uint32_t offset, bool is_field)
{
	struct target_list *list = builder.list;
	struct holder object = holder;

	bool is_in_pieces = !item->is_indirect &&
			    (item->type == VALUE_STRUCT || item->text_form >= TEXT_OBJECT);

	item->at = locate(builder, &holder, offset, is_in_pieces ? 1 : extent_of(list, item));
	item->is_plain = is_plain(item);
	if (item->type == VALUE_POINTER)
		item->target = add_target(list, item->at,
					  (struct capture_target){ .size = TARGET_SYMBOL_SIZE,
								   .kind = TARGET_SYMBOL });
	if (item->is_indirect || (item->type == VALUE_POINTER && item->fields.count)) {
		item->object = add_bytes(list, item->at, 0, item->type_size);
		object = holder_of(item->object);
	} else if (!is_field || item_is_string(item)) {
		object.base += offset;
	}
	if (item_is_string(item) && item->text_form != TEXT_ARRAY)
		add_text(builder, item, &object);
	item->is_plain &= item->type != VALUE_STRING || item->target;
	VEC_FOR_EACH (field, &item->fields)
		add_value(builder, field, object, field->offset, true);
}

static void follow_path(struct builder builder, struct capture_item *item)
{
	struct target_list *list = builder.list;
	struct location pointer = item->root;

	for (size_t i = 0; i < item->path.count; i++) {
		bool is_last = i + 1 == item->path.count;
		uint32_t offset = item->path.items[i];
		/* Only as far as its NUL, since it may be far larger than its text. */
		struct capture_target text = { .size = MIN(item->type_size ?: UINT32_MAX,
							   list->string_size),
					       .kind = TARGET_STRING,
					       .offset = offset };

		if (is_last && item->text_form == TEXT_ARRAY)
			pointer.source = item->target = add_target(list, pointer, text);
		else
			pointer.source =
				add_bytes(list, pointer, offset,
					  is_last ? extent_of(list, item) : list->word_size);
		pointer.offset = 0;
		item->first_step = i ? item->first_step : pointer.source;
	}
	add_value(builder, item, holder_of(pointer.source), 0, false);
}

void targets_add_item(struct target_list *list, struct capture_item *item, enum item_role role)
{
	const struct aggregate_place *aggregate = &item->aggregate;
	bool is_in_pieces = aggregate->piece_size && !aggregate->is_indirect;
	struct holder holder = { .pieces = is_in_pieces ?
						   *aggregate :
						   in_one_piece(item->place, LARGEST_SCALAR) };
	struct builder builder = { list, role };
	uint32_t offset = item->offset;

	if (item->path.count || role == ITEM_OUTPUT)
		item->root = locate(builder, &holder, offset, list->word_size);
	if (role == ITEM_OUTPUT) {
		item->root.source = add_target(
			list, item->root,
			(struct capture_target){ .size = list->word_size, .kind = TARGET_KEPT });
		item->root.offset = offset = 0;
		holder = holder_of(item->root.source);
	}
	if (item->path.count) {
		follow_path(builder, item);
		return;
	}
	for (uint32_t i = 0;
	     item->type == VALUE_STRUCT && is_in_pieces && i < aggregate->piece_count; i++)
		request_bytes(builder, aggregate->pieces[i],
			      MIN(aggregate->piece_size, CAPTURE_STRUCT_SIZE));
	add_value(builder, item, holder, offset, false);
}
