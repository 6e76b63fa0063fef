#include "grow/node_search.h"

#include <utility>

namespace pyboost {
namespace {

constexpr size_t kMaxWordsPerCell = sizeof(Wide::Cell) / sizeof(Word);
constexpr size_t kRowsPerCheckpoint = size_t{1} << 18;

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
      scratch_(pool.size()) {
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

// Lists the pieces and tasks, and returns the work that they hold.
size_t NodeSearch::plan(std::span<const SearchJob> jobs) {
  size_t all_rows = 0;
  for (const SearchJob& job : jobs) all_rows += partition_.size(job.built->id);
  // Enough tasks to keep the threads level, but each with enough rows to pay for adding it in.
  const size_t fair_rows = ceil_div(all_rows * layouts_.size(), 2 * pool_.size());
  const size_t min_rows = 8 * cells_in_use_ / cells_per_row_ + 512;
  const size_t part_rows = pool_.size() == 1 ? SIZE_MAX / 2 : std::max(fair_rows, min_rows);

  pieces_.clear();
  tasks_.clear();
  size_t partial_words = 0;
  for (const SearchJob& job : jobs) {
    const size_t rows = partition_.size(job.built->id);
    const size_t parts = std::max<size_t>(ceil_div(rows, part_rows), 1);
    for (const PickedBlock& layout : layouts_) {
      for (size_t part = 0; part < parts; ++part) tasks_.push_back({pieces_.size(), part});
      pieces_.push_back({&job, &layout, rows, parts, partial_words, {}});
      partial_words += (parts - 1) * layout.block->cells * kMaxWordsPerCell;
      if (parts > 1) partial_words += layout.block->cells * kMaxWordsPerCell;
    }
  }
  if (partials_.size() < partial_words) partials_ = Buffer<Word>(partial_words);
  if (parts_left_.size() < pieces_.size()) {
    parts_left_ = std::vector<std::atomic<size_t>>(2 * pieces_.size());
  }
  for (size_t i = 0; i < pieces_.size(); ++i) {
    parts_left_[i].store(pieces_[i].parts, std::memory_order_relaxed);
  }
  return all_rows * cells_per_row_ + 2 * jobs.size() * cells_in_use_;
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
void NodeSearch::run(const Task& task, size_t worker, const Penalties& penalties) {
  using Cell = typename Width::Cell;
  Piece& piece = pieces_[task.piece];
  const FeatureBlock& block = *piece.layout->block;
  const SearchNode &built = *piece.job->built, *subtracted = piece.job->subtracted;

  const auto kept = [&](const SearchNode& node) {
    return Histogram<Width>{*piece.layout,
                            reinterpret_cast<Cell*>(node.histogram) + block.first_cell};
  };
  // Part 0 is where the whole ends up.
  const auto place_of = [&](size_t part) -> Histogram<Width> {
    if (part == 0 && built.histogram) return kept(built);
    if (piece.parts > 1) {
      return {*piece.layout,
              reinterpret_cast<Cell*>(&partials_[piece.first_partial]) + part * block.cells};
    }
    Buffer<Word>& scratch = scratch_[worker];
    if (scratch.size() == 0) scratch = Buffer<Word>(largest_block_ * kMaxWordsPerCell);
    return {*piece.layout, reinterpret_cast<Cell*>(scratch.data())};
  };

  const Histogram<Width> part = place_of(task.part);
  part.clear();
  const Range positions = Range{0, piece.rows}.part(task.part, piece.parts);
  partition_.for_each_piece(built.id, positions, [&](std::span<const Row> rows) {
    for (; rows.size() > kRowsPerCheckpoint; rows = rows.subspan(kRowsPerCheckpoint)) {
      part.add_rows(rows.first(kRowsPerCheckpoint), gradients_.cells<Width>());
      pool_.checkpoint();
    }
    part.add_rows(rows, gradients_.cells<Width>());
  });
  if (piece.parts > 1 && --parts_left_[task.piece] > 0) return;

  const Histogram<Width> whole = place_of(0);
  for (size_t other = 1; other < piece.parts; ++other) whole.add(place_of(other).cells);
  whole.finish(built.total);
  piece.best[0] = scan(built, whole, penalties);
  if (!subtracted) return;
  kept(*subtracted).subtract(whole.cells);
  piece.best[1] = scan(*subtracted, kept(*subtracted), penalties);
}

void NodeSearch::search(std::span<const SearchJob> jobs, const Penalties& penalties) {
  if (layouts_.empty()) return;
  const size_t work = plan(jobs);
  pool_.run(tasks_.size(), work, [&](size_t task, size_t worker) {
    gradients_.is_wide() ? run<Wide>(tasks_[task], worker, penalties)
                         : run<Narrow>(tasks_[task], worker, penalties);
  });
  for (const Piece& piece : pieces_) {
    SearchNode* nodes[] = {piece.job->built, piece.job->subtracted};
    for (size_t i = 0; i < 2; ++i) {
      if (nodes[i] && piece.best[i].beats(nodes[i]->best)) nodes[i]->best = piece.best[i];
    }
  }
}

}  // namespace pyboost
