#include "predict/sliced_forest.h"

#include <bit>
#include <map>

#include "runtime/radix_sort.h"

namespace pyboost {
namespace {

using Input = SlicedForest::Input;
using LevelTest = std::vector<uint32_t>;  // a union. Sorted, they go by length, which predicts well

constexpr size_t kTestsPerSearch = 512;  // room for each bin, with either way for missing values

class Compiler {
 public:
  Compiler(const Forest& forest, std::span<const Tree> trees, SlicedForest& sliced)
      : forest_(forest), trees_(trees), sliced_(sliced) {}

  void compile() {
    list_tests();
    planes_.resize(first_level_test() + level_tests_.size());
    for (size_t first = 0; first < trees_.size();) {
      const size_t end = open_stage(first);
      for (; first < end; ++first) add_tree(first);
      for (const uint32_t test : staged_) planes_[test] = 0;
    }
  }

 private:
  struct Use {
    uint64_t key;   // of the threshold
    uint32_t node;  // among the nodes of all trees
    bool missing_left;
  };

  size_t first_level_test() const { return sliced_.searches.size() * kTestsPerSearch; }

  uint32_t input_of(uint32_t feature, std::vector<Input>& inputs) {
    if (sliced_.input_of[feature] == SlicedForest::kUnused) {
      sliced_.input_of[feature] = inputs.size();
      inputs.push_back({feature});
    }
    return sliced_.input_of[feature];
  }

  // Numbers the distinct tests, in the order in which their planes are made.
  void list_tests() {
    std::vector<std::vector<Use>> uses;
    std::map<std::pair<uint32_t, LevelTest>, std::vector<uint32_t>> level_uses;
    for (const Tree& tree : trees_) {
      first_nodes_.push_back(test_of_.size());
      for (const Node& node : tree.nodes) {
        const auto place = static_cast<uint32_t>(test_of_.size());
        test_of_.push_back(SlicedForest::kUnused);
        if (node.is_leaf()) continue;
        if (forest_.features[node.feature].kind == FeatureKind::level) {
          const uint32_t input = input_of(node.feature, sliced_.levels);
          level_uses[{input, level_test(tree, node, sliced_.levels[input])}].push_back(place);
        } else {
          const uint32_t input = input_of(node.feature, sliced_.numbers);
          uses.resize(sliced_.numbers.size());
          uses[input].push_back({sort_key(node.threshold), place, node.missing_left != 0});
        }
      }
    }
    for (size_t input = 0; input < uses.size(); ++input) {
      list_bin_tests(sliced_.numbers[input], uses[input]);
    }
    for (const auto& [test, nodes] : level_uses) {
      for (const uint32_t node : nodes) test_of_[node] = first_level_test() + level_tests_.size();
      level_tests_.push_back(test);
    }
  }

  void list_bin_tests(Input& input, std::vector<Use>& uses) {
    radix_sort(uses, spare_, [](const Use& use) { return use.key; });
    const size_t first_search = sliced_.searches.size();
    for (const Use& use : uses) {
      const double threshold = from_sort_key(use.key);
      if (input.thresholds.empty() || threshold != input.thresholds.back()) {
        input.thresholds.push_back(threshold);
      }
      const size_t rank = input.thresholds.size() - 1, bin = rank % kMaxThresholds + 1;
      test_of_[use.node] =
          (first_search + rank / kMaxThresholds) * kTestsPerSearch + 2 * bin + use.missing_left;
    }
    for (std::span<const double> rest = input.thresholds; !rest.empty();) {
      const size_t count = std::min(rest.size(), kMaxThresholds);
      sliced_.searches.emplace_back(rest.first(count));
      rest = rest.subspan(count);
    }
    input.searches = {first_search, sliced_.searches.size()};
  }

  // Names the levels of whichever side has fewer.
  LevelTest level_test(const Tree& tree, const Node& node, Input& input) const {
    if (input.marks.empty()) {
      double highest = 0;
      for (const double level : forest_.features[input.feature].by_level) {
        if (level > highest) highest = level;
      }
      input.marks.resize(static_cast<size_t>(highest) + 2);
    }
    const size_t levels = input.marks.size() - 1;
    const std::span<const uint64_t> words = tree.right_levels(node);
    size_t right = 0;
    for (const uint64_t word : words) right += std::popcount(word);
    const bool complement = 2 * right > levels;
    LevelTest test{0};
    const auto name = [&](size_t level) {
      if (input.marks[level] == 0) input.marks[level] = input.mark_count++;
      test.push_back(input.marks[level]);
    };
    for (size_t level = 0; level < std::min(levels, complement ? levels : 64 * words.size());
         ++level) {
      const bool goes_right = level / 64 < words.size() && words[level / 64] >> level % 64 & 1;
      if (goes_right != complement) name(level);
    }
    if (!node.missing_left != complement) name(levels);
    while (test.size() % 4 != 1) test.push_back(test.back());
    test.front() = test.size() - 1 + complement;
    return test;
  }

  // Takes trees from `first` on while their planes fit, and returns the end of them.
  size_t open_stage(size_t first) {
    staged_.clear();
    size_t end = first;
    for (; end < trees_.size() && staged_.size() + trees_[end].nodes.size() / 2 < kMaxPlanes;
         ++end) {
      for (const uint32_t test :
           std::span(test_of_).subspan(first_nodes_[end], trees_[end].nodes.size())) {
        if (test != SlicedForest::kUnused && !std::exchange(planes_[test], 1))
          staged_.push_back(test);
      }
    }
    std::vector<uint32_t> spare;
    radix_sort(staged_, spare, [](uint32_t test) { return uint64_t{test}; });
    sliced_.most_planes = std::max(sliced_.most_planes, staged_.size() + 1);

    auto& [of_bins, of_levels] = sliced_.stages.emplace_back();
    for (size_t plane = 1; const uint32_t test : staged_) {
      planes_[test] = 8 * plane++;
      if (test < first_level_test()) {
        const size_t search = test / kTestsPerSearch;
        if (of_bins.empty() || of_bins.back().search != search) of_bins.push_back({search});
        of_bins.back().tests.push_back(
            {static_cast<uint8_t>(test / 2), static_cast<uint8_t>(test % 2)});
      } else {
        const auto& [input, levels] = level_tests_[test - first_level_test()];
        if (of_levels.empty() || of_levels.back().input != input) of_levels.push_back({input});
        std::ranges::copy(levels, std::back_inserter(of_levels.back().unions));
      }
    }
    return end;
  }

  void add_tree(size_t index) {
    const Tree& tree = trees_[index];
    const uint32_t height = tree.height();
    const bool selects = height <= 6 || (height <= kMaxSelectHeight &&
                                         size_t{1} << height <= 3 * tree.nodes.size() / 2);

    // Each node's leaves, numbered from the left. To select, the tree is padded to be complete.
    std::vector<size_t> sizes(tree.nodes.size(), 1);
    for (size_t i = tree.nodes.size(); !selects && i-- > 0;) {
      const Node& node = tree.nodes[i];
      if (!node.is_leaf()) sizes[i] = sizes[node.left] + sizes[node.right];
    }
    const size_t leaves = selects ? size_t{1} << height : sizes[0];
    const size_t first_node = selects ? sliced_.tests.size() : sliced_.boundaries.size();
    const size_t first_leaf = sliced_.leaf_values.size();
    const Range numbered{first_leaf, first_leaf + std::max<size_t>(std::bit_ceil(leaves), 64)};
    sliced_.trees.push_back({static_cast<uint32_t>(sliced_.stages.size() - 1),
                             static_cast<uint32_t>(tree.output),
                             height,
                             selects,
                             {first_node, first_node + leaves - 1},
                             numbered,
                             sliced_.quarters.size()});
    sliced_.most_leaves = std::max(sliced_.most_leaves, leaves);
    sliced_.leaf_values.resize(numbered.end);
    sliced_.leaf_nodes.resize(numbered.end);
    if (selects) sliced_.tests.resize(first_node + leaves - 1);

    std::vector<std::pair<int32_t, Range>> queue{{0, {0, leaves}}};
    for (size_t next = 0; next < queue.size(); ++next) {
      const auto [at, below] = queue[next];
      const Node& node = tree.nodes[at];
      if (node.is_leaf()) {
        const size_t number = selects ? below.begin : below.begin ^ below.begin >> 1;
        sliced_.leaf_values[first_leaf + number] = tree.scale * node.value;
        sliced_.leaf_nodes[first_leaf + number] = at;
        continue;
      }
      const size_t middle = below.begin + (selects ? below.size() / 2 : sizes[node.left]);
      queue.insert(queue.end(),
                   {{node.left, {below.begin, middle}}, {node.right, {middle, below.end}}});
      const PlaneRef test = planes_[test_of_[first_nodes_[index] + at]];
      const auto ref = [](size_t leaf) { return static_cast<PlaneRef>(8 * leaf); };
      if (selects) {
        sliced_.tests[first_node + (leaves + below.begin) / below.size() - 1] = test;
      } else {
        sliced_.boundaries.push_back({test, ref(below.begin), ref(below.end), ref(middle)});
      }
    }
    for (int shift = 0; numbered.size() <= kMaxPermutedLeaves && shift < 64; shift += 16) {
      for (size_t leaf = numbered.begin; leaf < numbered.end; ++leaf) {
        sliced_.quarters.push_back(std::bit_cast<uint64_t>(sliced_.leaf_values[leaf]) >> shift);
      }
    }
  }

  const Forest& forest_;
  std::span<const Tree> trees_;
  SlicedForest& sliced_;
  std::vector<size_t> first_nodes_;  // per tree
  std::vector<uint32_t> test_of_;    // per node of all trees
  std::vector<std::pair<uint32_t, LevelTest>> level_tests_;
  std::vector<uint32_t> staged_;  // the tests of the open stage
  std::vector<PlaneRef> planes_;  // per test; 0 outside the open stage
  std::vector<Use> spare_;
};

}  // namespace

SlicedForest::SlicedForest(const Forest& forest, Range chosen)
    : input_of(forest.features.size(), kUnused) {
  Compiler(forest, std::span(forest.trees).subspan(chosen.begin, chosen.size()), *this).compile();
}

}  // namespace pyboost
