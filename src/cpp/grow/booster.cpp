#include "grow/booster.h"

#include <stdexcept>

#include "loss/start.h"
#include "predict/scorer.h"

namespace pyboost {
namespace {

// Independent sources of randomness.
enum Draw { kFolds, kRows, kColumns, kPairs };

const Task& checked(const Task& task) {
  check_dataset(task.training, task.loss);
  check_columns(task.training.table, {}, task.levels.size());
  for (const Dataset& data : task.validation) check_dataset(data, task.loss);
  const size_t outputs = task.loss.outputs(), width = task.levels.size();
  const Forest* earlier = task.earlier;
  if (earlier && (earlier->round_size() != outputs || earlier->outputs() != outputs ||
                  earlier->width != width)) {
    throw std::invalid_argument("init_model has another number of outputs or columns");
  }
  if (!task.start.empty() && task.start.size() != outputs) {
    throw std::invalid_argument("the start must have one value per output");
  }
  return task;
}

}  // namespace

void check_dataset(const Dataset& data, const Loss& loss) {
  if (data.weights.all_rows() == 0 || data.table.width() == 0)
    throw std::invalid_argument("X is empty");
  if (data.y.size() != loss.targets() * data.rows() ||
      loss.needs_queries() != (data.queries != nullptr) ||
      (!data.offsets.empty() && data.offsets.size() != loss.outputs() * data.rows())) {
    throw std::invalid_argument("the targets, offsets or queries do not suit the loss");
  }
  if (!data.team().is_alone() && (data.queries || data.table.has_sparse())) {
    throw std::invalid_argument("a team cannot share queries or a sparse table");
  }
  const TargetRange range = loss.valid_targets();
  if (!std::ranges::all_of(data.y, [&](double y) { return range.contains(y); }) ||
      !std::ranges::all_of(data.offsets,
                           [](double offset) { return TargetRange{}.contains(offset); })) {
    throw std::invalid_argument("a target or an offset is out of range");
  }
}

Booster::Validation::Validation(const Dataset& data, const BinnedTraining& training,
                                const Forest& forest, ThreadPool& pool)
    : columns({data.table, training.features}, SparseColumns(data.table, pool), training.cuts,
              pool),
      partition(columns, pool),
      scores(data, forest.start, pool),
      leaf_of_row(data.rows()) {}

void Booster::Validation::add(const GrownTree& grown) {
  partition.reset();
  partition.finish(grown.rules, leaf_of_row.span());
  scores.add(grown.tree, leaf_of_row.span());
}

Booster::Booster(const Task& task, ThreadPool& pool)
    : task_(checked(task)),
      settings_(task.settings),
      pool_(pool),
      random_(task.settings.seed),
      tamed_weights_(task.training.weights.tamed()),
      binned_(bin_training(task.settings, task.loss, ordinary(), task.levels,
                           random_.branch(kFolds), task.earlier != nullptr, pool)),
      forest_(first_forest()),
      scores_(task.training, forest_.start, pool),
      gradients_(task.training, task.loss, scores_.values()),
      sampler_(settings_, task.training, task.loss.outputs()),
      grower_(settings_, task.training, binned_, gradients_, task.loss.outputs(), pool),
      values_(settings_, task.training, task.loss, binned_.features, scores_, pool),
      linear_(binned_, pool) {
  if (std::ranges::any_of(task.members, &Settings::has_linear_start)) {
    linear_.fit(task.settings, task.loss, ordinary(), scores_.values());
  }
  for (const Dataset& data : task.validation) {
    check_columns(data.table, forest_.features, forest_.width);
    watched_.emplace_back(data, binned_, forest_, pool);
  }
  if (!forest_.trees.empty()) {
    catch_up();
  } else if (!task.members.empty()) {
    members_.emplace(task.members, scores_, linear_.rounds());
  }
}

Dataset Booster::ordinary() const {
  Dataset data = task_.training;
  if (tamed_weights_) data.weights = Weights(data.rows(), *tamed_weights_, data.team());
  return data;
}

Forest Booster::first_forest() {
  if (task_.earlier) {
    Forest forest = *task_.earlier;
    places_ = forest.take_in(binned_.features);
    return forest;
  }
  Forest forest{
      task_.levels.size(), binned_.features, {task_.start.begin(), task_.start.end()}, {}};
  if (forest.start.empty()) {
    const bool can_split = std::ranges::any_of(binned_.cuts, &Cuts::can_split);
    forest.start =
        find_start(task_.loss, can_split ? ordinary() : task_.training, can_split, pool_);
  }
  return forest;
}

// Adds the earlier trees to the scores. Where they test a statistic that this table gives too, its
// rows get the values that leave out their own targets, as they did then.
void Booster::catch_up() {
  start_round(0);  // the first round's gradients set the scale that later ones are judged by
  node_count_ = forest_.node_count();
  std::vector<std::vector<double>> overrides(forest_.features.size());
  for (size_t i = 0; i < binned_.overrides.size(); ++i)
    overrides[places_[i]] = std::move(binned_.overrides[i]);
  const FeatureTable training{task_.training.table, forest_.features, overrides};
  const size_t rounds = forest_.rounds();
  const Scorer whole(forest_, {0, rounds});
  for (size_t set = 0; set < watched_.size(); ++set) {
    whole.add_to({task_.validation[set].table, forest_.features}, watched_[set].scores.values(),
                 pool_);
  }
  if (task_.members.empty()) return whole.add_to(training, scores_.values(), pool_);

  const size_t shared = std::min(task_.first_round, rounds);
  Scorer(forest_, {0, shared}).add_to(training, scores_.values(), pool_);
  members_.emplace(task_.members, scores_, linear_.rounds());
  std::vector<Forest> own(task_.members.size(),
                          {forest_.width, forest_.features, forest_.start, {}});
  for (auto tree = forest_.trees.begin() + shared * forest_.outputs();
       tree < forest_.trees.end();) {
    std::vector<Tree>& trees = own[members_->next_turn()].trees;
    for (size_t k = 0; k < forest_.outputs(); ++k) trees.emplace_back(*tree++).scale = 1;
  }
  for (size_t member = 0; member < own.size(); ++member) {
    members_->bring_in(member);
    Scorer(own[member], {0, own[member].rounds()}).add_to(training, scores_.values(), pool_);
  }
}

RowSample Booster::start_round(size_t round) {
  task_.loss.prepare(task_.training, scores_.values(), random_.branch(kPairs).branch(round), pool_);
  const RowSample sample = sampler_.draw(random_.branch(kRows).branch(round), gradients_, pool_);
  gradients_.start_round(sample, pool_);
  return sample;
}

void Booster::next_turn() {
  settings_ = task_.members[members_->next_turn()];
  gradients_.watch(scores_.values());
}

void Booster::keep(GrownTree& grown, std::span<const uint32_t> leaf_of_row) {
  node_count_ += grown.tree.nodes.size();
  scores_.add(grown.tree, leaf_of_row);
  grown.tree.scale = settings_.weight;
  for (Validation& set : watched_) set.add(grown);
  for (Node& node : forest_.trees.emplace_back(grown.tree).nodes) {
    if (!places_.empty() && !node.is_leaf()) node.feature = places_[node.feature];
  }
}

void Booster::add_round(double learning_rate) {
  pool_.checkpoint();
  const size_t round = forest_.rounds();
  if (members_) next_turn();
  learning_rate *= settings_.rate_factor;
  if (round < linear_.rounds()) {
    if (round == 0) start_round(0);  // as in `catch_up`
    return linear_.emit(round, learning_rate, std::bind_front(&Booster::keep, this));
  }
  const RowSample sample = start_round(round);
  grower_.grow(sample.mask, random_.branch(kColumns).branch(round),
               [&](GrownTree& grown, std::span<const uint32_t> leaves) {
                 values_.set(grown, leaves, learning_rate);
                 keep(grown, leaves);
               });
}

std::vector<std::vector<double>> Booster::evaluate(std::span<const Metric> metrics) const {
  std::vector<std::vector<double>> values(watched_.size());
  for (size_t set = 0; set < values.size(); ++set) {
    for (const Metric& metric : metrics) {
      values[set].push_back(pyboost::evaluate(metric, task_.loss, task_.validation[set],
                                              validation_scores(set), pool_));
    }
  }
  return values;
}

}  // namespace pyboost
