#include "grow/linear_fit.h"

#include <array>
#include <utility>

#include "grow/gradients.h"
#include "loss/metrics.h"

namespace pyboost {
namespace {

// In rows: a prior spread of at most 0.3 for a coefficient, and of 2 for the sum of the effects.
constexpr double kLeastPenalty = 10, kPenaltyPerTerm = 0.25;
constexpr size_t kNewtonSteps = 6, kGradientSteps = 12;
constexpr size_t kMaxBins = size_t{1} << 17, kMinSteps = 16;  // over all effects, and for one

using Vector = std::vector<double>;
using ByBin = std::array<double, 256>;

double dot(const Vector& a, const Vector& b) {
  return sum_in_lanes(a.size(), [&](size_t i) { return a[i] * b[i]; });
}

void add_multiple(Vector& to, double factor, const Vector& other) {
  for (size_t i = 0; i < to.size(); ++i) to[i] += factor * other[i];
}

// One feature's part of the design matrix: a row in bin b has x[b] in column places[b].
struct Term {
  uint32_t feature;
  const uint8_t* bins;
  Vector x;
  std::vector<uint32_t> places;

  Vector values(const Vector& coefficients) const {
    Vector values(x.size());
    for (size_t bin = 0; bin < x.size(); ++bin) values[bin] = x[bin] * coefficients[places[bin]];
    return values;
  }
};

// For each of the columns, the sum of the values of each bin's rows. The values are first rounded
// to whole units, so that no order matters.
std::vector<ByBin> sums_by_bin(std::span<const uint8_t* const> columns, const Vector& by_row,
                               const Team& team, ThreadPool& pool) {
  const std::span<const double> values = by_row;
  const Total size =
      total_of(values.size(), [=](size_t i) PYBOOST_INLINE { return std::abs(values[i]); });
  const double scale = power_below(0x1p50 / team.sum(size).value());
  Buffer<uint64_t> units(values.size());
  vectorized([=, units = units.data()]() PYBOOST_INLINE {
    for (size_t row = 0; row < values.size(); ++row)
      units[row] = round_to_integer(values[row] * scale);
  });
  std::vector<uint64_t> sums(columns.size() * 256);
  pool.run(columns.size(), columns.size() * values.size(), [&](size_t index, size_t) {
    std::array<std::array<uint64_t, 256>, 2>
        halves{};  // so that equal neighbours do not wait for each other
    const uint8_t* bins = columns[index];
    const std::span<const uint64_t> own = units.span();
#pragma GCC unroll 4
    for (size_t row = 0; row < own.size(); ++row) halves[row % 2][bins[row]] += own[row];
    for (size_t bin = 0; bin < 256; ++bin)
      sums[index * 256 + bin] = halves[0][bin] + halves[1][bin];
  });
  team.add_up(sums);
  std::vector<ByBin> result(columns.size());
  const double unit = 1 / scale;
  for (size_t i = 0; i < sums.size(); ++i)
    result[i / 256][i % 256] = static_cast<double>(static_cast<int64_t>(sums[i])) * unit;
  return result;
}

// The bins' middles, with mean 0 and variance 1 over the rows, rounded to about `steps` values.
Vector standard_middles(const Cuts& cuts, const ByBin& weights, size_t steps) {
  const Vector& cut = cuts.thresholds;
  Vector x(cuts.value_bins());
  std::iota(x.begin(), x.end(), 0.0);
  // Columns with infinities, or numbers near them, keep their ranks.
  if (cut.size() > 1 && cut.back() - cut.front() < 1e300) {
    const auto edge = [&](size_t i) { return (cut[i] - cut.front()) / (cut.back() - cut.front()); };
    for (size_t bin = 1; bin < cut.size(); ++bin) x[bin] = (edge(bin - 1) + edge(bin)) / 2;
    x.front() = -x[1], x.back() = 2 - x[cut.size() - 1];
  }
  if (x.size() > steps) {
    const double step = (x.back() - x.front()) / static_cast<double>(steps);
    for (double& middle : x) middle = std::round(middle / step);
  }
  const auto total = [&](const auto& term) {
    return sum_in_lanes(x.size(), [&](size_t bin) { return term(x[bin]) * weights[bin]; });
  };
  const double weight = total([](double) { return 1.0; }), mean = total(std::identity{}) / weight;
  const double variance = total([&](double v) { return (v - mean) * (v - mean); }) / weight;
  for (double& middle : x) middle = variance > 1e-18 ? (middle - mean) / std::sqrt(variance) : 0;
  return x;
}

// One output's model. Coefficient 0 is the intercept, which has no penalty.
class Design {
 public:
  Design(std::vector<Term> terms, const Dataset& data, double penalty)
      : terms_(std::move(terms)), team_(data.team()), rows_(data.rows()), penalty_(penalty) {
    for (Term& term : terms_) {
      columns_.push_back(term.bins);
      for (uint32_t& place : term.places) place += size_;
      size_ = term.places.back() + 1;
    }
  }

  size_t size() const { return size_; }

  Vector times(const Vector& coefficients, ThreadPool& pool) const {
    std::vector<Vector> tables;
    for (const Term& term : terms_) tables.push_back(term.values(coefficients));
    Vector sums(rows_, coefficients[0]);
    pool.run_chunks(rows_, kChunkRows, terms_.size(), [&](Range rows, size_t) {
      for (size_t i = 0; i < terms_.size(); ++i) {
        const double* values = tables[i].data();
        const uint8_t* bins = terms_[i].bins;
#pragma GCC unroll 4
        for (size_t row = rows.begin; row < rows.end; ++row) sums[row] += values[bins[row]];
      }
    });
    return sums;
  }

  // What to take from the coefficients.
  Vector newton_step(const Vector& g, const Vector& h, const Vector& coefficients,
                     ThreadPool& pool) const {
    const Vector diagonal = transposed(h, Vector(size_, 1), true, pool);
    Vector step(size_), direction(size_), residual = transposed(g, coefficients, false, pool);
    double first_norm = 0, norm = 1;
    for (size_t count = 0; count < kGradientSteps; ++count) {
      Vector scaled = residual;
      for (size_t i = 0; i < size_; ++i) scaled[i] /= diagonal[i];
      const double last_norm = std::exchange(norm, dot(residual, scaled));
      if (count == 0) first_norm = norm;
      if (!(norm > 1e-6 * first_norm)) break;
      add_multiple(scaled, norm / last_norm, direction);
      direction = std::move(scaled);

      Vector change = times(direction, pool);
      for (size_t row = 0; row < rows_; ++row) change[row] *= h[row];
      const Vector curved = transposed(change, direction, false, pool);
      const double length = norm / dot(direction, curved);
      add_multiple(step, length, direction);
      add_multiple(residual, -length, curved);
    }
    return step;
  }

  std::vector<Effect> effects(const Vector& coefficients, const Vector& h, ThreadPool& pool) const {
    const std::vector<ByBin> all_covers = sums_by_bin(columns_, h, team_, pool);
    std::vector<Effect> effects;
    for (const Term& term : terms_) {
      const ByBin& covers = all_covers[effects.size()];
      effects.push_back({term.feature, term.values(coefficients),
                         Vector(covers.begin(), covers.begin() + term.x.size())});
      if (effects.size() > 1) continue;
      for (double& value : effects[0].values) value += coefficients[0];
    }
    return effects;
  }

 private:
  // The transposed matrix, or that of its squares, times `by_row`; plus the penalty on `penalised`.
  Vector transposed(const Vector& by_row, const Vector& penalised, bool squares,
                    ThreadPool& pool) const {
    Vector result(size_);
    add_multiple(result, penalty_, penalised);
    const std::vector<ByBin> all_sums = sums_by_bin(columns_, by_row, team_, pool);
    result[0] = all_sums.empty() ? 0 : std::accumulate(all_sums[0].begin(), all_sums[0].end(), 0.0);
    for (size_t index = 0; index < terms_.size(); ++index) {
      const Term& term = terms_[index];
      const ByBin& sums = all_sums[index];
      for (size_t bin = 0; bin < term.x.size(); ++bin) {
        result[term.places[bin]] += sums[bin] * term.x[bin] * (squares ? term.x[bin] : 1);
      }
    }
    return result;
  }

  std::vector<Term> terms_;
  std::vector<const uint8_t*> columns_;  // their bins
  const Team& team_;
  size_t rows_, size_ = 1;
  double penalty_;
};

std::vector<Design> make_designs(const Settings& settings, size_t outputs, const Dataset& data,
                                 const BinnedTraining& binned, ThreadPool& pool) {
  std::vector<uint32_t> features;
  size_t effects = 0;
  for (const uint32_t index : binned.columns.dense_features) {
    const Feature& feature = binned.features[index];
    if (feature.pairs || settings.direction(feature.column) != 0) continue;
    features.push_back(index);
    effects += feature.output < 0 ? outputs : 1;
  }
  if (effects == 0 || effects * kMinSteps > kMaxBins) return {};

  Vector weights(data.rows());
  for (size_t row = 0; row < weights.size(); ++row) weights[row] = data.weights[row];
  std::vector<const uint8_t*> columns;
  for (const uint32_t index : features) columns.push_back(binned.columns[index].bins);
  const std::vector<ByBin> bin_weights = sums_by_bin(columns, weights, data.team(), pool);
  std::vector<std::vector<Term>> terms(outputs);
  for (size_t place = 0; place < features.size(); ++place) {
    const uint32_t index = features[place];
    const Feature& feature = binned.features[index];
    const size_t bins = binned.cuts[index].value_bins() + 1;
    Term term{index, columns[place], Vector(bins, 1), std::vector<uint32_t>(bins)};
    if (feature.kind == FeatureKind::level) {
      std::iota(term.places.begin(), term.places.end(), 0);
    } else {
      const Vector x = standard_middles(binned.cuts[index], bin_weights[place], kMaxBins / effects);
      std::ranges::copy(x, term.x.begin());
      term.places.back() = 1;
    }
    for (size_t k = 0; k < outputs; ++k) {
      if (feature.output < 0 || std::cmp_equal(feature.output, k)) terms[k].push_back(term);
    }
  }
  std::vector<Design> designs;
  const double rows = std::max(kLeastPenalty, kPenaltyPerTerm * to_double(terms[0].size()));
  const double penalty = rows * data.weights.total() / data.weights.observations();
  for (std::vector<Term>& own : terms) designs.emplace_back(std::move(own), data, penalty);
  return designs;
}

Vector read_all(const Gradients& gradients, size_t output, Order order, const Dataset& data) {
  Vector values(data.rows());
  const std::span<const double> counts = data.weights.counts();
  ChunkSpace space;
  for (size_t first = 0; first < values.size(); first += kChunkRows) {
    const Range rows{first, std::min(first + kChunkRows, values.size())};
    std::copy_n(gradients.read(output, rows, space)[order], rows.size(), &values[first]);
  }
  for (size_t row = 0; row < counts.size(); ++row) values[row] *= counts[row];
  return values;
}

}  // namespace

std::vector<std::vector<Effect>> fit_linear(const Settings& settings, const Loss& loss,
                                            const Dataset& data, const BinnedTraining& binned,
                                            std::span<const double> start, ThreadPool& pool) {
  const std::vector<Design> designs = make_designs(settings, loss.outputs(), data, binned, pool);
  if (designs.empty()) return {};
  std::vector<Vector> coefficients, steps(designs.size());
  for (const Design& design : designs) coefficients.emplace_back(design.size());
  Vector scores(start.begin(), start.end());
  Gradients gradients(data, loss);
  gradients.watch(scores);
  const auto measure = [&](const Vector& values) {
    const bool is_tame = std::ranges::all_of(values, [](double v) { return std::abs(v) < 1e120; });
    return !data.team().any(!is_tame)
               ? evaluate({std::string(loss.metric_name())}, loss, data, values, pool)
               : kInfinity;
  };

  double least = measure(scores);
  for (size_t count = 0; count < kNewtonSteps; ++count) {
    gradients.start_round({}, pool);
    Vector change;
    for (size_t k = 0; k < designs.size(); ++k) {
      steps[k] = designs[k].newton_step(read_all(gradients, k, kG, data),
                                        read_all(gradients, k, kH, data), coefficients[k], pool);
      std::ranges::copy(designs[k].times(steps[k], pool), std::back_inserter(change));
    }
    const double before = least;
    for (double length = 1; length > 0.01 && least == before; length /= 2) {
      Vector moved = scores;
      add_multiple(moved, -length, change);
      const double value = measure(moved);
      if (!(value < least)) continue;
      least = value;
      std::ranges::copy(moved, scores.begin());
      for (size_t k = 0; k < steps.size(); ++k) add_multiple(coefficients[k], -length, steps[k]);
    }
    if (!(before - least > 1e-3 * std::abs(before))) break;
  }

  gradients.start_round({}, pool);
  std::vector<std::vector<Effect>> effects;
  for (size_t k = 0; k < designs.size(); ++k) {
    effects.push_back(designs[k].effects(coefficients[k], read_all(gradients, k, kH, data), pool));
  }
  return effects;
}

}  // namespace pyboost
