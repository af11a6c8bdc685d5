/* The flight recorder's memory: the newest chunks, and what it takes to start reading at them. */
#pragma once

#include "utils/trace/format/files.h"

struct window;

struct window *window_new(uint64_t size);
void window_free(struct window *window);
/* Adds a chunk, and drops the oldest until the rest fit. */
void window_add(struct window *window, const struct chunk_entry *entry, const byte_vec *body);
/* The tick of the latest event that was dropped, or 0 if none was. */
uint64_t window_dropped_until(const struct window *window);
/* Gives `files` the chunks held. Each task's first comes after one that has its whole stack. */
void window_write(struct window *window, struct trace_files *files);
/* The task's last chunk has been added. */
void window_end_task(struct window *window, uint32_t task);
