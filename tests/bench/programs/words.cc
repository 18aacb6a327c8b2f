// Matches, parses and counts records with the C++ library. A bad record would throw, so
// btprof must probe exits; there is none, so that bpftrace's uretprobes do not crash the program.
#include "workload.h"

#include <map>
#include <regex>
#include <stdexcept>
#include <string>

TRACED static std::string make_record(long i)
{
	return "key" + std::to_string(i * 7919 % 503) + "=" + std::to_string(i);
}

TRACED static void count_record(const std::string &record, std::map<std::string, long> &sums)
{
	static const std::regex form("([a-z]+[0-9]*)=([0-9]+)");
	std::smatch parts;
	if (!std::regex_match(record, parts, form))
		throw std::invalid_argument(record);
	sums[parts[1]] += std::stol(parts[2]);
}

static void work(long count)
{
	std::map<std::string, long> sums;
	for (long i = 1; i <= count; i++)
		try {
			count_record(make_record(i), sums);
		} catch (const std::invalid_argument &) {
			sums["bad"]++;
		}
	KEEP(sums.size());
}

int main(int argc, char **argv)
{
	return serve(work);
}
