#include "data/level_pairs.h"

#include "data/row_groups.h"

namespace pyboost {

LevelPairs LevelPairs::of(const Table& table, ColumnPair columns, size_t first_levels) {
  std::vector<double> cells(table.rows());
  table.read(columns.first, {0, cells.size()}, cells.data());
  const RowGroups groups(std::span<const double>(cells), first_levels);
  table.read(columns.second, {0, cells.size()}, cells.data());

  LevelPairs pairs{columns, {0}, {}};
  std::vector<uint32_t>& seconds = pairs.seconds;
  for (size_t level = 0; level < first_levels; ++level) {
    for (const Row row : groups[level]) seconds.push_back(static_cast<uint32_t>(cells[row]));
    const auto own = seconds.begin() + pairs.starts.back();
    std::sort(own, seconds.end());
    seconds.erase(std::unique(own, seconds.end()), seconds.end());
    pairs.starts.push_back(seconds.size());
  }
  return pairs;
}

void LevelPairs::unite(const Team& team, size_t most) {
  if (team.is_alone()) return;
  std::vector<uint64_t> keys;
  for (uint64_t level = 0; level + 1 < starts.size() && keys.size() <= most; ++level) {
    for (size_t i = starts[level]; i < starts[level + 1]; ++i)
      keys.push_back(level << 32 | seconds[i]);
  }
  team.combine(keys, [&](std::vector<uint64_t>& lower, const std::vector<uint64_t>& upper) {
    std::vector<uint64_t> both;
    std::ranges::set_union(lower, upper, std::back_inserter(both));
    both.resize(std::min(both.size(), most + 1));
    lower = std::move(both);
  });
  std::ranges::fill(starts, 0);
  seconds.clear();
  for (const uint64_t key : keys)
    ++starts[(key >> 32) + 1], seconds.push_back(static_cast<uint32_t>(key));
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
}

bool LevelPairs::is_sound() const {
  if (starts.empty() || starts.front() != 0 || starts.back() != seconds.size() ||
      !std::ranges::is_sorted(starts)) {
    return false;
  }
  for (size_t level = 0; level + 1 < starts.size(); ++level) {
    const auto end = seconds.begin() + starts[level + 1];
    if (std::adjacent_find(seconds.begin() + starts[level], end, std::greater_equal{}) != end) {
      return false;
    }
  }
  return true;
}

}  // namespace pyboost
