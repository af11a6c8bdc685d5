#!/bin/sh
# shellcheck disable=SC1091,SC2154 # run.py writes /settings
# In a virtual machine, this stands for a compiler or one of its tools. The host runs the real one,
# some thirty times as fast, on files that are in the shared directories.
. /settings
exec 3>/dev/shm/on_host.lock
flock 3
exec 4<>/dev/tools
case " $* " in *' - '*) cat ;; esac >"$work/stdin"
printf '%s\0' "$(($# + 2))" "$PWD" "${0##*/}" "$@" >&4
read -r status <&4
[ ! -s "$work/stdout" ] || cat "$work/stdout"
[ ! -s "$work/stderr" ] || cat "$work/stderr" >&2
exit "$status"
