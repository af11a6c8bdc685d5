#include "cmds/cli/terminal.h"

#include <stdio.h>
#include <unistd.h>

#include "cmds/cli/general.h"

static FILE *pager;

bool terminal_wants_color(void)
{
	const char *refusal = getenv("NO_COLOR"), *kind = getenv("TERM");

	if (general.color != COLOR_AUTO)
		return general.color == COLOR_YES;
	return (pager || isatty(STDOUT_FILENO)) && !(refusal && *refusal) &&
	       !(kind && !strcmp(kind, "dumb"));
}

void terminal_start_pager(void)
{
	const char *chosen = getenv("PAGER");

	if (general.no_pager || pager || !isatty(STDOUT_FILENO) || (chosen && !*chosen))
		return;
	fflush(stdout);
	/* Leave at once if it all fits, pass colours on, cut long lines and keep the screen. */
	setenv("LESS", "FRSX", false);
	/* NOLINTNEXTLINE(cert-env33-c): $PAGER is a shell command by convention. */
	pager = popen(chosen ?: "exec \"$(command -v less || command -v more || echo cat)\"", "we");
	if (pager)
		dup2(fileno(pager), STDOUT_FILENO);
}

void terminal_finish_pager(void)
{
	if (!pager)
		return;
	fflush(stdout);
	close(STDOUT_FILENO);
	pclose(TAKE(pager));
}
