/* Gives each child that shares its parent's thread pointer a place: see clone_children.h. */
#pragma once

/* For a raw system call, whose child finds its place at its first event. */
void clone_foresee(int flags);
