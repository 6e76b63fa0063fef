// Every row's weighted g and h for one round, in full precision, and how large they are.
#pragma once

#include <span>
#include <vector>

#include "grow/sampling.h"
#include "loss/loss.h"
#include "runtime/buffer.h"

namespace pyboost {

// A summary of the absolute values of g or h. A row with a count stands for that many.
struct Magnitudes {
  double max = 0, sum = 0;
  int64_t nonzero = 0, exponent_sum = 0;

  static Magnitudes of(std::span<const double> values, const double* counts);
  void operator+=(const Magnitudes& other);

  // About the geometric mean of the values other than zero. Unlike the mean, it ignores outliers.
  double typical() const;
};

// One of g and h for one output.
struct Derivative {
  std::span<double> values;
  Magnitudes magnitudes;
};

class Gradients {
 public:
  Gradients(const Dataset& data, const Loss& loss);

  // `scores` holds one output's rows after another's. Rows outside `sample` get zeros.
  void compute(std::span<const double> scores, const Subset& sample, ThreadPool& pool);

  Derivative g(size_t output) { return derivative(output); }
  Derivative h(size_t output) { return derivative(loss_.outputs() + output); }

 private:
  Derivative derivative(size_t series);
  bool find_factors(Range rows, const Subset& sample, double* factors) const;

  const Dataset& data_;
  const Loss& loss_;
  size_t chunks_;
  Buffer<double> values_;               // a series per output for g, then the same for h
  std::vector<Magnitudes> magnitudes_;  // per series and chunk
};

}  // namespace pyboost
