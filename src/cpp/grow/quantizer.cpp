#include "grow/quantizer.h"

#include <array>

namespace pyboost {
namespace {

constexpr double kWideSumLimit = 0x1.fp61;
constexpr double kRowLimit = 0x1p50;    // what round_to_integer can take
constexpr double kMinTypicalUnits = 2;  // below this, narrow cells lose the ordinary rows
constexpr double kCeilingOverTypical = 0x1p28;

// The largest power of two that is at most x.
double power_below(double x) { return std::ldexp(1.0, std::ilogb(std::min(x, 0x1p1000))); }

template <class Width, class Count>
PYBOOST_INLINE inline Sums pack_rows(const double* g, const double* h, size_t rows, Scale scale,
                                     const Count& count, Word* words) {
  int64_t total_g = 0, total_h = 0;
  for (size_t i = 0; i < rows; ++i) {
    // A row in the sample has some h, so that a bin without any is known to be empty.
    const double units_h = h[i] > 0 ? std::max(h[i] * scale.h, 1.0) : 0;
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

Quantizer::Quantizer(const Dataset& data, const Settings& settings, bool always_wide)
    : rows_(data.rows()),
      counts_(data.weights.counts()),
      total_count_(counts_.empty() ? static_cast<double>(rows_) : data.weights.total()),
      always_wide_(always_wide || total_count_ > 0x1p28) {
  g_.least_that_matters = std::max(settings.reg_alpha, std::sqrt(settings.gamma));
}

void Quantizer::take(Series& series, Derivative derivative) const {
  static_cast<Derivative&>(series) = derivative;
  series.excesses.clear();
  if (series.magnitudes.nonzero == 0) return;
  if (!series.ceiling) {
    series.ceiling =
        std::max(series.magnitudes.typical(), series.least_that_matters) * kCeilingOverTypical;
  }
  const double ceiling = *series.ceiling;
  if (series.magnitudes.max <= ceiling) return;

  const auto is_huge = [&](double value) { return std::abs(value) > ceiling; };
  if (static_cast<size_t>(std::ranges::count_if(series.values, is_huge)) > 1 + rows_ / 20) return;
  for (Row row = 0; row < rows_; ++row) {
    double& value = series.values[row];
    if (!is_huge(value)) continue;
    // In proportion, since the huge rows may be all there is to learn, but never into the rest.
    const double share = std::max(std::abs(value) / series.magnitudes.max, 0x1p-20);
    const double lowered = std::copysign(ceiling * share, value);
    series.excesses.push_back({row, (value - lowered) * (counts_.empty() ? 1 : counts_[row])});
    value = lowered;
  }
  series.magnitudes = Magnitudes::of(series.values, counts_.empty() ? nullptr : counts_.data());
}

// Scales are powers of two, so that whole numbers stay exact.
Scale Quantizer::fit_scale(double sum_limit) const {
  const auto fit = [&](const Magnitudes& sizes) {
    return sizes.max > 0 ? power_below(std::min(sum_limit / sizes.sum, kRowLimit / sizes.max)) : 1;
  };
  return {fit(g_.magnitudes), fit(h_.magnitudes)};
}

// Narrow cells round g coarsely, so its scale is tied to the largest g: rescaling the target then
// changes no integer. The odd factor keeps simple fractions of the largest g away from halves,
// where rounding could go either way.
Scale Quantizer::fit_narrow_scale() const {
  const double sum_limit = 0x1.ffp30 - total_count_;  // rounding may add one unit per row
  Scale scale = fit_scale(sum_limit);
  if (g_.magnitudes.max > 1e-280) {
    const double unit = 0.7390851332151607 / g_.magnitudes.max;
    scale.g = unit * power_below(sum_limit / (g_.magnitudes.sum * unit));
  }
  return scale;
}

template <class Width>
Sums Quantizer::pack(Range rows, Scale scale, typename Width::Cell* cells) const {
  const double *g = &g_.values[rows.begin], *h = &h_.values[rows.begin];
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
  std::atomic<int64_t> total_g = 0, total_h = 0;
  pool.run_chunks(rows_, 4 * kChunkRows, 1, [&](Range rows, size_t) {
    const Sums sums =
        pack<Width>(rows, scale_, reinterpret_cast<Cell*>(cells_.data()) + rows.begin);
    total_g += sums.g;
    total_h += sums.h;
  });
  total_ = {total_g, total_h};
}

void Quantizer::quantize(Derivative g, Derivative h, ThreadPool& pool) {
  take(g_, g);
  take(h_, h);
  const Scale narrow = always_wide_ ? Scale{} : fit_narrow_scale();
  is_wide_ = always_wide_ || g_.magnitudes.typical() * narrow.g < kMinTypicalUnits ||
             h_.magnitudes.typical() * narrow.h < kMinTypicalUnits;
  scale_ = is_wide_ ? fit_scale(kWideSumLimit) : narrow;
  is_wide_ ? pack_all<Wide>(pool) : pack_all<Narrow>(pool);
}

std::vector<LeafSums> Quantizer::sum_by_leaf(std::span<const uint32_t> leaf_of_row, size_t nodes,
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
    for (size_t i = 0; i < rows.size(); ++i)
      sums[leaves[i] * kCopies + i % kCopies] += row_cells[i];
  });

  std::vector<Sums> totals(nodes);
  for (const Buffer<Wide::Cell>& sums : by_worker) {
    for (size_t i = 0; i < sums.size(); ++i) {
      totals[i / kCopies] = totals[i / kCopies] + Wide::unpack(sums[i]);
    }
  }
  std::vector<LeafSums> result;
  for (const Sums& total : totals) {
    result.push_back({to_double(total.g) / scale.g, to_double(total.h) / scale.h});
  }
  for (const auto& [row, amount] : g_.excesses) result[leaf_of_row[row]].g += amount;
  for (const auto& [row, amount] : h_.excesses) result[leaf_of_row[row]].h += amount;
  return result;
}

}  // namespace pyboost
