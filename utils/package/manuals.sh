#!/bin/sh
# manuals.sh MANDIR DOCDIR TRACER...: writes the manual pages, from the option tables of the tracer
# that the last words run and from the description of the trace format.
set -eu
umask 022
mandir=$1
docdir=$2
shift 2

if ! command -v lowdown >/dev/null; then
	echo "the manual pages need lowdown; install it, or run ./configure --install-deps" >&2
	exit 1
fi
commands=$("$@" help --list)
"$@" help --man >"$mandir/man1/tracer.1"
for command in $commands; do
	"$@" help --man "$command" >"$mandir/man1/tracer-$command.1"
done
{
	echo "'\\\" t"
	# The title gives way to a NAME section, and the other headings move up a level.
	sed -e '1c# NAME\ntracer.data - the format of a trace\n\n# DESCRIPTION' -e 's/^##/#/' \
		"$docdir/trace-format.md" |
		lowdown -s -Tman --out-no-smarty -m title=TRACER.DATA -m section=5 -m source=tracer \
			-m 'volume=Tracer Manual'
} >"$mandir/man5/tracer.data.5"
