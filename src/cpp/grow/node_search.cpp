#include "grow/node_search.h"

#include <utility>

namespace pyboost {
namespace {

constexpr size_t kMaxWordsPerCell = sizeof(Wide::Cell) / sizeof(Word);
constexpr size_t kMaxPartCells = size_t{1} << 19;  // per worker
constexpr size_t kMaxExchangedCells = size_t{1} << 22;
constexpr size_t kMinRowsPerVisit = 256;  // to pay for bringing a part into cache

// One node's pass over the features of a block.
template <class Width>
struct NodeScan {
  using Cell = typename Width::Cell;

  const SearchNode& node;
  const Penalties& penalties;
  Split& best;
  SplitScan<Width> splits{penalties, node.total, node.bounds, node.random};

  static void set_spent(const FeatureBlock::Member& member, Cell* running, bool is_spent) {
    running[member.value_bins] = Width::pack({0, is_spent});
  }

  void scan(const FeatureBlock::Member& member, const Feature& feature, Cell* running) const {
    const size_t common = member.common_bin;
    const Sums in_common =
        Width::unpack(common ? running[common] - running[common - 1] : running[0]);
    const bool is_spent = !node.can_split || node.total.h - in_common.h < penalties.min_h;
    set_spent(member, running, is_spent);
    if (is_spent || penalties.settings.growth == Growth::symmetric ||
        !node.may_test(feature.column)) {
      return;
    }
    if (feature.kind == FeatureKind::level) {
      splits.scan_levels(member.feature, running, member.value_bins, best);
    } else {
      splits.scan_numbers(member.feature, penalties.settings.direction(feature.column), running,
                          member.value_bins, best);
    }
  }
};

}  // namespace

NodeSearch::NodeSearch(std::span<const Feature> features, std::span<const FeatureBlock> blocks,
                       const RowPartition& partition, const Quantizer& gradients, const Team& team,
                       ThreadPool& pool)
    : features_(features),
      blocks_(blocks),
      partition_(partition),
      gradients_(gradients),
      team_(team),
      pool_(pool),
      workers_(pool.size()) {
  for (const FeatureBlock& block : blocks) {
    largest_block_ = std::max(largest_block_, block.bin_sum_cells());
  }
}

void NodeSearch::pick_features(const Subset& columns, size_t output) {
  layouts_.clear();
  slices_.clear();
  cells_per_row_ = cells_in_use_ = 0;
  for (const FeatureBlock& block : blocks_) {
    PickedBlock layout{&block};
    for (const FeatureBlock::Member& member : block.members) {
      const Feature& feature = features_[member.feature];
      const bool suits_output = feature.output < 0 || std::cmp_equal(feature.output, output);
      if (!suits_output || !columns.contains(feature.column)) continue;
      layout.add(member);
    }
    if (layout.members.empty()) continue;
    cells_per_row_ += layout.additions_per_row();
    cells_in_use_ += layout.cells_in_use();
    if (pool_.size() > 1) slices_.push_back(layout.slices());
    layouts_.push_back(std::move(layout));
  }
}

size_t NodeSearch::running_cells() const {
  return blocks_.empty() ? 0 : blocks_.back().first_cell + blocks_.back().cells;
}

uint32_t NodeSearch::source_of(const SearchJob& job) const {
  const SearchNode* other = job.subtracted;
  return other && partition_.size(other->id) < partition_.size(job.built->id) ? other->id
                                                                              : job.built->id;
}

size_t NodeSearch::histogram_words() const {
  const size_t cells =
      running_cells() + (team_.is_alone() ? 0 : ceil_div(cells_in_use_, kScanWidth) * kScanWidth);
  return cells * (gradients_.is_wide() ? kMaxWordsPerCell : 1);
}

NodeSearch::Plan NodeSearch::plan(std::span<const SearchJob> jobs) {
  size_t all_rows = 0;
  for (const SearchJob& job : jobs) all_rows += partition_.size(source_of(job));
  // Sharing a piece pays if it keeps the threads level, or lets nodes share the rows' cache lines.
  const bool exceeds_cache = partition_.shards() > pool_.size() && jobs.size() > 1;
  const size_t fair_rows = all_rows * layouts_.size() / (2 * pool_.size());
  const size_t unlevel_rows = pool_.size() > 1 ? fair_rows : SIZE_MAX;
  const size_t min_rows =
      std::max({exceeds_cache ? 0 : unlevel_rows, 4 * pool_.size() * cells_in_use_ / cells_per_row_,
                kMinRowsPerVisit * partition_.shards()});
  pieces_.clear();
  part_cells_ = 0;
  Plan work{0, 2 * jobs.size() * cells_in_use_};
  for (const SearchJob& job : jobs) {
    const uint32_t source = source_of(job);
    const size_t rows = partition_.size(source);
    for (size_t packed_cell = 0; const PickedBlock& layout : layouts_) {
      Piece& piece = pieces_.emplace_back(Piece{&job, &layout, source, packed_cell, std::nullopt});
      if (!team_.is_alone()) packed_cell += layout.cells_in_use();
      if (rows >= min_rows && partition_.shards() > 1 &&
          part_cells_ + layout.block->bin_sum_cells() <= kMaxPartCells) {
        piece.part = std::exchange(part_cells_, part_cells_ + layout.block->bin_sum_cells());
      }
      (piece.part ? work.shared : work.rest) += rows * cells_per_row_ / layouts_.size();
    }
  }
  shared_.clear();
  for (const Piece& piece : pieces_) {
    if (piece.part) shared_.push_back(piece);
  }
  std::ranges::stable_sort(shared_, {}, &Piece::layout);  // one block's rows at a time in cache
  if (pool_.size() > 1 && team_.is_alone()) slice_large_pieces(work);
  return work;
}

void NodeSearch::slice_large_pieces(Plan& plan) {
  if (pieces_.size() > 2 * pool_.size()) return;
  // Adding a part that another core wrote costs about as much as scanning it.
  const size_t parts = std::min(partition_.shards(), pool_.size());
  const auto work_of = [&](const Piece& piece) {
    const size_t cells = piece.layout->cells_in_use(), rows = partition_.size(piece.source);
    return 3 * cells + (piece.part ? parts * cells : rows * piece.layout->additions_per_row());
  };
  size_t total = 0;
  for (const Piece& piece : pieces_) total += work_of(piece);
  plan.rest = std::max(plan.rest, total / 2);
  std::vector<Piece> sliced;
  for (const Piece& piece : pieces_) {
    // Without parts, every slice has to read the rows again.
    if (work_of(piece) * pool_.size() <= total * (piece.part ? 1 : 2)) {
      sliced.push_back(piece);
      continue;
    }
    for (const PickedBlock& slice : slices_[piece.layout - layouts_.data()]) {
      sliced.emplace_back(piece).layout = &slice;
    }
  }
  pieces_ = std::move(sliced);
}

template <class Width>
BinSums<Width> NodeSearch::part_of(const Piece& piece, Worker& worker) const {
  return {*piece.layout, cells_at<Width>(worker.parts.data(), *piece.part)};
}

template <class Width>
void NodeSearch::add_shard(size_t shard, Worker& worker) {
  if (!std::exchange(worker.has_parts, true)) {
    const size_t words = part_cells_ * kMaxWordsPerCell;
    if (worker.parts.size() < words) worker.parts = Buffer<Word>(2 * words);
    for (const Piece& piece : shared_) part_of<Width>(piece, worker).clear();
  }
  for (const Piece& piece : shared_) {
    part_of<Width>(piece, worker)
        .add_rows(partition_.rows(piece.source, shard), gradients_.cells<Width>());
  }
}

template <class Width>
BinSums<Width> NodeSearch::scratch_of(const Piece& piece, Worker& worker) const {
  if (worker.scratch.size() == 0) worker.scratch = Buffer<Word>(largest_block_ * kMaxWordsPerCell);
  return {*piece.layout, cells_at<Width>(worker.scratch.data(), 0)};
}

template <class Width>
BinSums<Width> NodeSearch::gather(const Piece& piece, Worker& worker) {
  const BinSums<Width> sums = scratch_of<Width>(piece, worker);
  sums.clear();
  for (Worker& other : workers_) {
    if (piece.part && other.has_parts) sums.add(part_of<Width>(piece, other).cells);
  }
  for (size_t shard = 0; !piece.part && shard < partition_.shards(); ++shard) {
    const std::span<const Row> rows = partition_.rows(piece.source, shard);
    sums.add_rows(rows, gradients_.cells<Width>());
    if (rows.size() > 16 * kMinRowsPerVisit) pool_.checkpoint();
  }
  return sums;
}

// Writes this process's sums for the job's built node.
template <class Width>
void NodeSearch::contribute(const Piece& piece, Worker& worker, typename Width::Cell* packed) {
  gather<Width>(piece, worker).pack(packed);
  const size_t cells = piece.layout->cells_in_use();
  const auto own_sums = [&](const SearchNode* node) {
    return cells_at<Width>(node->histogram, running_cells() + piece.packed_cell);
  };
  const auto [built, subtracted] = *piece.job;
  if (subtracted) {
    auto* rest = own_sums(subtracted);
    for (size_t i = 0; i < cells; ++i) rest[i] -= packed[i];
    if (piece.source == subtracted->id) std::swap_ranges(rest, rest + cells, packed);
  }
  if (built->histogram) std::copy_n(packed, cells, own_sums(built));
}

template <class Width>
void NodeSearch::finish(Piece& piece, const BinSums<Width> sums, const Penalties& penalties) {
  using Cell = typename Width::Cell;
  const SearchNode &built = *piece.job->built, *subtracted = piece.job->subtracted;
  Split best[2];
  const NodeScan<Width> first{built, penalties, best[0]};
  const NodeScan<Width> second{subtracted ? *subtracted : built, penalties, best[1]};

  alignas(64) std::array<Cell, 256> unkept;
  for (const FeatureBlock::Member& member : piece.layout->members) {
    const size_t place = piece.layout->block->first_cell + member.first_cell;
    Cell* running = built.histogram ? cells_at<Width>(built.histogram, place) : unkept.data();
    Cell* parent = subtracted ? cells_at<Width>(subtracted->histogram, place) : nullptr;
    if (parent && is_spent<Width>(member, parent)) {
      first.set_spent(member, running, true);
      continue;
    }
    if (!built.histogram && !parent && !built.may_test(features_[member.feature].column)) continue;
    sums.running_totals(member, built.total, running);
    first.scan(member, features_[member.feature], running);
    if (!parent) continue;
    subtract_words(reinterpret_cast<Word*>(parent), reinterpret_cast<const Word*>(running),
                   member.value_bins * sizeof(Cell) / sizeof(Word));
    second.scan(member, features_[member.feature], parent);
  }
  std::ranges::copy(best, piece.best);
}

template <class Width>
void NodeSearch::run(Plan work, const Penalties& penalties) {
  for (Worker& worker : workers_) worker.has_parts = false;
  if (!shared_.empty()) {
    pool_.run(partition_.shards(), work.shared,
              [&](size_t shard, size_t worker) { add_shard<Width>(shard, workers_[worker]); });
  }
  if (team_.is_alone()) {
    return pool_.run(pieces_.size(), work.rest, [&](size_t i, size_t worker) {
      finish(pieces_[i], gather<Width>(pieces_[i], workers_[worker]), penalties);
    });
  }
  const size_t cells = pieces_.size() / layouts_.size() * cells_in_use_;
  exchanged_.resize(cells * sizeof(typename Width::Cell) / sizeof(Word));
  const auto packed = [&](size_t i) {
    return cells_at<Width>(exchanged_.data(),
                           i / layouts_.size() * cells_in_use_ + pieces_[i].packed_cell);
  };
  pool_.run(pieces_.size(), work.rest, [&](size_t i, size_t worker) {
    contribute<Width>(pieces_[i], workers_[worker], packed(i));
  });
  team_.add_up(exchanged_);
  pool_.run(pieces_.size(), 2 * cells, [&](size_t i, size_t worker) {
    const BinSums<Width> sums = scratch_of<Width>(pieces_[i], workers_[worker]);
    sums.unpack(packed(i));
    finish(pieces_[i], sums, penalties);
  });
}

void NodeSearch::search(std::span<const SearchJob> jobs, const Penalties& penalties) {
  if (layouts_.empty()) return;
  const size_t batch = team_.is_alone() ? jobs.size() : ceil_div(kMaxExchangedCells, cells_in_use_);
  for (size_t first = 0; first < jobs.size(); first += batch) {
    search_batch(jobs.subspan(first, std::min(batch, jobs.size() - first)), penalties);
  }
}

void NodeSearch::search_batch(std::span<const SearchJob> jobs, const Penalties& penalties) {
  const Plan work = plan(jobs);
  gradients_.is_wide() ? run<Wide>(work, penalties) : run<Narrow>(work, penalties);
  for (const Piece& piece : pieces_) {
    SearchNode* nodes[] = {piece.job->built, piece.job->subtracted};
    for (size_t i = 0; i < 2; ++i) {
      const Split& found = piece.best[i];
      if (nodes[i] && !nodes[i]->best.is_at_least(found.merit, found.feature)) {
        nodes[i]->best = found;
      }
    }
  }
}

}  // namespace pyboost
