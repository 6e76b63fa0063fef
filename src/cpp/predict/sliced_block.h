// Scores blocks of rows with a SlicedForest.
#pragma once

#include "predict/block_scorer.h"
#include "predict/sliced_forest.h"
#include "runtime/buffer.h"

namespace pyboost {

class SlicedBlock : public BlockScorer {
 public:
  SlicedBlock(const SlicedForest& forest, const PlaneKernels& kernels, const FeatureTable& input);

  void load(Range rows) override;
  void add(Range trees, ByOutput<double> scores) override;
  void find_leaves(size_t tree, int32_t* nodes) override;

 private:
  template <class Number>
  void load_bins(const SlicedForest::Input& input, Range rows);
  void load_sparse_bins();
  void load_marks(const SlicedForest::Input& input, Range rows, uint32_t* out);
  void open_stage(size_t stage);
  std::byte* test_levels(const SlicedForest::LevelTests& levels, std::byte* planes);
  void number_leaves(const SlicedForest::SlicedTree& tree);

  size_t plane_bytes() const { return kernels_.block_rows / 8; }
  uint8_t* bins(size_t search) { return &bins_[search * kernels_.block_rows]; }

  static constexpr size_t kNoStage = SIZE_MAX;

  const SlicedForest& forest_;
  const PlaneKernels& kernels_;
  const FeatureTable& input_;
  std::vector<const SlicedForest::Input*> floats_, doubles_,
      sparse_;  // the numbers, by how they are read
  Buffer<uint8_t> bins_, leaf_numbers_;
  Buffer<uint32_t> marks_;  // per level input and row
  Buffer<std::byte> planes_, scratch_;
  Range rows_;
  size_t stage_ = kNoStage;
};

}  // namespace pyboost
