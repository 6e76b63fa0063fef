// Gradient boosting for labels 0 and 1: GBM's loop, run on the log-odds. It is first order, so
// leaves are plain means, with no Newton step.
#pragma once

#include <vector>

#include "articles/reg_tree.h"
#include "runtime/numbers.h"

namespace pyboost {

struct BinaryGBM {
  int rounds, treeDepth, minSamples;
  double learningRate;
  double F0 = 0;
  std::vector<RegTree> trees;

  BinaryGBM(int rounds, int treeDepth, int minSamples, double learningRate)
      : rounds(rounds), treeDepth(treeDepth), minSamples(minSamples), learningRate(learningRate) {}

  void fit(const Matrix& X, Vector y, ThreadPool& pool);
  double predict_logit(Matrix::RowView x) const;
  double predict_proba(Matrix::RowView x) const { return sigmoid(predict_logit(x)); }
  int predict(Matrix::RowView x) const { return predict_proba(x) >= 0.5 ? 1 : 0; }

  Forest to_forest(size_t features) const {
    return sum_of_trees(features, F0, learningRate, trees);
  }
};

// Holds a probability away from 0 and 1, so that its logarithm is finite.
inline double clip01(double p) { return std::clamp(p, 1e-12, 1 - 1e-12); }

// The share of rows labelled correctly, in percent.
double accuracy(const BinaryGBM& model, const Matrix& X, Vector y);

// The mean negative log-probability of the true labels.
double log_loss(const BinaryGBM& model, const Matrix& X, Vector y);

}  // namespace pyboost
