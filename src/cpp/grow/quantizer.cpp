#include "grow/quantizer.h"

#include <array>
#include <utility>

namespace pyboost {
namespace {

constexpr double kWideSumLimit = 0x1.fp61;
constexpr double kRowLimit = 0x1p50;    // what round_to_integer can take
constexpr double kMinTypicalUnits = 2;  // below this, narrow cells lose the ordinary rows
constexpr double kCeilingOverTypical = 0x1p28, kFloorOverCeiling = 0x1p-16;

template <class Width, class Count>
PYBOOST_INLINE inline Sums pack_rows(const double* g, const double* h, size_t rows, Scale scale,
                                     const Count& count, Word* words) {
  int64_t total_g = 0, total_h = 0;
  for (size_t i = 0; i < rows; ++i) {
    // A row in the sample has some h, so that a bin without any is known to be empty.
    const double scaled_h = h[i] * scale.h, least_h = h[i] > 0 ? 1.0 : 0.0;
    const double units_h = scaled_h > least_h ? scaled_h : least_h;
    const Sums row{round_to_integer(g[i] * scale.g) * count(i),
                   round_to_integer(units_h) * count(i)};
    total_g += row.g;
    total_h += row.h;
    if constexpr (std::is_same_v<Width, Narrow>) {
      words[i] = Narrow::pack(row);
    } else {
      words[2 * i] = row.g;
      words[2 * i + 1] = row.h;
    }
  }
  return {total_g, total_h};
}

}  // namespace

Quantizer::Quantizer(const Gradients& gradients, const Dataset& data, const Settings& settings,
                     bool always_wide)
    : gradients_(gradients),
      data_(data),
      rows_(data.rows()),
      counts_(data.weights.counts()),
      total_count_(data.weights.total_count()),
      are_frequencies_(data.weights.are_frequencies()),
      always_wide_(always_wide || total_count_ > 0x1p28) {
  series_[kG].least_that_matters = std::max(settings.reg_alpha, std::sqrt(settings.gamma));
  series_[kH].least_that_matters = std::max(settings.reg_lambda, settings.min_child_weight);
}

void Quantizer::measure(Order order, ThreadPool& pool) {
  Series& series = series_[order];
  const Magnitudes all = series.magnitudes = gradients_.magnitudes(output_, order);
  series.lowered.clear();
  series.is_lowered = false;
  const double ceiling = kCeilingOverTypical * std::max(gradients_.first_typical(output_, order),
                                                        series.least_that_matters);
  if (all.max <= ceiling) return;

  const double floor = ceiling * kFloorOverCeiling;
  ChunkSpace space;
  std::vector<Lowered> lowered;
  const size_t most = 1 + data_.weights.all_rows() / 20;
  for (size_t first = 0; first < rows_ && lowered.size() <= most; first += kChunkRows) {
    const Range rows{first, std::min(first + kChunkRows, rows_)};
    const double* values = gradients_.read(output_, rows, space)[order];
    for (Row row = first; row < rows.end; ++row) {
      const double value = values[row - first];
      if (std::abs(value) <= floor) continue;
      // In proportion, since the huge rows may be all there is to learn, but never into the rest.
      const double scaled = std::abs(value) / all.max * ceiling;
      const double low = std::copysign(std::max(scaled, floor), value);
      lowered.push_back({row, low, (value - low) * (counts_.empty() ? 1 : counts_[row])});
    }
    pool.checkpoint();
  }
  if (data_.team().sum(lowered.size()) > most) return;
  series.lowered = std::move(lowered);
  series.is_lowered = true;
  series.magnitudes = {};
  for (size_t first = 0; first < rows_; first += kChunkRows) {
    const Range rows{first, std::min(first + kChunkRows, rows_)};
    series.magnitudes += Magnitudes::of(read(rows, space)[order], rows, counts_);
  }
  series.magnitudes = data_.team().sum(series.magnitudes);
}

ChunkValues Quantizer::read(Range rows, ChunkSpace& space) const {
  ChunkValues values = gradients_.read(output_, rows, space);
  for (const Order order : {kG, kH}) {
    const std::vector<Lowered>& lowered = series_[order].lowered;
    auto entry = std::ranges::lower_bound(lowered, rows.begin, {}, &Lowered::row);
    for (double* own = &space[order * kChunkRows]; entry != lowered.end() && entry->row < rows.end;
         ++entry) {
      if (values[order] != own) std::copy_n(std::exchange(values[order], own), rows.size(), own);
      own[entry->row - rows.begin] = entry->value;
    }
  }
  return values;
}

// Scales are powers of two, so that whole numbers stay exact.
Scale Quantizer::fit_scale(double sum_limit) const {
  const auto fit = [&](const Magnitudes& sizes) {
    return sizes.max > 0 ? power_below(std::min(sum_limit / sizes.sum(), kRowLimit / sizes.max))
                         : 1;
  };
  return {fit(series_[kG].magnitudes), fit(series_[kH].magnitudes)};
}

// Narrow cells round g coarsely, so its scale is tied to the largest g: rescaling the target then
// changes no integer. The odd factor keeps simple fractions of the largest g away from halves,
// where rounding could go either way.
Scale Quantizer::fit_narrow_scale() const {
  const double sum_limit = 0x1.ffp30 - total_count_;  // rounding may add one unit per row
  Scale scale = fit_scale(sum_limit);
  if (series_[kG].magnitudes.max > 1e-280) {
    const double unit = 0.7390851332151607 / series_[kG].magnitudes.max;
    scale.g = unit * power_below(sum_limit / (series_[kG].magnitudes.sum() * unit));
  }
  return scale;
}

template <class Width>
Sums Quantizer::pack(Range rows, Scale scale, typename Width::Cell* cells) const {
  ChunkSpace space;
  const ChunkValues values = read(rows, space);
  const double *g = values[kG], *h = values[kH];
  const double* counts = counts_.empty() ? nullptr : &counts_[rows.begin];
  Word* words = reinterpret_cast<Word*>(cells);
  return vectorized([=]() PYBOOST_INLINE {
    const auto count = [=](size_t i) PYBOOST_INLINE { return round_to_integer(counts[i]); };
    const auto once = [](size_t) PYBOOST_INLINE { return int64_t{1}; };
    return counts ? pack_rows<Width>(g, h, rows.size(), scale, count, words)
                  : pack_rows<Width>(g, h, rows.size(), scale, once, words);
  });
}

template <class Width>
void Quantizer::pack_all(ThreadPool& pool) {
  using Cell = typename Width::Cell;
  const size_t words = rows_ * sizeof(Cell) / sizeof(Word);
  if (cells_.size() < words) cells_ = Buffer<Word>(words);
  struct alignas(64) Subtotal : Sums {};
  std::vector<Subtotal> by_worker(pool.size());
  pool.run_chunks(rows_, kChunkRows, 1, [&](Range rows, size_t worker) {
    by_worker[worker] += pack<Width>(rows, scale_, cells_at<Width>(cells_.data(), rows.begin));
  });
  total_ = data_.team().sum(std::accumulate(by_worker.begin(), by_worker.end(), Sums{}));
}

void Quantizer::quantize(size_t output, ThreadPool& pool) {
  output_ = output;
  measure(kG, pool);
  measure(kH, pool);
  const Scale narrow = always_wide_ ? Scale{} : fit_narrow_scale();
  is_wide_ = always_wide_ || series_[kG].magnitudes.typical() * narrow.g < kMinTypicalUnits ||
             series_[kH].magnitudes.typical() * narrow.h < kMinTypicalUnits;
  scale_ = is_wide_ ? fit_scale(kWideSumLimit) : narrow;
  is_wide_ ? pack_all<Wide>(pool) : pack_all<Narrow>(pool);
}

double Quantizer::variance(ThreadPool& pool) const {
  const double squares = sum_over_chunks(data_, 1, pool, [&](Range rows) {
    return vectorized([rows, words = cells_.data(), is_wide = is_wide_,
                       counts = are_frequencies_ ? counts_.data() : nullptr]() PYBOOST_INLINE {
      std::array<double, kChunkRows> terms;
      const auto square = [&](const auto& g_of) PYBOOST_INLINE {
        for (size_t i = 0; i < rows.size(); ++i) {
          const double g = to_double(g_of(rows.begin + i));
          terms[i] = g * g;
        }
      };
      is_wide ? square([&](size_t row) PYBOOST_INLINE { return words[2 * row]; })
              : square([&](size_t row) PYBOOST_INLINE { return Narrow::unpack(words[row]).g; });
      for (size_t i = 0; counts && i < rows.size(); ++i) terms[i] /= counts[rows.begin + i];
      return Total::of(rows.size(), [&](size_t i) PYBOOST_INLINE { return terms[i]; });
    });
  });
  return squares / std::max(to_double(total_.h), 1.0);
}

std::vector<RealSums> Quantizer::sum_by_leaf(std::span<const uint32_t> leaf_of_row, size_t nodes,
                                             ThreadPool& pool) const {
  // Neighbouring rows often share a leaf. Alternating between copies keeps their additions apart.
  constexpr size_t kCopies = 4;
  const Scale scale = fit_scale(kWideSumLimit);
  std::vector<Buffer<Wide::Cell>> by_worker(pool.size());
  pool.run_chunks(rows_, kChunkRows, 2, [&](Range rows, size_t worker) {
    if (by_worker[worker].size() == 0) {
      by_worker[worker] = Buffer<Wide::Cell>(nodes * kCopies);
      std::ranges::fill(by_worker[worker].span(), Wide::Cell{});
    }
    std::array<Wide::Cell, kChunkRows> repacked;
    if (!is_wide_) pack<Wide>(rows, scale, repacked.data());
    const Wide::Cell* row_cells = is_wide_ ? cells<Wide>() + rows.begin : repacked.data();
    const uint32_t* leaves = &leaf_of_row[rows.begin];
    Wide::Cell* sums = by_worker[worker].data();
#pragma GCC unroll 4
    for (size_t i = 0; i < rows.size(); ++i) {
      sums[leaves[i] * kCopies + i % kCopies] += row_cells[i];
    }
  });

  std::vector<Sums> totals(nodes);
  for (const Buffer<Wide::Cell>& sums : by_worker) {
    for (size_t i = 0; i < sums.size(); ++i) {
      totals[i / kCopies] += Wide::unpack(sums[i]);
    }
  }
  data_.team().add_up(totals);
  std::vector<RealSums> result;
  for (const Sums& total : totals) {
    result.push_back({to_double(total.g) / scale.g, to_double(total.h) / scale.h});
  }
  for (const Order order : {kG, kH}) {
    if (!series_[order].is_lowered) continue;
    std::vector<Total> excess(nodes);
    for (const Lowered& entry : series_[order].lowered)
      excess[leaf_of_row[entry.row]] += entry.excess;
    data_.team().add_up(excess);
    for (size_t i = 0; i < nodes; ++i)
      (order == kG ? result[i].g : result[i].h) += excess[i].value();
  }
  return result;
}

}  // namespace pyboost
