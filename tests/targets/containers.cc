// The containers of libstdc++, in a function that waits.
#include <array>
#include <complex>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "target.h"

namespace other
{
// Another library's, of the same name.
template <typename T> struct vector {
    T first;
};
} // namespace other

struct point {
    int x, y;
};

static void hold()
{
    std::vector<int> numbers{1, 2, 3}, none, many(1000, 7);
    std::vector<std::vector<std::string>> nested{{"a", "b"}, {}};
    std::vector<bool> flags{true};
    std::array<short, 2> pair{4, 5};
    std::deque<int> queue{2, 3};
    std::list<long double> chain{1.5, 2.5};
    std::set<int> sorted{5, 1, 4, 2, 3};
    std::map<std::string, point> places{{"home", {1, 2}}, {"away", {3, 4}}};
    std::unordered_set<int> bag{9};
    std::unordered_map<int, long double> rates{{3, 0.5}};
    std::unordered_map<int, std::complex<double>> waves{{4, {1, 2}}};
    std::optional<int> some = 6, nothing;
    auto owned = std::make_unique<point>(point{7, 8});
    auto shared = std::make_shared<int>(9);
    other::vector<int> foreign{1};
    queue.push_front(1);
    READY();
    pause();
}

int main()
{
    hold();
}
