# shellcheck shell=bash
# Completion for btprof. Options come from --help, and function names from `btprof list`.

# The process or program that the command line traces, as arguments for `btprof list`.
_btprof_target() {
	local i
	for ((i = 1; i < ${#words[@]} - 1; i++)); do
		case ${words[i]} in
		-p | --pid) target=(-p "${words[i + 1]%%,*}") ;;
		-p[0-9]*) target=("${words[i]%%,*}") ;;
		--pid=*) target=("${words[i]%%,*}") ;;
		--) target=("$(type -P -- "${words[i + 1]}")") ;;
		*) continue ;;
		esac
		return
	done
	return 1
}

# Completes the last item of a comma-separated list.
_btprof_functions() {
	local -a target
	local item=${cur##*,} name
	local before=${cur%"$item"} object=
	_btprof_target || return
	if [[ $item =~ ^([^:]+:)([^:].*)?$ ]]; then
		object=${BASH_REMATCH[1]} item=${item#"${BASH_REMATCH[1]}"}
	fi
	# Names come from the target, so they are quoted and never expanded.
	while IFS= read -r name; do
		name=${name%%(*}
		[[ $name && $name == "$item"* ]] && printf -v name %q "$name" &&
			COMPREPLY+=("$before$object$name")
	done < <("${words[0]}" list --names "${target[@]}" "$object$item*" 2>/dev/null)
	__ltrim_colon_completions "$cur"
}

_btprof() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split i
	_init_completion -s -n : || return
	for ((i = 1; i < cword; i++)); do
		if [[ ${words[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done

	local subcommands='top report compare list control doctor' subcommand=
	[[ $cword -gt 1 && " $subcommands " == *" ${words[1]} "* ]] && subcommand=${words[1]}
	case $prev in
	-p | --pid) _pids ;;
	-f | --functions | -x | --exclude | --within | --lines) _btprof_functions ;;
	--user) _usergroup -u ;;
	*)
		if [[ $cur == -* ]]; then
			mapfile -t COMPREPLY < <("${words[0]}" ${subcommand:+"$subcommand"} --help |
				sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p' | grep -e "^${cur//[^a-z-]/}")
		elif ((cword == 1)); then
			mapfile -t COMPREPLY < <(compgen -W "$subcommands" -- "$cur")
		else
			_filedir
		fi
		;;
	esac
}

complete -F _btprof btprof
