#include "grow/learner.h"

namespace pyboost {

Learner::Learner(const Settings& settings, const Dataset& data, Loss& loss,
                 const BinnedTraining& binned, ThreadPool& pool)
    : settings_(settings),
      data_(data),
      loss_(loss),
      pool_(pool),
      random_(settings.seed),
      gradients_(data, loss),
      sampler_(settings_, data, loss.outputs()),
      grower_(settings_, data, binned, gradients_, loss.outputs(), pool),
      values_(settings_, data, loss, binned.features, pool) {}

RowSample Learner::start(size_t round, const Settings& settings, const Scores& scores) {
  settings_ = settings;
  gradients_.watch(scores.values());
  loss_.prepare(data_, scores.values(), random_.branch(kPairs).branch(round), pool_);
  const RowSample sample = sampler_.draw(random_.branch(kRows).branch(round), gradients_, pool_);
  gradients_.start_round(sample, pool_);
  return sample;
}

void Learner::take_round(size_t round, const Settings& settings, double learning_rate,
                         Scores& scores, const RoundGrower::Receiver& receive) {
  const RowSample sample = start(round, settings, scores);
  grower_.grow(sample.mask, random_.branch(kColumns).branch(round),
               [&](GrownTree& grown, std::span<const uint32_t> leaves) {
                 values_.set(grown, leaves, scores, learning_rate * settings.rate_factor);
                 scores.add(grown.tree, leaves, pool_);
                 receive(grown, leaves);
               });
}

}  // namespace pyboost
