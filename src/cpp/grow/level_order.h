// A category's levels, sorted by their own leaf values. The best subset is a cut in that order.
#pragma once

#include <array>
#include <span>

#include "data/feature.h"
#include "grow/cell.h"

namespace pyboost {

template <class Width>
using LevelCells = std::array<typename Width::Cell, kMaxSubsetLevels>;

struct LevelOrder {
  std::array<uint8_t, kMaxSubsetLevels> codes;
  size_t size = 0;

  // Only the levels that have rows. `running` holds running totals by code.
  template <class Width>
  static LevelOrder of(const typename Width::Cell* running, size_t levels, double lambda) {
    LevelOrder order;
    std::array<double, kMaxSubsetLevels> ratios;
    for (size_t code = 0; code < levels; ++code) {
      const Sums sums = Width::unpack(own_cell(running, code));
      if (sums.h == 0) continue;
      const double ratio = static_cast<double>(sums.g) / (static_cast<double>(sums.h) + lambda);
      size_t place = order.size++;
      for (; place > 0 && ratios[place - 1] > ratio; --place) {
        ratios[place] = ratios[place - 1], order.codes[place] = order.codes[place - 1];
      }
      ratios[place] = ratio, order.codes[place] = code;
    }
    return order;
  }

  template <class Width>
  LevelCells<Width> running_totals(const typename Width::Cell* running) const {
    LevelCells<Width> in_order{};
    typename Width::Cell sum{};
    for (size_t i = 0; i < size; ++i) in_order[i] = sum += own_cell(running, codes[i]);
    return in_order;
  }

  // Of all `levels`, those that are not in the order go where missing values do.
  uint64_t right_levels(size_t cut, bool missing_left, size_t levels) const {
    uint64_t left = 0, right = 0;
    for (size_t i = 0; i < size; ++i) (i > cut ? right : left) |= uint64_t{1} << codes[i];
    return missing_left ? right : ~left & ((uint64_t{1} << levels) - 1);
  }

 private:
  template <class Cell>
  static Cell own_cell(const Cell* running, size_t code) {
    return code > 0 ? running[code] - running[code - 1] : running[0];
  }
};

}  // namespace pyboost
