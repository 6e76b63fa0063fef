#include "predict/explainer.h"

#include <numbers>
#include <optional>
#include <stdexcept>

namespace pyboost {
namespace {

constexpr uint32_t kUnused = UINT32_MAX;

// On [0, 1]: the roots of the Legendre polynomial, by Newton's method.
std::vector<QuadraturePoint> gauss_legendre(uint32_t count) {
  std::vector<QuadraturePoint> points;
  for (uint32_t root = 0; root < count; ++root) {
    double x = std::cos(std::numbers::pi * (root + 0.75) / (count + 0.5)), slope = 1;
    for (int step = 0; step < 6; ++step) {
      double value = 1, lower = 0;
      for (double n = 1; n <= count; ++n) {
        lower = std::exchange(value, ((2 * n - 1) * x * value - (n - 1) * lower) / n);
      }
      slope = count * (x * value - lower) / (x * x - 1);
      x -= value / slope;
    }
    const double t = (1 + x) / 2;
    points.push_back({t, 1 / ((1 - x * x) * slope * slope), -1 / (1 - t)});
  }
  return points;
}

}  // namespace

// One thread's work on a few rows.
template <size_t Rows>
class Explainer::Block {
 public:
  Block(const Explainer& explainer, const Table& table, bool interactions)
      : explainer_(explainer),
        input_{table, explainer.forest_.features},
        players_(explainer.players_.size()),
        side_(table.width() + 1),
        shap_(players_),
        lone_(Rows == 1 ? players_ : 0),
        values_(explainer.used_.size()),
        by_player_(players_),
        by_pair_(interactions ? players_ * players_ : 0),
        interactions_(interactions) {}

  void explain(Range rows, size_t trees, double* out, ThreadPool& pool) {
    load(rows);
    const Forest& forest = explainer_.forest_;
    const size_t size = interactions_ ? side_ * side_ : side_;
    for (size_t output = 0; output < forest.outputs(); ++output) {
      std::ranges::fill(by_player_, Lanes{});
      std::ranges::fill(by_pair_, Lanes{});
      double baseline = forest.start[output];
      for (size_t index = 0; index < trees; ++index) {
        if (std::cmp_not_equal(forest.trees[index].output, output)) continue;
        baseline += explainer_.outlines_[index].mean;
        add(index);
        if (index % 256 == 255) pool.checkpoint();
      }
      for (size_t player = 0; is_lone() && player < players_; ++player)
        by_player_[player][0] = lone_.take_credit(player);
      for (size_t row = 0; row < rows.size(); ++row) {
        double* own = out + ((rows.begin + row) * forest.outputs() + output) * size;
        interactions_ ? write_square(row, own) : write_line(row, own);
        own[size - 1] = baseline;
      }
    }
  }

 private:
  using Lanes = typename ShapTree<Rows>::Lanes;

  bool is_lone() const { return Rows == 1 && !interactions_; }

  void add(size_t index) {
    const Tree& tree = explainer_.forest_.trees[index];
    const Outline outline = explainer_.outlines_[index];
    const std::span points = explainer_.rules_.at(outline.points);
    if (points.empty()) return;
    if (is_lone()) {
      static_assert(Rows > 1 || sizeof(Lanes) == sizeof(double));
      const Forks& forks = explainer_.forks_.get(explainer_);
      return lone_.add(tree, forks.by_tree[index], points,
                       reinterpret_cast<const double*>(values_.data()));
    }
    shap_.add({tree, outline.height, points, explainer_.inputs_.data(), values_.data(),
               by_player_.data(), interactions_ ? by_pair_.data() : nullptr});
  }

  void load(Range rows) {
    const Table& table = input_.table;
    for (size_t place = 0; const uint32_t feature : explainer_.used_) {
      Lanes& values = values_[place++];
      if (input_.is_sparse(feature)) {
        values.fill(input_.features[feature].of(table.absent()));
      } else {
        input_.read(feature, rows, values.data());
      }
    }
    for (size_t row = 0; table.has_sparse() && row < rows.size(); ++row) {
      table.for_each_stored(rows.begin + row, [&](size_t column, double cell) {
        const uint32_t place = explainer_.inputs_[column].place;
        if (place != kUnused) values_[place][row] = input_.features[column].of(cell);
      });
    }
  }

  void write_line(size_t row, double* out) const {
    for (size_t player = 0; const auto [first, second] : explainer_.players_) {
      const double half = by_player_[player++][row] / 2;
      out[first] += half, out[second] += half;
    }
  }

  // A player's own place has what its interactions leave of its value.
  void write_square(size_t row, double* out) const {
    const auto add = [&](size_t a, size_t b, double value) {
      const ColumnPair down = explainer_.players_[a], across = explainer_.players_[b];
      for (const size_t line : {down.first, down.second}) {
        for (const size_t place : {across.first, across.second})
          out[line * side_ + place] += value / 4;
      }
    };
    for (size_t a = 0; a < players_; ++a) {
      double rest = by_player_[a][row];
      for (size_t b = 0; b < players_; ++b) {
        const double value =
            (by_pair_[a * players_ + b][row] + by_pair_[b * players_ + a][row]) / 2;
        if (value != 0) add(a, b, value);
        rest -= value;
      }
      add(a, a, rest);
    }
  }

  const Explainer& explainer_;
  FeatureTable input_;
  size_t players_, side_;
  ShapTree<Rows> shap_;
  ShapRow lone_;
  std::vector<Lanes> values_, by_player_, by_pair_;
  bool interactions_;
};

Explainer::Explainer(const Forest& forest)
    : forest_(forest), inputs_(forest.features.size(), {.place = kUnused}) {
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> players;
  for (const Tree& tree : forest.trees) {
    for (const Node& node : tree.nodes) {
      if (node.is_leaf() || inputs_[node.feature].place != kUnused) continue;
      const Feature& feature = forest.features[node.feature];
      const ColumnPair columns =
          feature.pairs ? feature.pairs->columns : ColumnPair{feature.column, feature.column};
      const auto [entry, is_new] =
          players.try_emplace({columns.first, columns.second}, players.size());
      if (is_new) players_.push_back(columns);
      inputs_[node.feature] = {static_cast<uint32_t>(used_.size()), entry->second,
                               feature.kind == FeatureKind::level};
      used_.push_back(node.feature);
    }
    const Outline& added = outlines_.emplace_back(outline(tree));
    if (!rules_.contains(added.points)) rules_[added.points] = gauss_legendre(added.points);
    most_terms_ = std::max(most_terms_, size_t{added.height} * added.points);
    steps_per_row_ += tree.nodes.size() * added.points;
  }
}

Explainer::Forks::Forks(const Explainer& explainer) {
  std::vector<int32_t> latest(explainer.players_.size());
  for (const Tree& tree : explainer.forest_.trees) {
    by_tree.push_back(list_forks(tree, explainer.inputs_, latest));
  }
}

// Every player of the tree is known by now, so a path has no more than there are.
Explainer::Outline Explainer::outline(const Tree& tree) const {
  std::vector<double> means(tree.nodes.size());
  for (size_t index = means.size(); index-- > 0;) {
    const Node& node = tree.nodes[index];
    means[index] = node.value;
    if (node.is_leaf()) continue;
    const Node &left = tree.nodes[node.left], &right = tree.nodes[node.right];
    means[index] = share_of_cover(left, right) * means[node.left] +
                   share_of_cover(right, left) * means[node.right];
  }
  const uint32_t height = tree.height();
  const size_t points = ceil_div(std::min<size_t>(height, players_.size()), 2);
  return {height, static_cast<uint32_t>(points), tree.scale * means[0]};
}

template <size_t Rows>
void Explainer::explain_by(const Table& table, size_t trees, bool interactions, double* out,
                           ThreadPool& pool) const {
  std::vector<std::optional<Block<Rows>>> blocks(pool.size());
  pool.run_chunks(table.rows(), Rows, steps_per_row_ / 8 + 1, [&](Range rows, size_t worker) {
    if (!blocks[worker]) blocks[worker].emplace(*this, table, interactions);
    blocks[worker]->explain(rows, trees, out, pool);
  });
}

void Explainer::explain(const Table& table, size_t rounds, bool interactions, double* out,
                        ThreadPool& pool) const {
  check_columns(table, forest_.features, forest_.width);
  if (rounds > forest_.rounds()) throw std::invalid_argument("the model has no such rounds");
  // A block's sums take as much memory as its rows' answers, and its terms that many times a row's.
  constexpr size_t kBlockRows = 32, kFewRows = 10, kMaxBlockCells = size_t{1} << 16;
  const size_t cells = std::max(most_terms_, interactions ? players_.size() * players_.size() : 0);
  const size_t trees = rounds * forest_.round_size();
  if (table.rows() <= kFewRows || cells > kMaxBlockCells) {
    explain_by<1>(table, trees, interactions, out, pool);
  } else {
    explain_by<kBlockRows>(table, trees, interactions, out, pool);
  }
}

}  // namespace pyboost
