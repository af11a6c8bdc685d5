/* The recorder's side of utils/protocol/fd_socket.h. Only the program and its descendants are
 * served. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct fd_socket;

/* Serves `root` and the processes below it. NULL, with errno set, on failure. */
struct fd_socket *fd_socket_open(const char *name, uint32_t cookie, pid_t root);
/* Serves another root too, and listens in the network namespace of its thread `tid`. Takes NULL. */
void fd_socket_serve_also(struct fd_socket *fd_socket, pid_t root, pid_t tid);
/* These take NULL. The descriptor must stay open as long as the fd socket. */
void fd_socket_offer(struct fd_socket *fd_socket, int descriptor, bool is_writable);
/* A file with that inode number that was handed in, for the caller to close, or -1. */
int fd_socket_take(struct fd_socket *fd_socket, uint64_t inode);
void fd_socket_close(struct fd_socket *fd_socket);
