#compdef tracer
# Completion for tracer. tracer itself knows what fits: see cmds/help/help.h.

local -a lines candidates plain=("${(@Q)words[1,CURRENT-1]}" "${(Q)PREFIX}")
plain=("${(@)plain/#\~\//$HOME/}")
lines=("${(@f)$("$plain[1]" help --complete -- "${(@)plain[2,-1]}" 2>/dev/null)}")
[[ -z $lines[2] ]] || compset -p $#lines[2]

case $lines[1] in
directories) _files -/ ;;
programs) _command_names -e ;;
files) _files ;;
words)
	candidates=("${(@)${(@)${(@)lines[3,-1]//\\/\\\\}//:/\\:}/$'\t'/:}")
	_describe tracer candidates
	;;
esac
