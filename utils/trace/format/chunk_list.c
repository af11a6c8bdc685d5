#include "utils/trace/format/chunk_list.h"

#include "utils/trace/format/records.h"

void chunk_list_add(struct chunk_list *list, const struct chunk_entry *entry)
{
	struct chunk_totals *totals = &list->totals;

	if (totals->chunks % CHUNKS_PER_PAGE == 0) {
		VEC_PUSH(&list->page_starts, list->packed.count);
		list->last = (struct chunk_entry){ 0 };
	}
	chunk_entry_put(&list->packed, entry, &list->last);
	list->last = *entry;
	if (!totals->chunks++)
		totals->first_ticks = entry->first_ticks;
	totals->last_ticks = entry->last_ticks;
	totals->events += MAX(entry->events, 1);
	totals->calls += entry->calls;
	totals->bytes += entry->size;
	totals->flags |= entry->flags;
}

void chunk_list_free(struct chunk_list *list)
{
	VEC_FREE(&list->packed);
	VEC_FREE(&list->page_starts);
}

bool chunk_list_read_page(const struct chunk_list *list, uint64_t position, struct chunk_page *page)
{
	if (position >= list->totals.chunks)
		return false;
	size_t start = list->page_starts.items[position / CHUNKS_PER_PAGE];

	return chunk_page_take(cursor_of(list->packed.items + start, list->packed.count - start),
			       position, list->totals.chunks, page);
}

bool chunk_page_take(struct cursor in, uint64_t position, uint64_t chunks, struct chunk_page *page)
{
	struct chunk_entry entry = { 0 };

	page->first = position - position % CHUNKS_PER_PAGE;
	page->count = 0;
	size_t count = MIN(chunks - page->first, CHUNKS_PER_PAGE);

	for (size_t i = 0; i < count; i++) {
		if (!chunk_entry_take(&in, &entry))
			return false;
		page->entries[i] = entry;
	}
	page->count = count;
	return true;
}
