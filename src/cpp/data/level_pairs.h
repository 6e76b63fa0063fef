// The pairs of levels that training rows have in two columns. A pair's code is its place among
// them.
#pragma once

#include <cstdint>
#include <vector>

#include "data/table.h"
#include "runtime/team.h"

namespace pyboost {

struct ColumnPair {
  uint32_t first = 0, second = 0;

  bool operator==(const ColumnPair&) const = default;
};

struct LevelPairs {
  ColumnPair columns;
  // Level i of the first column comes with the rising levels from seconds[starts[i]] on.
  std::vector<uint32_t> starts, seconds;

  // Every code in the table's two columns must be in range.
  static LevelPairs of(const Table& table, ColumnPair columns, size_t first_levels);

  // Takes in the other processes' pairs. If there are over `most`, it keeps only some more than
  // that.
  void unite(const Team& team, size_t most);

  // The code of a pair of cells, or -1 if no training row had it.
  double code(double first, double second) const {
    if (!(first >= 0 && first < static_cast<double>(starts.size() - 1) && second >= 0 &&
          second < 0x1p32)) {
      return -1;
    }
    const auto level = static_cast<uint32_t>(first), wanted = static_cast<uint32_t>(second);
    size_t place = starts[level], count = starts[level + 1] - place;
    if (count == 0) return -1;
    // Branches here could not be predicted.
    for (; count > 1; count -= count / 2) {
      place += seconds[place + count / 2] <= wanted ? count / 2 : 0;
    }
    return seconds[place] == wanted ? static_cast<double>(place) : -1;
  }

  bool is_sound() const;
  bool operator==(const LevelPairs&) const = default;
};

}  // namespace pyboost
