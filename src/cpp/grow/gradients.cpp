#include "grow/gradients.h"

#include <array>
#include <stdexcept>

namespace pyboost {
namespace {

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
  const double sum = sum_in_lanes(
      values.size(), [&](size_t i) PYBOOST_INLINE { return std::abs(values[i]) * count(i); });
  return {std::bit_cast<double>(max), sum, nonzero, exponent_sum};
}

}  // namespace

Magnitudes Magnitudes::of(std::span<const double> values, const double* counts) {
  return vectorized([=]() PYBOOST_INLINE {
    if (counts) return measure(values, [=](size_t i) PYBOOST_INLINE { return counts[i]; });
    return measure(values, [](size_t) PYBOOST_INLINE { return 1.0; });
  });
}

void Magnitudes::operator+=(const Magnitudes& other) {
  max = std::max(max, other.max);
  sum += other.sum;
  nonzero += other.nonzero;
  exponent_sum += other.exponent_sum;
}

double Magnitudes::typical() const {
  return nonzero == 0 ? 0 : std::ldexp(1.0, static_cast<int>(exponent_sum / nonzero) - 1022);
}

Gradients::Gradients(const Dataset& data, const Loss& loss)
    : data_(data),
      loss_(loss),
      chunks_(ceil_div(data.rows(), kChunkRows)),
      values_(2 * loss.outputs() * data.rows()),
      magnitudes_(2 * loss.outputs() * chunks_) {}

// Returns false if every factor is 1.
bool Gradients::find_factors(Range rows, const Subset& sample, double* factors) const {
  const std::span<const double> weights = data_.weights.factors();
  if (weights.empty() && sample.is_everything()) return false;
  vectorized([=]() PYBOOST_INLINE {
    for (size_t i = 0; i < rows.size(); ++i) factors[i] = sample.contains(rows.begin + i) ? 1 : 0;
    if (weights.empty()) return;
    for (size_t i = 0; i < rows.size(); ++i) factors[i] *= weights[rows.begin + i];
  });
  return true;
}

void Gradients::compute(std::span<const double> scores, const Subset& sample, ThreadPool& pool) {
  const size_t n = data_.rows(), outputs = loss_.outputs();
  const std::span<const double> counts = data_.weights.counts();
  pool.run_chunks(n, kChunkRows, 4 * outputs, [&](Range rows, size_t) {
    const ByOutput<double> series{&values_[rows.begin], n};
    loss_.gradients(data_.y.subspan(rows.begin, rows.size()), {&scores[rows.begin], n}, series,
                    {series[outputs], n});
    std::array<double, kChunkRows> factors;
    const bool has_factors = find_factors(rows, sample, factors.data());
    for (size_t index = 0; index < 2 * outputs; ++index) {
      const std::span<double> values{series[index], rows.size()};
      if (has_factors) {
        vectorized([&]() PYBOOST_INLINE {
          for (size_t i = 0; i < values.size(); ++i) values[i] *= factors[i];
        });
      }
      magnitudes_[index * chunks_ + rows.begin / kChunkRows] =
          Magnitudes::of(values, counts.empty() ? nullptr : &counts[rows.begin]);
    }
  });
}

Derivative Gradients::derivative(size_t series) {
  Derivative result{values_.span().subspan(series * data_.rows(), data_.rows()), {}};
  for (size_t chunk = 0; chunk < chunks_; ++chunk) {
    result.magnitudes += magnitudes_[series * chunks_ + chunk];
  }
  if (!(result.magnitudes.sum < 1e280)) {
    throw std::domain_error("the fit diverged: its scores overflowed. Lower learning_rate");
  }
  return result;
}

}  // namespace pyboost
