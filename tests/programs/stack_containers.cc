// Ordinary C++: containers, strings, regular expressions and exceptions.
#include <algorithm>
#include <ctime>
#include <map>
#include <regex>
#include <stdexcept>
#include <string>
#include <vector>

static size_t count_words(int seed)
{
	static const std::regex pattern("[1-5]+7");
	std::map<std::string, int> counts;
	std::vector<std::string> words;
	for (int i = 0; i < 2000; i++)
		words.push_back("word number " + std::to_string(i * 7919 % 1009 + seed));
	std::sort(words.begin(), words.end());
	for (const std::string &word : words) {
		try {
			if (std::regex_search(word, pattern))
				throw std::runtime_error(word);
		} catch (const std::runtime_error &) {
			counts[word]++;
		}
	}
	return counts.size();
}

int main()
{
	size_t total = 0;
	for (int seed = 0; !seed || std::clock() < CLOCKS_PER_SEC; seed++)
		total += count_words(seed % 100);
	return total == 0;
}
