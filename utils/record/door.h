/* The recorder's side of utils/base/door.h. Only the program and its descendants are served. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct door;

/* Serves `root` and the processes below it. NULL, with errno set, on failure. */
struct door *door_open(const char *name, uint32_t cookie, pid_t root);
/* These take NULL. The descriptor must stay open as long as the door. */
void door_offer(struct door *door, int descriptor, bool is_writable);
/* A file with that inode number that was handed in, for the caller to close, or -1. */
int door_take(struct door *door, uint64_t inode);
void door_close(struct door *door);
