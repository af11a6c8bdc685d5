/*
 * inotify watches an inode. 9p, which WSL and many virtual machines share folders by, makes a new
 * one each time that it looks a name up, unless the name is in use. A watch there sees nothing
 * until a descriptor pins the name. Another hard link is another inode too.
 */
#pragma once

#include <stdbool.h>

/* Whether any 9p folder is mounted. statfs() would give the type of the server's file system. */
bool inotify_needs_pins(void);
/* Call it before adding the watch. Gives a descriptor to keep, or -1. */
int pin_for_inotify(const char *path);
