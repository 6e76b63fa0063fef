#include "grow/gradients.h"

#include <array>
#include <stdexcept>

namespace pyboost {
namespace {

constexpr size_t kMaxCachedRows = size_t{1} << 18;

template <class Count>
PYBOOST_INLINE inline Magnitudes measure(std::span<const double> values, const Count& count) {
  int64_t max = 0, nonzero = 0, exponent_sum = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t bits = std::bit_cast<int64_t>(values[i]) & INT64_MAX;  // sorts as |value| does
    const int64_t times = round_to_integer(count(i));
    max = bits > max ? bits : max;
    nonzero += bits != 0 ? times : 0;
    exponent_sum += static_cast<int64_t>(static_cast<uint64_t>(bits) >> 52) * times;
  }
  const Total sum = Total::of(
      values.size(), [&](size_t i) PYBOOST_INLINE { return std::abs(values[i]) * count(i); });
  return {std::bit_cast<double>(max), sum, nonzero, exponent_sum};
}

}  // namespace

Magnitudes Magnitudes::of(const double* values, Range rows, std::span<const double> counts) {
  return vectorized([=]() PYBOOST_INLINE {
    const std::span chunk(values, rows.size());
    if (counts.empty()) return measure(chunk, [](size_t) PYBOOST_INLINE { return 1.0; });
    return measure(chunk, [=](size_t i) PYBOOST_INLINE { return counts[rows.begin + i]; });
  });
}

void Magnitudes::operator+=(const Magnitudes& other) {
  max = std::max(max, other.max);
  total += other.total;
  nonzero += other.nonzero;
  exponent_sum += other.exponent_sum;
}

double Magnitudes::typical() const {
  return nonzero == 0 ? 0 : std::ldexp(1.0, static_cast<int>(exponent_sum / nonzero) - 1022);
}

Gradients::Gradients(const Dataset& data, const Loss& loss)
    : data_(data),
      loss_(loss),
      outputs_(loss.outputs()),
      stored_(outputs_ > 1 || data.rows() <= kMaxCachedRows ? 2 * outputs_ * data.rows() : 0),
      totals_(2 * outputs_),
      first_typical_(2 * outputs_) {}

void Gradients::compute(Range rows, ByOutput<double> series) const {
  loss_.gradients(Chunk::of(data_, scores_, rows), series, {series[outputs_], series.stride});
  const std::span<const double> weights = data_.weights.factors();
  if (weights.empty() && sample_.mask.empty()) return;

  vectorized([=, sample = sample_, outputs = outputs_]() PYBOOST_INLINE {
    std::array<double, kChunkRows> kept;
    const double* factors = weights.empty() ? nullptr : &weights[rows.begin];
    if (!sample.mask.empty()) {
      for (size_t i = 0; i < rows.size(); ++i) kept[i] = sample.mask[rows.begin + i];
      if (!sample.factors.empty()) {
        for (size_t i = 0; i < rows.size(); ++i) kept[i] *= sample.factors[rows.begin + i];
      }
      for (size_t i = 0; factors && i < rows.size(); ++i) kept[i] *= factors[i];
      factors = kept.data();
    }
    for (size_t index = 0; index < 2 * outputs; ++index) {
      for (size_t i = 0; i < rows.size(); ++i) series[index][i] *= factors[i];
    }
  });
}

void Gradients::start_round(RowSample sample, ThreadPool& pool) {
  sample_ = sample;
  by_worker_.resize(pool.size());
  for (std::vector<Magnitudes>& part : by_worker_) part.assign(totals_.size(), {});
  pool.run_chunks(data_.rows(), kChunkRows, 2 * outputs_, [&](Range rows, size_t worker) {
    ChunkSpace space;
    const ByOutput<double> series = stored_.size() > 0
                                        ? ByOutput<double>{&stored_[rows.begin], data_.rows()}
                                        : ByOutput<double>{space.data(), kChunkRows};
    compute(rows, series);
    for (size_t index = 0; index < 2 * outputs_; ++index) {
      by_worker_[worker][index] += Magnitudes::of(series[index], rows, data_.weights.counts());
    }
  });
  add_up_magnitudes();
}

ChunkValues Gradients::read(size_t output, Range rows, ChunkSpace& space) const {
  if (stored_.size() > 0) {
    const ByOutput<const double> series{&stored_[rows.begin], data_.rows()};
    return {series[output], series[outputs_ + output]};
  }
  compute(rows, {space.data(), kChunkRows});
  return {space.data(), space.data() + kChunkRows};
}

void Gradients::add_up_magnitudes() {
  for (size_t series = 0; series < totals_.size(); ++series) {
    totals_[series] = {};
    for (const std::vector<Magnitudes>& part : by_worker_) totals_[series] += part[series];
  }
  data_.team().add_up(totals_);
  for (size_t series = 0; series < totals_.size(); ++series) {
    const Magnitudes& all = totals_[series];
    if (!(all.sum() < 1e280)) {
      throw std::domain_error("the fit diverged: its scores overflowed. Lower learning_rate");
    }
    if (first_typical_[series] == 0) first_typical_[series] = all.typical();
  }
}

}  // namespace pyboost
