#include "grow/row_sampler.h"

namespace pyboost {
namespace {

constexpr int kGradeShift = 50;  // four grades to each power of two
constexpr size_t kGrades = size_t{1} << (63 - kGradeShift);
constexpr size_t kRowsPerTask = 16'384;

// For each grade that has rows, one over the chance of being drawn.
std::vector<float> factors_by_grade(const std::vector<size_t>& counts, double rows, double share) {
  std::vector<size_t> grades;  // falling
  for (size_t grade = kGrades; grade-- > 0;) {
    if (counts[grade] > 0) grades.push_back(grade);
  }
  const auto size = [](size_t grade) {
    return std::bit_cast<double>(uint64_t{grade} << kGradeShift);
  };
  double mean = 0;
  for (const size_t grade : grades) mean += size(grade) * (counts[grade] / rows);
  const auto importance = [&](size_t grade) { return mean > 0 ? size(grade) / mean + 0.2 : 1; };

  double importance_left = 0, draws_left = share * rows;
  for (const size_t grade : grades) importance_left += importance(grade) * counts[grade];
  std::vector<float> factors(kGrades);
  for (const size_t grade : grades) {
    const double chance = std::clamp(importance(grade) * draws_left / importance_left, 1e-9, 1.0);
    factors[grade] = static_cast<float>(1 / chance);
    if (chance < 1) continue;
    // Rows that are certain leave the rest of the draws to the others.
    importance_left -= importance(grade) * counts[grade];
    draws_left -= counts[grade];
  }
  return factors;
}

}  // namespace

RowSampler::RowSampler(const Settings& settings, const Dataset& data, size_t outputs)
    : settings_(settings), data_(data), outputs_(outputs) {}

// Returns the number of rows of each grade.
std::vector<size_t> RowSampler::grade_rows(Gradients& gradients, ThreadPool& pool) {
  gradients.start_round({}, pool);
  std::vector<std::vector<uint32_t>> by_worker(pool.size());
  pool.run_chunks(grades_.size(), kChunkRows, 2 * outputs_, [&](Range rows, size_t worker) {
    ChunkSpace space;
    std::array<double, kChunkRows> sizes{};
    for (size_t output = 0; output < outputs_; ++output) {
      const double* g = gradients.read(output, rows, space)[kG];
      for (size_t i = 0; i < rows.size(); ++i) sizes[i] += std::abs(g[i]);
    }
    std::vector<uint32_t>& counts = by_worker[worker];
    counts.resize(kGrades);
    for (size_t i = 0; i < rows.size(); ++i) {
      const auto grade = static_cast<uint16_t>(std::bit_cast<uint64_t>(sizes[i]) >> kGradeShift);
      ++counts[grades_[rows.begin + i] = grade % kGrades];
    }
  });
  std::vector<size_t> counts(kGrades);
  for (const std::vector<uint32_t>& part : by_worker) {
    for (size_t grade = 0; grade < part.size(); ++grade) counts[grade] += part[grade];
  }
  data_.team().add_up(counts);
  return counts;
}

RowSample RowSampler::draw(Random random, Gradients& gradients, ThreadPool& pool) {
  const double share = settings_.subsample;
  if (share >= 1) return {};
  if (mask_.size() == 0) {
    mask_ = Buffer<uint8_t>(data_.rows());
    grades_ = Buffer<uint16_t>(settings_.sample_by_gradient ? data_.rows() : 0);
    factors_ = Buffer<float>(grades_.size());
  }
  uint8_t* mask = mask_.data();
  const size_t first = data_.weights.first_row();
  if (!settings_.sample_by_gradient) {
    const Subset sample = Subset::by_chance(share, random);
    pool.run_chunks(mask_.size(), kRowsPerTask, 1, [&](Range rows, size_t) {
      vectorized([=]() PYBOOST_INLINE {
        for (size_t row = rows.begin; row < rows.end; ++row)
          mask[row] = sample.contains(first + row);
      });
    });
    return {mask_.span(), {}};
  }

  const std::vector<float> by_grade = factors_by_grade(
      grade_rows(gradients, pool), static_cast<double>(data_.weights.all_rows()), share);
  float* factors = factors_.data();
  pool.run_chunks(mask_.size(), kRowsPerTask, 1, [&](Range rows, size_t) {
    for (size_t row = rows.begin; row < rows.end; ++row) factors[row] = by_grade[grades_[row]];
    vectorized([=]() PYBOOST_INLINE {
      for (size_t row = rows.begin; row < rows.end; ++row) {
        mask[row] =
            static_cast<int32_t>(random.bits(first + row) >> 33) * double{factors[row]} < 0x1p31;
      }
    });
  });
  return {mask_.span(), factors_.span()};
}

}  // namespace pyboost
