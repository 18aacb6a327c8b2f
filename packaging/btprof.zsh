#compdef btprof
# Completion for btprof. Options come from --help, and function names from `btprof list`.

# Completes the last item of a comma-separated list.
_btprof_functions() {
	local -a target names
	local object pid=${all_words[(i)(-p|--pid)]} command=${all_words[(i)--]}
	if (( pid < $#all_words )); then
		target=(-p ${all_words[pid + 1]%%,*})
	elif (( command < $#all_words )); then
		target=(${commands[$all_words[command + 1]]:-$all_words[command + 1]})
	else
		_message 'functions (give -p PID first to list them)'
		return
	fi
	compset -P '*,'
	if [[ $PREFIX == [^:]##:(|[^:]*) ]]; then
		object=${PREFIX%%:*}:
		compset -p $#object
	fi
	names=(${(f)"$($all_words[1] list --names $target "$object$PREFIX*" 2>/dev/null)"})
	compadd -qS , -- ${${names%%\(*}:#}
}

local -a all_words=($words) subcommands=(top report compare list control doctor) subcommand lines
local dashes=${words[(i)--]}
if (( dashes < CURRENT )); then
	shift $dashes words
	(( CURRENT -= dashes ))
	_normal
	return
fi
(( CURRENT > 2 )) && subcommand=(${(M)subcommands:#$words[2]})

case $words[CURRENT-1] in
-p | --pid) compset -P '*,'; _pids ;;
-f | --functions | -x | --exclude | --within | --lines) _btprof_functions ;;
--user) _users ;;
*)
	if [[ $PREFIX == -* ]]; then
		lines=(${(f)"$(ARGP_HELP_FMT=rmargin=1000,opt-doc-col=60 $words[1] $subcommand --help |
			sed -nE 's/^  (-., |    )(--[a-z-]+)[^ ]* +/\2:/p')"})
		_describe option lines
	elif (( CURRENT == 2 )); then
		compadd -a subcommands
	else
		_files
	fi
	;;
esac
