#include "grow/histogram.h"

#include <algorithm>
#include <array>
#include <utility>

namespace pyboost {
namespace {

constexpr size_t kPrefetchRows = 64;

// The fit's innermost loop, compiled for each number of features so that it unrolls in full. With
// `All`, the members are the block's first `Count`, and their offsets are constants.
template <class Cell, size_t Count, bool All>
void add_dense_rows(const PickedBlock& layout, std::span<const Row> rows, const Cell* gradients,
                    Cell* __restrict cells) {
  const uint8_t* bins = layout.block->bins.data();
  const size_t row_bytes = layout.block->members.size();
  std::array<size_t, Count> members;
  std::array<Cell*, Count> features;
  for (size_t i = 0; i < Count; ++i) {
    members[i] = layout.picked[i];
    features[i] = cells + layout.block->members[members[i]].first_cell;
  }
  const auto prefetch = [&](size_t row) {
    __builtin_prefetch(bins + row * row_bytes);
    __builtin_prefetch(bins + row * row_bytes + row_bytes - 1);
    __builtin_prefetch(gradients + row);
  };
  for (const Row row : rows.first(std::min(kPrefetchRows, rows.size()))) prefetch(row);
  for (size_t position = 0; position < rows.size(); ++position) {
    prefetch(rows[std::min(position + kPrefetchRows, rows.size() - 1)]);
    const uint8_t* row = bins + rows[position] * row_bytes;
    const Cell gradient = gradients[rows[position]];
#pragma GCC unroll 32
    for (size_t i = 0; i < Count; ++i) {
      if constexpr (All) {
        (cells + i * kDenseCellStride)[row[i]] += gradient;
      } else {
        features[i][row[members[i]]] += gradient;
      }
    }
  }
}

template <class Cell, bool All, size_t... Index>
constexpr auto dense_kernels(std::index_sequence<Index...>) {
  return std::array{add_dense_rows<Cell, Index + 1, All>...};
}

template <class Cell>
void add_sparse_rows(const FeatureBlock& block, std::span<const Row> rows, const Cell* gradients,
                     Cell* __restrict cells) {
  const size_t* starts = block.row_starts.data();
  const uint32_t* row_cells = block.row_cells.data();
  for (const Row row : rows) {
    const Cell gradient = gradients[row];
    for (size_t entry = starts[row], end = starts[row + 1]; entry < end; ++entry) {
      cells[row_cells[entry]] += gradient;
    }
  }
}

// Calls update(word) for each word that is in use, in loops that vectorise.
template <class Cell, class Update>
void for_each_word(const PickedBlock& layout, const Update& update) {
  constexpr size_t kWords = sizeof(Cell) / sizeof(Word);
  vectorized([&layout, update]() PYBOOST_INLINE {
    const FeatureBlock& block = *layout.block;
    if (block.is_sparse) {
      for (size_t word = 0, end = block.cells * kWords; word < end; ++word) update(word);
      return;
    }
    for (const uint32_t member : layout.picked) {
      const size_t begin = block.members[member].first_cell * kWords;
      const size_t end = begin + (block.members[member].value_bins + 1) * kWords;
      for (size_t first = begin; first < end; first += 8) {
#pragma GCC ivdep
#pragma GCC unroll 1
        for (size_t lane = 0; lane < 8; ++lane) update(first + lane);
      }
    }
  });
}

}  // namespace

template <class Width>
void Histogram<Width>::clear() const {
  Word* to = reinterpret_cast<Word*>(cells);
  for_each_word<Cell>(layout, [to](size_t i) PYBOOST_INLINE { to[i] = 0; });
}

template <class Width>
void Histogram<Width>::add(const Cell* other) const {
  Word* to = reinterpret_cast<Word*>(cells);
  const Word* from = reinterpret_cast<const Word*>(other);
  for_each_word<Cell>(layout, [=](size_t i) PYBOOST_INLINE { to[i] += from[i]; });
}

template <class Width>
void Histogram<Width>::subtract(const Cell* other) const {
  Word* to = reinterpret_cast<Word*>(cells);
  const Word* from = reinterpret_cast<const Word*>(other);
  for_each_word<Cell>(layout, [=](size_t i) PYBOOST_INLINE { to[i] -= from[i]; });
}

template <class Width>
void Histogram<Width>::add_rows(std::span<const Row> rows, const Cell* gradients) const {
  if (layout.block->is_sparse) return add_sparse_rows(*layout.block, rows, gradients, cells);
  constexpr auto kCounts = std::make_index_sequence<kMaxDenseWidth>();
  static constexpr auto kForAll = dense_kernels<Cell, true>(kCounts);
  static constexpr auto kForSome = dense_kernels<Cell, false>(kCounts);
  const size_t last = layout.picked.size() - 1;
  const bool is_all = layout.block->has_fixed_stride && layout.picked.back() == last;
  (is_all ? kForAll : kForSome)[last](layout, rows, gradients, cells);
}

template <class Width>
void Histogram<Width>::finish(Sums total) const {
  const bool is_sparse = layout.block->is_sparse;
  for (const uint32_t index : layout.picked) {
    const FeatureBlock::Member member = layout.block->members[index];
    Cell* bins = cells + member.first_cell;
    if (is_sparse) {
      Cell stored{};
      for (size_t bin = 0; bin <= member.value_bins; ++bin) stored += bins[bin];
      bins[member.zero_bin] = Width::pack(total) - stored;
    }
    Cell running{};
#pragma GCC unroll 8
    for (size_t bin = 0; bin < member.value_bins; ++bin) bins[bin] = running += bins[bin];
  }
}

template struct Histogram<Narrow>;
template struct Histogram<Wide>;

}  // namespace pyboost
