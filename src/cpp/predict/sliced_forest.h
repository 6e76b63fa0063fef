// A forest compiled for bit-sliced scoring: the way for many rows.
//
// A block's numbers become one-byte bins, among the forest's own thresholds. Each distinct test
// then becomes a plane, with one bit per row, and a node costs about one bitwise select on planes.
// That gives each row's leaf number. So that the planes stay in cache, consecutive trees form a
// stage, and each stage makes the planes that it needs.
#pragma once

#include <vector>

#include "data/bin_search.h"
#include "model/forest.h"
#include "predict/plane_kernels.h"

namespace pyboost {

struct SlicedForest {
  static constexpr size_t kMaxLeaves = 4096;

  // Compiles `trees`, which are then numbered from 0. None may have more than kMaxLeaves leaves.
  SlicedForest(const Forest& forest, Range trees);
  SlicedForest(const SlicedForest&) = delete;

  // A feature that the trees test. A number has a search for every kMaxThresholds thresholds. For a
  // level, `marks` gives the plane that marks its rows; a missing value has the last entry.
  struct Input {
    uint32_t feature = 0;
    std::vector<double> thresholds = {};
    Range searches = {};
    std::vector<uint32_t> marks = {};
    size_t mark_count = 1;  // plane 0 takes the levels that no test names
  };

  struct BinTests {
    size_t search;
    std::vector<BinTest> tests = {};
  };

  struct LevelTests {
    size_t input;                       // among `levels`
    std::vector<uint32_t> unions = {};  // of marks, as PlaneKernels::unite takes them
  };

  // Plane 0 has no rows. The tests fill the others in order, those of bins first.
  struct Stage {
    std::vector<BinTests> of_bins;
    std::vector<LevelTests> of_levels;
  };

  struct SlicedTree {
    uint32_t stage, output, height;
    bool selects;
    Range nodes;  // in `tests` if it selects, else in `boundaries`
    Range leaves;
    size_t first_quarter;
  };

  static constexpr uint32_t kUnused = UINT32_MAX;

  std::vector<Input> numbers, levels;
  std::vector<uint32_t> input_of;  // per feature: its place in one of those two
  std::vector<BinSearch> searches;
  std::vector<Stage> stages;
  std::vector<SlicedTree> trees;
  std::vector<PlaneRef> tests;
  std::vector<Boundary> boundaries;
  std::vector<double> leaf_values;  // by leaf number
  std::vector<int32_t> leaf_nodes;
  std::vector<uint16_t> quarters;
  size_t most_planes = 1, most_leaves = 1;
};

}  // namespace pyboost
