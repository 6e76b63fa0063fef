#include "loss/metrics.h"

#include <array>
#include <stdexcept>

#include "loss/losses.h"
#include "loss/ranked_list.h"
#include "runtime/radix_sort.h"

namespace pyboost {
namespace {

class Evaluation {
 public:
  Evaluation(const Loss& loss, const Dataset& data, std::span<const double> scores,
             ThreadPool& pool)
      : loss_(loss), data_(data), scores_(scores), pool_(pool), outputs_(loss.outputs()) {}

  double of_loss(const Loss& loss) const {
    return loss.metric(mean([&](Chunk chunk, double* losses) { loss.row_losses(chunk, losses); }));
  }

  // The mean, over rows and outputs, of measure(prediction - target).
  template <class Measure>
  double mean_of_errors(const Measure& measure) const {
    return mean([&](Chunk chunk, double* losses) {
             const std::vector<double> answers = answers_of(chunk);
             std::fill_n(losses, chunk.size(), 0);
             for (size_t k = 0; k < outputs_; ++k) {
               const double* y = chunk.y[k % loss_.targets()];
               for (size_t i = 0; i < chunk.size(); ++i)
                 losses[i] += measure(answers[i * outputs_ + k] - y[i]);
             }
           }) /
           outputs_;
  }

  double error_rate() const {
    return mean([&](Chunk chunk, double* losses) {
      for (size_t i = 0; i < chunk.size(); ++i) {
        size_t best = 0;
        for (size_t k = 1; k < outputs_; ++k)
          best = chunk.scores[k][i] > chunk.scores[best][i] ? k : best;
        losses[i] = chunk.y[0][i] != (outputs_ > 1 ? best : chunk.scores[0][i] > 0);
      }
    });
  }

  // AUC or average precision. With three or more classes, the mean of each class against the rest.
  double area(bool under_roc) const {
    std::vector<double> probabilities(outputs_ > 1 ? scores_.size() : 0), areas(outputs_);
    pool_.run_chunks(probabilities.size() / outputs_, kChunkRows, 8 * outputs_,
                     [&](Range rows, size_t) {
                       std::ranges::copy(answers_of(Chunk::of(data_, scores_, rows)),
                                         &probabilities[rows.begin * outputs_]);
                     });
    data_.team().run(pool_, outputs_, 16 * scores_.size(), [&](size_t k, size_t) {
      areas[k] = outputs_ > 1
                     ? area_for(k, {probabilities.data() + (data_.rows() > 0 ? k : 0), outputs_},
                                under_roc)
                     : area_for(1, {scores_.data(), 1}, under_roc);
    });
    std::erase_if(areas, [](double area) { return std::isnan(area); });
    if (areas.empty())
      throw std::invalid_argument(
          "auc and average_precision need rows of two classes in each validation set");
    return std::accumulate(areas.begin(), areas.end(), 0.0) / areas.size();
  }

  // Rows of equal score share their places' discounts. A query with nothing relevant scores 1.
  double ndcg(size_t top) const {
    if (!std::ranges::all_of(data_.y, [](double y) { return kRelevanceRange.contains(y); })) {
      throw std::invalid_argument("ndcg needs each y to be " + std::string(kRelevanceRange.text));
    }
    return mean_over_queries([&](RankedList& list, std::span<const Row> rows) {
      list.rank(rows, data_, scores_);
      const size_t counted = std::min(top, rows.size());
      const double ideal = list.ideal_gain(counted);
      const std::span<const double> discounts = list.discounts(counted);
      double total = 0;
      for (size_t first = 0, end = 0; first < counted; first = end) {
        double gain = 0, discount = 0;
        for (; end < rows.size() && list.items[end].score == list.items[first].score; ++end) {
          gain += list.items[end].y > 0 ? gain_of(list.items[end].y) : 0;
          discount += end < counted ? discounts[end] : 0;
        }
        total += gain * discount / (end - first);
      }
      return ideal > 0 ? total / ideal : 1;
    });
  }

  // The mean loss of a query's pairs. Those of equal relevance have none.
  double pair_loss() const {
    return mean_over_queries([&](RankedList& list, std::span<const Row> rows) {
      double total = 0, pairs = 0;
      list.for_each_part(rows, data_, scores_, Random(0), [&] {
        const std::span<const RankedList::Item> items = list.items;
        pairs += items.size() * (items.size() - 1.0) / 2;
        for (size_t i = 0; i + 1 < items.size(); ++i) {
          total += vectorized([own = items[i], rest = items.subspan(i + 1)]() PYBOOST_INLINE {
            return sum_in_lanes(rest.size(), [&](size_t j) PYBOOST_INLINE {
              const double lead = own.score - rest[j].score;
              const double loss =
                  log_of_positive(1 + exp_of_negative(-lead)) + (own.y < rest[j].y ? lead : 0);
              return own.y != rest[j].y ? loss : 0;
            });
          });
        }
      });
      return pairs > 0 ? total / pairs : 0;
    });
  }

 private:
  template <class RowLosses>
  double mean(const RowLosses& row_losses) const {
    const auto chunk_total = [&](Range rows) {
      std::array<double, kChunkRows> losses;
      row_losses(Chunk::of(data_, scores_, rows), losses.data());
      return data_.weights.sum_of(rows, losses.data());
    };
    return sum_over_chunks(data_, 4 * outputs_, pool_, chunk_total) / data_.weights.total();
  }

  // A query weighs what each of its rows does.
  template <class Measure>
  double mean_over_queries(const Measure& measure) const {
    std::vector<double> values(data_.queries->size()), weights(values.size());
    for_each_query(data_, pool_, [&](RankedList& list, size_t query) {
      const std::span<const Row> rows = (*data_.queries)[query];
      weights[query] = data_.weights[rows.front()];
      values[query] = measure(list, rows) * weights[query];
    });
    return std::accumulate(values.begin(), values.end(), 0.0) /
           std::accumulate(weights.begin(), weights.end(), 0.0);
  }

  // An answer per output, each row's together. For two classes, the second's probability.
  std::vector<double> answers_of(Chunk chunk) const {
    std::vector<double> scores(outputs_ * chunk.size()), answers(scores.size());
    for (size_t k = 0; k < outputs_; ++k)
      std::copy_n(chunk.scores[k], chunk.size(), &scores[k * chunk.size()]);
    const Link link =
        answer_count(loss_.link(), outputs_) > outputs_ ? Link::sigmoid : loss_.link();
    apply_link(link, {scores.data(), chunk.size()}, outputs_, chunk.size(), answers.data());
    return answers;
  }

  // Row i's value is values[i][0]. NaN unless some rows have the label and some do not.
  double area_for(double label, ByOutput<const double> values, bool under_roc) const {
    struct Entry {
      uint64_t key;
      double weight;  // negative for the other classes
    };
    std::vector<Entry> entries(data_.rows()), spare;
    for (size_t row = 0; row < entries.size(); ++row) {
      entries[row] = {~sort_key(*values[row]),
                      data_.weights[row] * (data_.y[row] == label ? 1 : -1)};
    }
    data_.team().join(entries);
    radix_sort(entries, spare, [](const Entry& entry) { return entry.key; });
    double hits = 0, misses = 0, area = 0;
    for (size_t first = 0, end = 0; first < entries.size(); first = end) {
      double new_hits = 0, new_misses = 0;
      for (; end < entries.size() && entries[end].key == entries[first].key; ++end) {
        new_hits += std::max(entries[end].weight, 0.0),
            new_misses -= std::min(entries[end].weight, 0.0);
      }
      hits += new_hits, misses += new_misses;
      area += under_roc ? new_misses * (hits - new_hits / 2) : new_hits * hits / (hits + misses);
    }
    return hits > 0 && misses > 0 ? area / hits / (under_roc ? misses : 1) : kMissing;
  }

  const Loss& loss_;
  const Dataset& data_;
  std::span<const double> scores_;
  ThreadPool& pool_;
  size_t outputs_;
};

}  // namespace

double evaluate(const Metric& metric, const Loss& loss, const Dataset& data,
                std::span<const double> scores, ThreadPool& pool) {
  const Evaluation on(loss, data, scores, pool);
  const std::string& name = metric.name;
  if (data.queries && name == "ndcg") return on.ndcg(metric.top);
  if (data.queries && name == "pairwise") return on.pair_loss();
  if (name == loss.metric_name()) return on.of_loss(loss);
  if (name == "rmse")
    return std::sqrt(on.mean_of_errors([](double error) { return error * error; }));
  if (name == "mae") return on.mean_of_errors([](double error) { return std::abs(error); });
  if (loss.link() == Link::softmax) {
    if (name == "logloss" || name == "mlogloss") return on.of_loss(*log_loss(loss.outputs()));
    if (name == "error") return on.error_rate();
    if (name == "auc" || name == "average_precision") return on.area(name == "auc");
  }
  throw std::invalid_argument("the loss has no metric " + name);
}

}  // namespace pyboost
