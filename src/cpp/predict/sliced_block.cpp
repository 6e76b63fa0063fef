#include "predict/sliced_block.h"

#include <array>

namespace pyboost {
namespace {

// A row-major table is read a tile at a time, so that its rows stay in cache from column to column.
constexpr size_t kTileRows = 128;
constexpr size_t kSearchRows = 64;  // a search is fastest on a multiple of this

bool fits_float(const Column& column) {
  return !column.cuts &&
         with_type(column.type, []<class T>(T) { return std::numeric_limits<T>::digits <= 24; });
}

}  // namespace

SlicedBlock::SlicedBlock(const SlicedForest& forest, const PlaneKernels& kernels,
                         const FeatureTable& input)
    : forest_(forest),
      kernels_(kernels),
      input_(input),
      bins_(forest.searches.size() * kernels.block_rows),
      leaf_numbers_(2 * kernels.block_rows),
      marks_(forest.levels.size() * kernels.block_rows),
      planes_(forest.most_planes * plane_bytes()) {
  for (const SlicedForest::Input& number : forest.numbers) {
    const Feature& feature = input.features[number.feature];
    const bool is_float = feature.is_plain() && fits_float(input.table.column(feature.column));
    (input.is_sparse(number.feature) ? sparse_ : is_float ? floats_ : doubles_).push_back(&number);
  }
  size_t scratch_planes = forest.most_leaves + 1;
  for (const auto& level : forest.levels)
    scratch_planes = std::max(scratch_planes, level.mark_count);
  scratch_ = Buffer<std::byte>(scratch_planes * plane_bytes());
  // The rows past the end of a short block are scored too, and their scores ignored.
  std::ranges::fill(bins_.span(), 0);
  std::ranges::fill(leaf_numbers_.span(), 0);
  std::fill_n(planes_.data(), plane_bytes(), std::byte{0});
}

template <class Number>
void SlicedBlock::load_bins(const SlicedForest::Input& input, Range rows) {
  alignas(64) std::array<Number, kTileRows> values;
  if constexpr (std::is_same_v<Number, float>) {
    input_.table.read(input.feature, rows, values.data());
  } else {
    input_.read(input.feature, rows, values.data());
  }
  const size_t padded = ceil_div(rows.size(), kSearchRows) * kSearchRows;
  std::fill(values.begin() + rows.size(), values.begin() + padded, 0);
  for (size_t search = input.searches.begin; search < input.searches.end; ++search) {
    forest_.searches[search].find(std::span<const Number>(values.data(), padded),
                                  bins(search) + (rows.begin - rows_.begin));
  }
}

void SlicedBlock::load_sparse_bins() {
  const auto each_search = [&](const SlicedForest::Input& input, double cell, const auto& write) {
    const double value = input_.features[input.feature].of(cell);
    for (size_t search = input.searches.begin; search < input.searches.end; ++search) {
      write(bins(search), forest_.searches[search].find(value));
    }
  };
  for (const auto* input : sparse_) {
    each_search(*input, input_.table.absent(),
                [&](uint8_t* out, uint8_t bin) { std::fill_n(out, rows_.size(), bin); });
  }
  for (size_t row = 0; row < rows_.size(); ++row) {
    input_.table.for_each_stored(rows_.begin + row, [&](size_t column, double cell) {
      if (forest_.input_of[column] == SlicedForest::kUnused) return;
      each_search(forest_.numbers[forest_.input_of[column]], cell,
                  [&](uint8_t* out, uint8_t bin) { out[row] = bin; });
    });
  }
}

void SlicedBlock::load(Range rows) {
  rows_ = rows;
  stage_ = kNoStage;
  for (size_t first = rows.begin; first < rows.end; first += kTileRows) {
    const Range tile{first, std::min(first + kTileRows, rows.end)};
    for (const auto* input : floats_) load_bins<float>(*input, tile);
    for (const auto* input : doubles_) load_bins<double>(*input, tile);
    for (size_t i = 0; i < forest_.levels.size(); ++i) {
      load_marks(forest_.levels[i], tile, &marks_[i * kernels_.block_rows + first - rows.begin]);
    }
  }
  if (!sparse_.empty()) load_sparse_bins();
}

void SlicedBlock::load_marks(const SlicedForest::Input& input, Range rows, uint32_t* out) {
  std::array<double, kTileRows> levels;
  input_.read(input.feature, rows, levels.data());
  const auto missing = static_cast<double>(input.marks.size() - 1);
  for (size_t i = 0, count = rows.size(); i < count; ++i) {
    out[i] = input.marks[static_cast<int64_t>(levels[i] < missing ? levels[i] : missing)];
  }
}

std::byte* SlicedBlock::test_levels(const SlicedForest::LevelTests& levels, std::byte* planes) {
  const size_t bytes = plane_bytes(), rows = rows_.size();
  std::byte* marked = scratch_.data();
  const uint32_t* marks = &marks_[levels.input * kernels_.block_rows];
  std::fill_n(marked, forest_.levels[levels.input].mark_count * bytes, std::byte{0});
  for (size_t bit = 0; bit * bytes < rows; ++bit, marks += bytes) {
    for (size_t i = 0, count = std::min(bytes, rows - bit * bytes); i < count; ++i) {
      marked[marks[i] * bytes + i] |= std::byte{1} << bit;
    }
  }
  return kernels_.unite(marked, levels.unions, planes);
}

void SlicedBlock::open_stage(size_t stage) {
  stage_ = stage;
  std::byte* planes = planes_.data() + plane_bytes();
  for (const auto& [search, tests] : forest_.stages[stage].of_bins) {
    kernels_.compare(bins(search), forest_.searches[search].missing_bin(), tests, planes);
    planes += tests.size() * plane_bytes();
  }
  for (const auto& levels : forest_.stages[stage].of_levels) planes = test_levels(levels, planes);
}

void SlicedBlock::number_leaves(const SlicedForest::SlicedTree& tree) {
  if (tree.stage != stage_) open_stage(tree.stage);
  if (tree.selects) {
    kernels_.select_leaves(planes_.data(), forest_.tests.data() + tree.nodes.begin, tree.height,
                           leaf_numbers_.data());
  } else {
    kernels_.bound_leaves(planes_.data(),
                          {&forest_.boundaries[tree.nodes.begin], tree.nodes.size()},
                          scratch_.data(), leaf_numbers_.data());
  }
}

void SlicedBlock::add(Range trees, ByOutput<double> scores) {
  for (const auto& tree : std::span(forest_.trees).subspan(trees.begin, trees.size())) {
    number_leaves(tree);
    kernels_.add_leaves(leaf_numbers_.data(),
                        {&forest_.leaf_values[tree.leaves.begin], tree.leaves.size()},
                        forest_.quarters.data() + tree.first_quarter, scores[tree.output]);
  }
}

void SlicedBlock::find_leaves(size_t index, int32_t* nodes) {
  const SlicedForest::SlicedTree& tree = forest_.trees[index];
  number_leaves(tree);
  const uint8_t *low = leaf_numbers_.data(), *high = low + kernels_.block_rows;
  const int32_t* by_number = &forest_.leaf_nodes[tree.leaves.begin];
  const size_t mask = tree.leaves.size() - 1;  // a small tree leaves the high bytes as they were
  for (size_t i = 0, rows = rows_.size(); i < rows; ++i)
    nodes[i] = by_number[(low[i] | high[i] << 8) & mask];
}

}  // namespace pyboost
