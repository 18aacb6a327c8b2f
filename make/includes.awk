# Checks that includes run one way. Each folder of user/ may include itself and those listed for it.
BEGIN {
	below["base"] = ""
	below["binary"] = "base"
	below["plan"] = below["target"] = below["python"] = "base binary"
	below["capture"] = "base"
	below["record"] = "base binary plan target python capture bpf"
	below["profile"] = "base capture"
	below["export"] = "base capture profile"
	below["top"] = "base capture profile export"
	below["cli"] = "base binary plan target python capture record profile export top"
	below["bpf"] = "" # libbpf's headers
}

match($0, /^#include ["<][a-z.]+\//) && split(FILENAME, path, "/") > 2 {
	folder = path[2]
	included = substr($0, 11, RLENGTH - 11)
	is_ours = included in below || $0 ~ /"/
	if (is_ours && !index(" " folder " " below[folder] " ", " " included " ")) {
		print FILENAME ":" FNR ": " folder "/ must not include " included "/"
		failed = 1
	}
}

END { exit failed }
