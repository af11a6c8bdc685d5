# shellcheck shell=bash
# Completion for tracer, through bash-completion. tracer itself knows what fits: see cmds/help/help.h.

_tracer()
{
	local cur words cword kind prefix word
	# shellcheck disable=SC2034 # _init_completion sets it
	local prev
	_init_completion -n =:@ || return

	local -a plain=("${words[@]:0:cword}" "$cur")
	plain=("${plain[@]//[\\\"\']/}")
	plain=("${plain[@]/#\~\//$HOME/}")
	{
		read -r kind
		IFS= read -r prefix
		# Names from a trace are quoted, and never expanded.
		while IFS=$'\t' read -r word _; do
			[[ $cur == [\"\']* ]] || printf -v word %q "$word"
			COMPREPLY+=("$prefix$word")
		done
	} < <("${plain[0]}" help --complete -- "${plain[@]:1}" 2>/dev/null)

	if [[ $kind == words ]]; then
		# Readline replaces only what follows the last of its separators.
		COMPREPLY=("${COMPREPLY[@]#"${cur%"${cur##*[=:]}"}"}")
		return
	fi
	cur=${cur#"$prefix"}
	if [[ $kind == directories ]]; then
		_filedir -d
	elif [[ $kind == programs && $cur != */* ]]; then
		mapfile -t COMPREPLY < <(compgen -c -- "$cur")
	else
		_filedir
	fi
}

complete -F _tracer tracer
