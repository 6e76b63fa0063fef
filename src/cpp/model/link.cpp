#include "model/link.h"

#include <algorithm>
#include <array>

#include "runtime/numbers.h"

namespace pyboost {
namespace {

constexpr size_t kStep = 64;

using PerRow = std::array<double, kStep>;

struct Step {
  ByOutput<double> scores;
  size_t outputs, rows;

  // Calls visit(score, row) for each score, an output at a time.
  template <class Visit>
  PYBOOST_INLINE void for_each(const Visit& visit) const {
    for (size_t k = 0; k < outputs; ++k) {
      for (size_t i = 0; i < rows; ++i) visit(scores[k][i], i);
    }
  }

  PYBOOST_INLINE void exponentiate_below_top() const {
    PerRow top;
    std::copy_n(scores[0], rows, top.data());
    for_each([&](double score, size_t i) PYBOOST_INLINE { top[i] = std::max(top[i], score); });
    for_each([&](double& score, size_t i)
                 PYBOOST_INLINE { score = exp_of_negative(score - top[i]); });
  }

  PYBOOST_INLINE void normalize() const {
    PerRow total;
    std::fill_n(total.data(), rows, 0);
    for_each([&](double score, size_t i) PYBOOST_INLINE { total[i] += score; });
    const double even = 1 / static_cast<double>(outputs);
    for_each([&](double& score, size_t i)
                 PYBOOST_INLINE { score = total[i] > 0 ? score / total[i] : even; });
  }

  PYBOOST_INLINE void write_two_classes(Link link, double* answers) const {
    const double* score = scores[0];
    if (link == Link::softmax) {
      for (size_t i = 0; i < rows; ++i) {
        answers[2 * i] = sigmoid(-score[i]);
        answers[2 * i + 1] = sigmoid(score[i]);
      }
      return;
    }
    for (size_t i = 0; i < rows; ++i) {
      answers[2 * i + 1] = std::clamp(score[i], 0.0, 1.0);
      answers[2 * i] = 1 - answers[2 * i + 1];
    }
  }

  PYBOOST_INLINE void write(Link link, double* answers) const {
    if (answer_count(link, outputs) > outputs) return write_two_classes(link, answers);
    if (link == Link::exp)
      for_each([](double& score, size_t) PYBOOST_INLINE { score = bounded_exp(score); });
    if (link == Link::sigmoid)
      for_each([](double& score, size_t) PYBOOST_INLINE { score = sigmoid(score); });
    if (link == Link::sorted) sort_outputs(scores, outputs, rows);
    if (link == Link::softmax) exponentiate_below_top();
    if (link == Link::softmax || link == Link::shares) normalize();
    for (size_t k = 0; k < outputs; ++k) {
      for (size_t i = 0; i < rows; ++i) answers[i * outputs + k] = scores[k][i];
    }
  }
};

}  // namespace

// An insertion sort of all the rows at once. Quantiles seldom cross, so it seldom goes far.
void sort_outputs(ByOutput<double> scores, size_t outputs, size_t rows) {
  for (size_t end = 1; end < outputs; ++end) {
    bool has_swapped = true;
    for (size_t k = end; k > 0 && has_swapped; --k) {
      double *lower = scores[k - 1], *upper = scores[k];
      has_swapped = false;
      for (size_t i = 0; i < rows; ++i) {
        const double a = lower[i], b = upper[i];
        has_swapped |= b < a;
        lower[i] = b < a ? b : a, upper[i] = b < a ? a : b;
      }
    }
  }
}

void apply_link(Link link, ByOutput<double> scores, size_t outputs, size_t rows, double* answers) {
  vectorized([=]() PYBOOST_INLINE {
    for (size_t first = 0; first < rows; first += kStep) {
      const Step step{{scores.data + first, scores.stride}, outputs, std::min(kStep, rows - first)};
      step.write(link, answers + first * answer_count(link, outputs));
    }
  });
}

}  // namespace pyboost
