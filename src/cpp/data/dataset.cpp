#include "data/dataset.h"

namespace pyboost {

void Dataset::fill_scores(std::span<const double> constants, double* scores,
                          ThreadPool& pool) const {
  pool.run_chunks(rows(), 4096, constants.size(), [&](Range some, size_t) {
    for (size_t output = 0; output < constants.size(); ++output) {
      const size_t first = output * rows() + some.begin;
      std::fill_n(scores + first, some.size(), constants[output]);
      for (size_t i = first; !offsets.empty() && i < first + some.size(); ++i)
        scores[i] += offsets[i];
    }
  });
}

}  // namespace pyboost
