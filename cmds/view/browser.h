/* Starts the user's browser, on a desktop or if BROWSER is set. */
#pragma once

void browser_open_file(const char *path);
/*
 * For an address that holds a secret. It writes a private file that leads there, since every user
 * can read a command line. Gives that file's path, which the caller removes and frees, or NULL.
 */
char *browser_open_secret_url(const char *url);
