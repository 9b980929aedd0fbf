// A second unit, with templates, lambdas and a cold part, whose code lies in several ranges.
#include <algorithm>
#include <stdexcept>
#include <vector>

extern "C" int count(int limit)
{
	std::vector<int> values;
	int comparisons = 0;
	if (limit > 1000)
		throw std::range_error("too many");
	for (int i = 0; i < limit; i++)
		values.push_back(i * 7 % 5);
	std::sort(values.begin(), values.end(), [&](int a, int b) { return comparisons++, a > b; });
	return comparisons;
}
