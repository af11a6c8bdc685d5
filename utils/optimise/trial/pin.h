/*
 * inotify watches an inode. 9p, which WSL and many virtual machines share folders by, makes a new
 * one each time that it looks a name up, unless the name is in use. A watch there sees nothing
 * until a descriptor pins the name. Another hard link is another inode too.
 */
#pragma once

#include <stdbool.h>

bool needs_pin_for_inotify(const char *path);
/* Call it before adding the watch. Gives a descriptor to keep, or -1. */
int pin_for_inotify(const char *path);
