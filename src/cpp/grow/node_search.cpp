#include "grow/node_search.h"

#include <utility>

namespace pyboost {
namespace {

constexpr size_t kMaxWordsPerCell = sizeof(Wide::Cell) / sizeof(Word);
constexpr size_t kMaxPartCells = size_t{1} << 19;  // per worker
constexpr size_t kMinRowsPerVisit = 256;           // to pay for bringing a part into cache

size_t cells_in_use(const PickedBlock& layout) {
  if (layout.block->is_sparse) return layout.block->cells;
  size_t cells = 0;
  for (const uint32_t member : layout.picked) cells += layout.block->members[member].value_bins;
  return cells;
}

}  // namespace

NodeSearch::NodeSearch(std::span<const Feature> features, std::span<const FeatureBlock> blocks,
                       const RowPartition& partition, const Quantizer& gradients, ThreadPool& pool)
    : features_(features),
      blocks_(blocks),
      partition_(partition),
      gradients_(gradients),
      pool_(pool),
      workers_(pool.size()) {
  for (const FeatureBlock& block : blocks) largest_block_ = std::max(largest_block_, block.cells);
}

void NodeSearch::pick_features(const Subset& columns, size_t output) {
  layouts_.clear();
  cells_per_row_ = cells_in_use_ = 0;
  for (const FeatureBlock& block : blocks_) {
    PickedBlock layout{&block, {}};
    for (uint32_t member = 0; member < block.members.size(); ++member) {
      const Feature& feature = features_[block.members[member].feature];
      const bool suits_output = feature.output < 0 || std::cmp_equal(feature.output, output);
      if (suits_output && columns.contains(feature.column)) layout.picked.push_back(member);
    }
    if (layout.picked.empty()) continue;
    cells_per_row_ += block.is_sparse ? block.cells_per_row() : layout.picked.size();
    cells_in_use_ += cells_in_use(layout);
    layouts_.push_back(std::move(layout));
  }
}

size_t NodeSearch::histogram_words() const {
  const size_t cells = blocks_.empty() ? 0 : blocks_.back().first_cell + blocks_.back().cells;
  return cells * (gradients_.is_wide() ? kMaxWordsPerCell : 1);
}

NodeSearch::Plan NodeSearch::plan(std::span<const SearchJob> jobs) {
  size_t all_rows = 0;
  for (const SearchJob& job : jobs) all_rows += partition_.size(job.built->id);
  // Sharing a piece pays if it keeps the threads level, or lets nodes share the rows' cache lines.
  const bool exceeds_cache = partition_.shards() > pool_.size() && jobs.size() > 1;
  const size_t fair_rows = all_rows * layouts_.size() / (2 * pool_.size());
  const size_t min_rows = std::max({exceeds_cache      ? 0
                                    : pool_.size() > 1 ? fair_rows
                                                       : SIZE_MAX,
                                    4 * pool_.size() * cells_in_use_ / cells_per_row_,
                                    kMinRowsPerVisit * partition_.shards()});
  pieces_.clear();
  part_cells_ = 0;
  Plan work{0, 2 * jobs.size() * cells_in_use_};
  for (const SearchJob& job : jobs) {
    const size_t rows = partition_.size(job.built->id);
    for (const PickedBlock& layout : layouts_) {
      Piece& piece = pieces_.emplace_back(Piece{&job, &layout, std::nullopt});
      if (rows >= min_rows && partition_.shards() > 1 &&
          part_cells_ + layout.block->cells <= kMaxPartCells) {
        piece.part = std::exchange(part_cells_, part_cells_ + layout.block->cells);
      }
      (piece.part ? work.shared : work.rest) += rows * cells_per_row_ / layouts_.size();
    }
  }
  shared_.clear();
  for (const Piece& piece : pieces_) {
    if (piece.part) shared_.push_back(&piece);
  }
  std::ranges::stable_sort(shared_, {}, &Piece::layout);  // one block's rows at a time in cache
  return work;
}

template <class Width>
Split NodeSearch::scan(const SearchNode& node, const Histogram<Width>& histogram,
                       const Penalties& penalties) const {
  Split best;
  if (!node.can_split) return best;
  const SplitScan<Width> scan(penalties, node.total);
  for (const uint32_t index : histogram.layout.picked) {
    const FeatureBlock::Member& member = histogram.layout.block->members[index];
    const Feature& feature = features_[member.feature];
    if (!node.columns.is_everything() && !node.columns.contains(feature.column)) continue;
    const auto* running = histogram.cells + member.first_cell;
    if (feature.kind == FeatureKind::level) {
      scan.scan_levels(member.feature, running, member.value_bins, best);
    } else {
      scan.scan_numbers(member.feature, running, member.value_bins, best);
    }
  }
  return best;
}

template <class Width>
Histogram<Width> NodeSearch::part_of(const Piece& piece, Worker& worker) const {
  return Histogram<Width>::at(*piece.layout, worker.parts.data(), *piece.part);
}

template <class Width>
void NodeSearch::add_shard(size_t shard, Worker& worker) {
  if (!std::exchange(worker.has_parts, true)) {
    const size_t words = part_cells_ * kMaxWordsPerCell;
    if (worker.parts.size() < words) worker.parts = Buffer<Word>(2 * words);
    for (const Piece* piece : shared_) part_of<Width>(*piece, worker).clear();
  }
  for (const Piece* piece : shared_) {
    part_of<Width>(*piece, worker)
        .add_rows(partition_.rows(piece->job->built->id, shard), gradients_.cells<Width>());
  }
}

template <class Width>
void NodeSearch::finish(Piece& piece, Worker& worker, const Penalties& penalties) {
  const SearchNode &built = *piece.job->built, *subtracted = piece.job->subtracted;
  const auto kept = [&](const SearchNode& node) {
    return Histogram<Width>::at(*piece.layout, node.histogram, piece.layout->block->first_cell);
  };
  if (worker.scratch.size() == 0) worker.scratch = Buffer<Word>(largest_block_ * kMaxWordsPerCell);
  const Histogram<Width> whole =
      built.histogram ? kept(built) : Histogram<Width>::at(*piece.layout, worker.scratch.data(), 0);

  whole.clear();
  if (piece.part) {
    for (Worker& other : workers_) {
      if (other.has_parts) whole.add(part_of<Width>(piece, other).cells);
    }
  } else {
    for (size_t shard = 0; shard < partition_.shards(); ++shard) {
      const std::span<const Row> rows = partition_.rows(built.id, shard);
      whole.add_rows(rows, gradients_.cells<Width>());
      if (rows.size() > kMinRowsPerVisit) pool_.checkpoint();
    }
  }
  whole.finish(built.total);
  piece.best[0] = scan(built, whole, penalties);
  if (!subtracted) return;
  kept(*subtracted).subtract(whole.cells);
  piece.best[1] = scan(*subtracted, kept(*subtracted), penalties);
}

template <class Width>
void NodeSearch::run(Plan work, const Penalties& penalties) {
  for (Worker& worker : workers_) worker.has_parts = false;
  if (!shared_.empty()) {
    pool_.run(partition_.shards(), work.shared,
              [&](size_t shard, size_t worker) { add_shard<Width>(shard, workers_[worker]); });
  }
  pool_.run(pieces_.size(), work.rest, [&](size_t piece, size_t worker) {
    finish<Width>(pieces_[piece], workers_[worker], penalties);
  });
}

void NodeSearch::search(std::span<const SearchJob> jobs, const Penalties& penalties) {
  if (layouts_.empty()) return;
  const Plan work = plan(jobs);
  gradients_.is_wide() ? run<Wide>(work, penalties) : run<Narrow>(work, penalties);
  for (const Piece& piece : pieces_) {
    SearchNode* nodes[] = {piece.job->built, piece.job->subtracted};
    for (size_t i = 0; i < 2; ++i) {
      if (nodes[i] && piece.best[i].beats(nodes[i]->best)) nodes[i]->best = piece.best[i];
    }
  }
}

}  // namespace pyboost
