#include "grow/histogram.h"

#include <algorithm>
#include <array>
#include <utility>

namespace pyboost {
namespace {

constexpr size_t kPrefetchRows = 64;

// The fit's innermost loop, compiled for each number of lanes so that it unrolls in full. With
// `All`, the lanes are the block's first `Count`, and their offsets are constants.
template <class Cell, size_t Count, bool All>
void add_dense_rows(const PickedBlock& layout, std::span<const Row> rows, const Cell* gradients,
                    Cell* __restrict cells) {
  const uint8_t* bins = layout.block->bytes.data();
  const size_t row_bytes = layout.block->lane_sizes.size();
  std::array<size_t, Count> lanes;
  std::array<Cell*, Count> lane_cells;
  for (size_t i = 0; i < Count; ++i) {
    lanes[i] = layout.lanes[i];
    lane_cells[i] = cells + lanes[i] * kLaneStride;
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
        (cells + i * kLaneStride)[row[i]] += gradient;
      } else {
        lane_cells[i][row[lanes[i]]] += gradient;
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
    if (block.is_sparse()) {
      for (size_t word = 0, end = block.cells * kWords; word < end; ++word) update(word);
    }
    for (const uint32_t lane : layout.lanes) {
      const size_t begin = lane * kLaneStride * kWords;
      const size_t end = begin + ceil_div(block.lane_sizes[lane], 8) * 8 * kWords;
      for (size_t word = begin; word < end; ++word) update(word);
    }
  });
}

// The sums for one digit of a shared lane, whatever the other digits are.
template <class Cell>
void separate(const Cell* joint, size_t size, const FeatureBlock::Member& member, Cell* sums) {
  const size_t place = member.place, period = place * member.radix;
  for (size_t bin = 0; bin < member.value_bins; ++bin) {
    Cell sum{};
    for (size_t first = bin * place; first < size; first += period) {
      for (size_t low = 0; low < place; ++low) sum += joint[first + low];
    }
    sums[bin] = sum;
  }
}

}  // namespace

void PickedBlock::add(const FeatureBlock::Member& member) {
  members.push_back(member);
  if (!block->is_sparse() && (lanes.empty() || lanes.back() != member.lane)) {
    lanes.push_back(member.lane);
  }
}

size_t PickedBlock::additions_per_row() const {
  if (!block->is_sparse()) return lanes.size();
  return block->row_cells.size() / block->row_starts.size() + 4;
}

size_t PickedBlock::cells_in_use() const {
  size_t cells = block->is_sparse() ? block->cells : 0;
  for (const uint32_t lane : lanes) cells += block->lane_sizes[lane];
  return cells;
}

std::vector<PickedBlock> PickedBlock::slices() const {
  std::vector<PickedBlock> slices;
  for (const FeatureBlock::Member& member : members) {
    if (slices.empty() ||
        slices.back().members.back().lane / kSliceLanes != member.lane / kSliceLanes) {
      slices.push_back({block});
    }
    slices.back().add(member);
  }
  return slices;
}

template <class Width>
void BinSums<Width>::clear() const {
  Word* to = reinterpret_cast<Word*>(cells);
  for_each_word<Cell>(layout, [to](size_t i) PYBOOST_INLINE { to[i] = 0; });
}

template <class Width>
void BinSums<Width>::add(const Cell* other) const {
  Word* to = reinterpret_cast<Word*>(cells);
  const Word* from = reinterpret_cast<const Word*>(other);
  for_each_word<Cell>(layout, [=](size_t i) PYBOOST_INLINE { to[i] += from[i]; });
}

template <class Width>
void BinSums<Width>::pack(Cell* packed) const {
  if (layout.block->is_sparse()) std::copy_n(cells, layout.block->cells, packed);
  for (const uint32_t lane : layout.lanes) {
    packed = std::copy_n(cells + lane * kLaneStride, layout.block->lane_sizes[lane], packed);
  }
}

template <class Width>
void BinSums<Width>::unpack(const Cell* packed) const {
  if (layout.block->is_sparse()) std::copy_n(packed, layout.block->cells, cells);
  for (const uint32_t lane : layout.lanes) {
    const size_t size = layout.block->lane_sizes[lane];
    std::copy_n(std::exchange(packed, packed + size), size, cells + lane * kLaneStride);
  }
}

template <class Width>
void BinSums<Width>::add_rows(std::span<const Row> rows, const Cell* gradients) const {
  if (layout.block->is_sparse()) return add_sparse_rows(*layout.block, rows, gradients, cells);
  constexpr auto kCounts = std::make_index_sequence<kMaxLanes>();
  static constexpr auto kForAll = dense_kernels<Cell, true>(kCounts);
  static constexpr auto kForSome = dense_kernels<Cell, false>(kCounts);
  const size_t last = layout.lanes.size() - 1;
  (layout.lanes.back() == last ? kForAll : kForSome)[last](layout, rows, gradients, cells);
}

template <class Width>
void BinSums<Width>::running_totals(const FeatureBlock::Member& member, Sums total,
                                    Cell* running) const {
  const size_t bins = member.value_bins;
  const auto accumulate = [=](const Cell* sums, size_t end) {
    Cell sum{};
#pragma GCC unroll 8
    for (size_t bin = 0; bin < end; ++bin) running[bin] = sum += sums[bin];
  };
  if (layout.block->is_sparse()) {
    // From the commonest bin on, a running total is whatever the later bins leave of the total.
    const Cell* sums = cells + member.first_cell;
    accumulate(sums, member.common_bin);
    Cell rest = Width::pack(total);
    const size_t common = member.common_bin;
#pragma GCC unroll 8
    for (size_t bin = bins; bin > common; --bin) running[bin - 1] = rest -= sums[bin];
    return;
  }
  const Cell* sums = cells + member.lane * kLaneStride;
  if (const size_t size = layout.block->lane_sizes[member.lane]; size > member.radix) {
    separate(sums, size, member, running);
    sums = running;
  }
  accumulate(sums, bins);
}

void subtract_words(Word* from, const Word* other, size_t words) {
  vectorized([=]() PYBOOST_INLINE {
    for (size_t i = 0; i < words; ++i) from[i] -= other[i];
  });
}

template struct BinSums<Narrow>;
template struct BinSums<Wide>;

}  // namespace pyboost
