# Fills in the man page's template. A line "@OPTIONS SUBCOMMAND" becomes the options in that
# subcommand's --help, so that the two cannot differ. Each option is described once.
function escaped(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	return "\\&" text
}

function print_options(subcommand,    command, line, option, wanted, count) {
	command = "ARGP_HELP_FMT=rmargin=1000,opt-doc-col=60 " btprof " " subcommand " --help"
	while ((command | getline line) > 0) {
		if (line ~ /^ [A-Z].*:$/) {
			heading = substr(line, 2, length(line) - 2)
		} else if (line ~ /^(  -[A-Za-z]|      --)/ && length(line) > 60) {
			count++
			option = substr(line, 1, 60)
			gsub(/^ +| +$/, "", option)
			if (described[line]++)
				continue
			if (heading && !subcommand)
				print ".SS " heading
			heading = ""
			print ".TP\n.B " escaped(option) "\n" escaped(substr(line, 61))
		}
	}
	if (close(command) || !count)
		exit 1
}

$1 == "@OPTIONS" { print_options($2); next }
{ sub(/@VERSION@/, version); print }
