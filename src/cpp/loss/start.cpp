#include "loss/start.h"

#include <optional>
#include <stdexcept>

#include "loss/averages.h"
#include "runtime/buffer.h"

namespace pyboost {
namespace {

// One output's weighted sums of g, of h and of |g|.
struct Slope {
  double g = 0, h = 0, size = 0;
};

std::vector<Slope> slopes_at(std::span<const double> constants, Loss& loss, const Dataset& data,
                             ThreadPool& pool) {
  const size_t outputs = loss.outputs();
  Buffer<double> scores(outputs * data.rows());
  data.fill_scores(constants, scores.data(), pool);
  loss.prepare(data, scores.span(), Random(0), pool);

  std::vector<std::vector<Total>> by_worker(pool.size(), std::vector<Total>(3 * outputs));
  pool.run_chunks(data.rows(), kChunkRows, 4 * outputs, [&](Range rows, size_t worker) {
    Buffer<double> space(2 * outputs * kChunkRows);
    const ByOutput<double> g{space.data(), kChunkRows}, h{g[outputs], kChunkRows};
    loss.gradients(Chunk::of(data, scores.span(), rows), g, h);
    for (size_t k = 0; k < outputs; ++k) {
      Total* totals = &by_worker[worker][3 * k];
      totals[0] += data.weights.sum_of(rows, g[k]);
      totals[1] += data.weights.sum_of(rows, h[k]);
      for (size_t i = 0; i < rows.size(); ++i) g[k][i] = std::abs(g[k][i]);
      totals[2] += data.weights.sum_of(rows, g[k]);
    }
  });
  std::vector<Total> totals(3 * outputs);
  for (const std::vector<Total>& part : by_worker) {
    for (size_t i = 0; i < totals.size(); ++i) totals[i] += part[i];
  }
  const std::vector<double> sums = summed(std::move(totals), data.team());
  std::vector<Slope> slopes;
  for (size_t i = 0; i < sums.size(); i += 3) slopes.push_back({sums[i], sums[i + 1], sums[i + 2]});
  return slopes;
}

// Where the gradients sum to zero. It takes Newton steps, but within a reach that doubles while the
// direction holds and halves when it turns. While those make little headway, it takes the whole
// reach.
std::optional<std::vector<double>> solve(std::vector<double> constants, Loss& loss,
                                         const Dataset& data, ThreadPool& pool) {
  struct Search {
    double reach = 1, last_g = 0;
    bool has_turned = false;
  };
  std::vector<Search> searches(constants.size());
  for (int step = 0; step < 80; ++step) {
    const std::vector<Slope> slopes = slopes_at(constants, loss, data, pool);
    bool has_moved = false;
    for (size_t k = 0; k < constants.size(); ++k) {
      const auto [g, h, size] = slopes[k];
      auto& [reach, last_g, has_turned] = searches[k];
      if (std::abs(g) <= 1e-11 * size || reach <= 1e-6 * std::abs(constants[k])) continue;
      const bool turns = last_g != 0 && (g > 0) != (last_g > 0);
      reach *= turns ? 0.5 : has_turned || last_g == 0 ? 1 : 2;
      const bool is_stuck = last_g != 0 && !turns && std::abs(g) > 0.8 * std::abs(last_g);
      constants[k] -= std::copysign(is_stuck || !(std::abs(g) < reach * h) ? reach : g / h, g);
      last_g = g, has_turned |= turns, has_moved = true;
    }
    if (!has_moved) return constants;
  }
  return std::ranges::all_of(searches, &Search::has_turned) || loss.outputs() > 1
             ? std::optional(constants)
             : std::nullopt;
}

std::vector<double> start_of_custom(Loss& loss, const Dataset& data, bool trees_follow,
                                    ThreadPool& pool) {
  const std::vector<double> usual = find_start(*loss.usual(), data, false, pool);
  std::optional<std::vector<double>> found;
  try {
    found = solve(usual, loss, data, pool);
  } catch (const std::domain_error&) {
    // The loss may have a link of its own, under which the mean is a wild score.
    found = solve(std::vector<double>(usual.size()), loss, data, pool);
  }
  // A copy of the usual loss gets its start to the bit.
  return found && *found != usual ? *found : find_start(*loss.usual(), data, trees_follow, pool);
}

}  // namespace

double total_hessian(std::span<const double> constants, Loss& loss, const Dataset& data,
                     ThreadPool& pool) {
  double total = 0;
  for (const Slope& slope : slopes_at(constants, loss, data, pool)) total += slope.h;
  return total / static_cast<double>(constants.size());
}

std::vector<double> find_start(Loss& loss, const Dataset& data, bool trees_follow,
                               ThreadPool& pool) {
  if (loss.needs_queries()) return loss.best_constant(data);
  if (loss.usual()) return start_of_custom(loss, data, trees_follow, pool);
  if (!data.team().any(!data.offsets.empty()))
    return trees_follow ? loss.start(data) : loss.best_constant(data);

  std::vector<double> start = loss.best_constant(data);
  for (size_t k = 0; k < start.size(); ++k) {
    const auto offsets = data.offsets.subspan(k * data.rows(), data.rows());
    if (loss.link() != Link::identity && loss.link() != Link::sorted) {
      start[k] -= weighted_mean(offsets, data.weights);  // a first guess
      continue;
    }
    // Without a link, an offset only moves the target.
    std::vector<double> moved(data.y.begin(), data.y.end());
    double* target = moved.data() + k % loss.targets() * data.rows();
    for (size_t row = 0; row < data.rows(); ++row) target[row] -= offsets[row];
    start[k] = find_start(loss, {data.table, moved, data.weights}, trees_follow, pool)[k];
  }
  if (loss.link() == Link::identity || loss.link() == Link::sorted) return start;
  return solve(start, loss, data, pool).value_or(start);
}

}  // namespace pyboost
