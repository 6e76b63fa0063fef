#include "grow/booster.h"

#include <stdexcept>

#include "loss/start.h"
#include "predict/scorer.h"

namespace pyboost {
namespace {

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

void Booster::Validation::add(const GrownTree& grown, ThreadPool& pool) {
  partition.reset();
  partition.finish(grown.rules, leaf_of_row.span());
  scores.add(grown.tree, leaf_of_row.span(), pool);
}

Booster::Apart::Apart(const Booster& booster, size_t threads)
    : pool(threads),
      learner(booster.task_.settings, booster.task_.training, booster.task_.loss, booster.binned_,
              pool) {
  learner.copy_scale(booster.learner_);
}

Booster::Booster(const Task& task, ThreadPool& pool)
    : task_(checked(task)),
      members_(task.members.empty() ? std::span(&task.settings, 1) : task.members),
      pool_(pool),
      tamed_weights_(task.training.weights.tamed()),
      binned_(bin_training(task.settings, task.loss, ordinary(), task.levels,
                           Random(task.settings.seed).branch(kFolds), task.earlier != nullptr,
                           pool)),
      forest_(first_forest()),
      learner_(task.settings, task.training, task.loss, binned_, pool),
      linear_(binned_, pool),
      turns_(members_, 0) {
  Scores& scores = scores_.emplace_back(task.training, forest_.start, pool);
  if (std::ranges::any_of(task.members, &Settings::has_linear_start)) {
    linear_.fit(task.settings, task.loss, ordinary(), scores.values());
    turns_ = Turns(members_, linear_.rounds());
  }
  for (const Dataset& data : task.validation) {
    check_columns(data.table, forest_.features, forest_.width);
    watched_.emplace_back(data, binned_, forest_, pool);
  }
  if (!forest_.trees.empty()) catch_up();
  while (scores_.size() < members_.size()) scores_.push_back(scores);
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
  learner_.find_scale(task_.settings, scores_.front());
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
  if (task_.members.empty()) return whole.add_to(training, scores_.front().values(), pool_);

  const size_t shared = std::min(task_.first_round, rounds);
  Scorer(forest_, {0, shared}).add_to(training, scores_.front().values(), pool_);
  while (scores_.size() < members_.size()) scores_.push_back(scores_.front());
  std::vector<Forest> own(task_.members.size(),
                          {forest_.width, forest_.features, forest_.start, {}});
  for (auto tree = forest_.trees.begin() + shared * forest_.outputs();
       tree < forest_.trees.end();) {
    std::vector<Tree>& trees = own[turns_.next()].trees;
    for (size_t k = 0; k < forest_.outputs(); ++k) trees.emplace_back(*tree++).scale = 1;
  }
  for (size_t member = 0; member < own.size(); ++member) {
    Scorer(own[member], {0, own[member].rounds()})
        .add_to(training, scores_[member].values(), pool_);
  }
}

void Booster::keep(GrownTree& grown, const Settings& member) {
  node_count_ += grown.tree.nodes.size();
  grown.tree.scale = member.weight;
  for (Validation& set : watched_) set.add(grown, pool_);
  for (Node& node : forest_.trees.emplace_back(grown.tree).nodes) {
    if (!places_.empty() && !node.is_leaf()) node.feature = places_[node.feature];
  }
}

void Booster::add_round(double learning_rate) {
  pool_.checkpoint();
  const size_t round = forest_.rounds(), turn = turns_.next();
  const Settings& member = members_[turn];
  Scores& scores = scores_[turn];
  if (round >= linear_.rounds()) {
    return learner_.take_round(round, member, learning_rate, scores,
                               [&](GrownTree& grown, auto) { keep(grown, member); });
  }
  if (round == 0) learner_.find_scale(member, scores);
  linear_.emit(round, learning_rate * member.rate_factor, [&](GrownTree& grown, auto leaves) {
    scores.add(grown.tree, leaves, pool_);
    keep(grown, member);
  });
}

bool Booster::members_can_part() const {
  constexpr size_t kMaxCells = 4'000'000;  // each member then keeps histograms of its own
  const Dataset& data = task_.training;
  return data.rows() * binned_.features.size() <= kMaxCells &&
         forest_.rounds() >= linear_.rounds() && learner_.has_scale() && data.team().is_alone() &&
         !task_.loss.is_prepared() && task_.loss.outputs() < pool_.size() &&
         whole_trees_are_faster(data.rows(), binned_.features.size(), members_.size(),
                                pool_.size());
}

// A small table's trees have too little work to share, so each member grows its own meanwhile.
void Booster::add_rounds_apart(size_t rounds, double learning_rate) {
  while (apart_.size() < members_.size())
    apart_.emplace_back(*this, std::max<size_t>(pool_.size() / members_.size(), 1));
  std::vector<size_t> turns(rounds);
  std::ranges::generate(turns, [&] { return turns_.next(); });
  std::vector<std::vector<GrownTree>> trees(rounds);
  pool_.run(members_.size(), SIZE_MAX / 2, [&](size_t member, size_t) {
    for (size_t i = 0; i < rounds; ++i) {
      if (turns[i] != member) continue;
      pool_.checkpoint();
      apart_[member].learner.take_round(
          forest_.rounds() + i, members_[member], learning_rate, scores_[member],
          [&](GrownTree& grown, auto) { trees[i].push_back(std::move(grown)); });
    }
  });
  for (size_t i = 0; i < rounds; ++i) {
    for (GrownTree& grown : trees[i]) keep(grown, members_[turns[i]]);
  }
}

void Booster::add_rounds(size_t rounds, double learning_rate) {
  for (; rounds > 0; --rounds) {
    if (rounds > members_.size() && members_can_part())
      return add_rounds_apart(rounds, learning_rate);
    add_round(learning_rate);
  }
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
