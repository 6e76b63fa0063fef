#include "predict/scorer.h"

#include <array>
#include <atomic>
#include <stdexcept>

#include "predict/sliced_block.h"

namespace pyboost {
namespace {

std::atomic<Method> forced = Method::fastest;

Range trees_of(const Forest& forest, Range rounds) {
  if (rounds.begin > rounds.end || rounds.end > forest.rounds()) {
    throw std::invalid_argument("the model has no such rounds");
  }
  return {rounds.begin * forest.round_size(), rounds.end * forest.round_size()};
}

}  // namespace

void force_method(Method method) { forced = method; }

Scorer::Scorer(const Forest& forest, Range rounds)
    : forest_(forest), trees_(trees_of(forest, rounds)), walker_(forest, trees_) {
  for (size_t tree = trees_.begin; tree < trees_.end; ++tree) {
    can_slice_ &= forest.trees[tree].nodes.size() < 2 * SlicedForest::kMaxLeaves;
  }
}

size_t Scorer::trees_in(size_t rounds) const {
  if (rounds > trees_.size() / forest_.round_size()) {
    throw std::invalid_argument("the model has no such rounds");
  }
  return rounds * forest_.round_size();
}

size_t Scorer::cycles_to_walk(size_t rows) const {
  return rows * (2 * walker_.steps_per_row() + 4 * walker_.features_used());
}

size_t Scorer::cycles_to_slice(size_t rows) const {
  if (!can_slice_) return SIZE_MAX;
  const size_t block = plane_kernels().block_rows, features = walker_.features_used();
  const size_t per_block = 2 * walker_.nodes() + 200 * (trees_.size() + features);
  return ceil_div(rows, block) * per_block + 2 * rows * features + 4000;
}

size_t Scorer::useful_threads(size_t rows) const {
  constexpr size_t kCyclesPerThread = 250'000;  // several times the cost of starting one
  return std::max<size_t>(std::min(cycles_to_walk(rows), cycles_to_slice(rows)) / kCyclesPerThread,
                          1);
}

// Calls visit(block, rows, scores) with each block loaded, and with room for its scores.
template <class Visit>
void Scorer::for_each_block(const FeatureTable& input, ThreadPool& pool, const Visit& visit) const {
  const Table& table = input.table;
  check_columns(table, forest_.features, forest_.width);
  const size_t walking = cycles_to_walk(table.rows()), slicing = cycles_to_slice(table.rows());
  const Method method = forced;
  const bool slices =
      method == Method::fastest ? slicing < walking : method == Method::slice && can_slice_;
  const SlicedForest* compiled = slices ? &sliced_.get(forest_, trees_) : nullptr;
  const PlaneKernels& kernels = plane_kernels();
  const size_t block_rows =
      slices ? kernels.block_rows : std::min(Walker::kBlockRows, table.rows());

  struct Worker {
    std::unique_ptr<BlockScorer> block;
    Buffer<double> scores;
  };
  std::vector<Worker> workers(pool.size());
  if (table.rows() == 0) return;
  const size_t work_per_row = (slices ? slicing : walking) / table.rows() + 1;
  pool.run_chunks(table.rows(), block_rows, work_per_row, [&](Range rows, size_t index) {
    auto& [block, scores] = workers[index];
    if (!block) {
      scores = Buffer<double>(block_rows * forest_.outputs());
      std::ranges::fill(scores.span(), 0);
      block = slices ? std::make_unique<SlicedBlock>(*compiled, kernels, input)
                     : walker_.block_scorer(input);
    }
    block->load(rows);
    visit(*block, rows, ByOutput<double>{scores.data(), block_rows});
  });
}

void Scorer::predict(const Table& table, size_t rounds, Link link, double* answers,
                     ThreadPool& pool) const {
  const size_t trees = trees_in(rounds), outputs = forest_.outputs();
  for_each_block({table, forest_.features}, pool,
                 [&](BlockScorer& block, Range rows, ByOutput<double> scores) {
                   for (size_t k = 0; k < outputs; ++k)
                     std::fill_n(scores[k], rows.size(), forest_.start[k]);
                   block.add({0, trees}, scores);
                   apply_link(link, scores, outputs, rows.size(),
                              answers + rows.begin * answer_count(link, outputs));
                 });
}

void Scorer::find_leaves(const Table& table, size_t rounds, int32_t* nodes,
                         ThreadPool& pool) const {
  const size_t trees = trees_in(rounds);
  for_each_block({table, forest_.features}, pool,
                 [&](BlockScorer& block, Range rows, ByOutput<double>) {
                   for (size_t tree = 0; tree < trees; ++tree) {
                     block.find_leaves(tree, nodes + tree * table.rows() + rows.begin);
                   }
                 });
}

// Adds trees to `kept`, and leaves a copy in `scores`, which has the room that a block needs.
void Scorer::advance(BlockScorer& block, Range trees, size_t rows, ByOutput<double> kept,
                     ByOutput<double> scores) const {
  for (size_t k = 0; k < forest_.outputs(); ++k) std::copy_n(kept[k], rows, scores[k]);
  block.add(trees, scores);
  for (size_t k = 0; k < forest_.outputs(); ++k) std::copy_n(scores[k], rows, kept[k]);
}

void Scorer::stage(const Table& table, double* all_scores, Link link,
                   std::span<double* const> stages, ThreadPool& pool) const {
  const size_t trees = trees_in(stages.size()), step = forest_.round_size();
  const size_t outputs = forest_.outputs();
  for_each_block({table, forest_.features}, pool,
                 [&](BlockScorer& block, Range rows, ByOutput<double> scores) {
                   const ByOutput<double> kept{all_scores + rows.begin, table.rows()};
                   for (size_t first = 0; first < trees; first += step) {
                     advance(block, {first, first + step}, rows.size(), kept, scores);
                     apply_link(link, scores, outputs, rows.size(),
                                stages[first / step] + rows.begin * answer_count(link, outputs));
                   }
                 });
}

void Scorer::add_to(const FeatureTable& input, std::span<double> all_scores,
                    ThreadPool& pool) const {
  for_each_block(input, pool, [&](BlockScorer& block, Range rows, ByOutput<double> scores) {
    advance(block, {0, trees_.size()}, rows.size(), {&all_scores[rows.begin], input.rows()},
            scores);
  });
}

void Scorer::predict_row(const double* row, Link link, double* answers) const {
  std::array<double, 64> few;
  std::vector<double> many(forest_.outputs() > few.size() ? forest_.outputs() : 0);
  double* scores = many.empty() ? few.data() : many.data();
  std::ranges::copy(forest_.start, scores);
  walker_.add_row(row, scores);
  apply_link(link, {scores, 1}, forest_.outputs(), 1, answers);
}

}  // namespace pyboost
