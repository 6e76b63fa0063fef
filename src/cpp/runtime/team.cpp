#include "runtime/team.h"

#include <bit>
#include <numeric>

namespace pyboost {

// Doubling needs a power of two, so the first ranks pair off, and one of each pair stands for both.
Team::Team(size_t rank, size_t size, std::unique_ptr<Link> link)
    : rank_(rank), link_(std::move(link)) {
  if (rank >= size) throw std::invalid_argument("a rank must be below the team's size");
  const size_t seats = std::bit_floor(size), pairs = size - seats;
  const bool is_paired = rank < 2 * pairs;
  if (is_paired && rank % 2 == 1) {
    steps_.push_back({rank - 1, true, Use::as_result});
    return;
  }
  if (is_paired) steps_.push_back({rank + 1, false, Use::as_upper});
  const size_t seat = is_paired ? rank / 2 : rank - pairs;
  for (size_t bit = 1; bit < seats; bit *= 2) {
    const size_t other = seat ^ bit;
    steps_.push_back(
        {other + std::min(other, pairs), true, other < seat ? Use::as_lower : Use::as_upper});
  }
  if (is_paired) steps_.push_back({rank + 1, true, Use::nothing});
}

const Team& Team::alone() {
  static const Team team(0, 1, nullptr);
  return team;
}

size_t Team::max(size_t value) const {
  std::vector<size_t> values{value};
  join(values);
  return std::ranges::max(values);
}

Team::Place Team::place(size_t count) const {
  std::vector<size_t> counts{count};
  join(counts);
  return {std::reduce(counts.begin(), counts.begin() + rank_),
          std::reduce(counts.begin(), counts.end())};
}

}  // namespace pyboost
