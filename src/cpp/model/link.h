// A link turns a row's scores into what the model answers: numbers or probabilities.
#pragma once

#include <cstddef>

namespace pyboost {

// A chunk of rows with a value for each output. Output k of row i is at [k][i].
template <class T>
struct ByOutput {
  T* data;
  size_t stride;

  T* operator[](size_t output) const { return data + output * stride; }
};

enum class Link {
  identity,
  exp,
  sigmoid,  // of each score by itself
  softmax,  // class probabilities; a lone score is the second class's log-odds
  shares,   // class probabilities in proportion to the scores; a lone score is the second's
  sorted,   // the scores in rising order, so that quantiles never cross
};

inline constexpr int kLinks = 6;

// The number of answers per row.
constexpr size_t answer_count(Link link, size_t outputs) {
  return outputs == 1 && (link == Link::softmax || link == Link::shares) ? 2 : outputs;
}

void sort_outputs(ByOutput<double> scores, size_t outputs, size_t rows);

// Writes each row's answers together. It may overwrite the scores.
void apply_link(Link link, ByOutput<double> scores, size_t outputs, size_t rows, double* answers);

}  // namespace pyboost
