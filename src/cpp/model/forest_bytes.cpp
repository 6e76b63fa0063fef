#include "model/forest_bytes.h"

#include <bit>
#include <cstring>

namespace pyboost {
namespace {

static_assert(std::endian::native == std::endian::little);

// A Writer and a Reader have the same methods, so that one function describes the layout for both.
class Writer {
 public:
  template <class... T>
  void fields(const T&... values) {
    const auto put = [&](const auto& value) {
      if (out) std::memcpy(out + size, &value, sizeof value);
      size += sizeof value;
    };
    (put(values), ...);
  }

  // A flag that says whether more fields follow.
  bool flag(bool value) {
    fields(uint8_t{value});
    return value;
  }

  template <class Item, class Each>
  void list(const std::vector<Item>& items, size_t /*least_item_bytes*/, const Each& each) {
    fields(static_cast<uint32_t>(items.size()));
    for (const Item& item : items) each(item);
  }

  char* out;
  size_t size = 0;
};

class Reader {
 public:
  template <class... T>
  void fields(T&... values) {
    require_sound((sizeof values + ...) <= rest.size(), "it ends too soon");
    ((std::memcpy(&values, rest.data(), sizeof values), rest.remove_prefix(sizeof values)), ...);
  }

  bool flag(bool) {
    uint8_t value;
    fields(value);
    require_sound(value <= 1, "a flag is neither 0 nor 1");
    return value;
  }

  template <class Item, class Each>
  void list(std::vector<Item>& items, size_t least_item_bytes, const Each& each) {
    uint32_t count;
    fields(count);
    require_sound(count <= INT32_MAX && count <= rest.size() / least_item_bytes,
                  "a list is longer than the file");
    items.resize(count);
    for (Item& item : items) each(item);
  }

  std::string_view rest;
};

void transfer_numbers(auto& stream, auto& numbers) {
  stream.list(numbers, sizeof numbers[0], [&](auto& number) { stream.fields(number); });
}

// A pair's features are neighbours, and the first holds the levels for them all.
enum class Form : uint8_t { plain, of_column, of_pair, of_same_pair };
using SharedPairs = std::shared_ptr<const LevelPairs>;

void transfer_levels(auto& stream, auto& pairs) {
  stream.fields(pairs.columns.first, pairs.columns.second);
  transfer_numbers(stream, pairs.starts);
  transfer_numbers(stream, pairs.seconds);
}

void transfer_pairs(Writer& writer, const SharedPairs& pairs) { transfer_levels(writer, *pairs); }

void transfer_pairs(Reader& reader, SharedPairs& pairs) {
  LevelPairs read;
  transfer_levels(reader, read);
  require_sound(read.is_sound(), "a pair's levels are out of order");
  pairs = std::make_shared<const LevelPairs>(std::move(read));
}

void transfer_feature(auto& stream, auto& feature, SharedPairs& last_pairs) {
  Form form = feature.is_plain() ? Form::plain : Form::of_column;
  if (feature.pairs) form = feature.pairs == last_pairs ? Form::of_same_pair : Form::of_pair;
  stream.fields(form);
  require_sound(form <= (last_pairs ? Form::of_same_pair : Form::of_pair),
                "a feature is of no known form");
  if (form == Form::plain) return;
  stream.fields(feature.kind, feature.column, feature.output, feature.missing_from,
                feature.missing_to);
  transfer_numbers(stream, feature.by_level);
  if (form == Form::of_pair) {
    transfer_pairs(stream, feature.pairs);
    last_pairs = feature.pairs;
  }
  if constexpr (requires { feature.pairs = last_pairs; }) {
    if (form == Form::of_same_pair) feature.pairs = last_pairs;
  }
}

void transfer_node(auto& stream, auto& node, const std::vector<Feature>& features) {
  stream.fields(node.value, node.cover);
  if (!stream.flag(!node.is_leaf())) return;
  stream.fields(node.feature, node.left, node.right, node.gain);
  require_sound(static_cast<size_t>(node.feature) < features.size(), "a split has no feature");
  const bool missing_left = stream.flag(node.missing_left);
  if constexpr (requires { node.missing_left = 0; }) node.missing_left = missing_left;
  if (features[node.feature].kind == FeatureKind::level) {
    stream.fields(node.right_levels);
  } else {
    stream.fields(node.threshold);
  }
}

void transfer(auto& stream, auto& forest) {
  static_assert(sizeof forest.width == 8);
  stream.fields(forest.width, forest.parallel_trees);
  transfer_numbers(stream, forest.start);
  SharedPairs last_pairs;
  stream.list(forest.features, 1,
              [&](auto& feature) { transfer_feature(stream, feature, last_pairs); });
  stream.list(forest.trees, 37, [&](auto& tree) {
    stream.fields(tree.output, tree.scale);
    stream.list(tree.level_sets, 4, [&](auto& words) { transfer_numbers(stream, words); });
    stream.list(tree.nodes, 17, [&](auto& node) { transfer_node(stream, node, forest.features); });
  });
}

}  // namespace

size_t write_bytes(const Forest& forest, char* out) {
  Writer writer{out};
  transfer(writer, forest);
  return writer.size;
}

Forest forest_from_bytes(std::string_view bytes) {
  Reader reader{bytes};
  Forest forest;
  transfer(reader, forest);
  require_sound(reader.rest.empty(), "it goes on after its last tree");
  for (uint32_t index = 0; Feature& feature : forest.features) {
    if (feature.is_plain()) feature.column = index;
    ++index;
  }
  forest.check();
  return forest;
}

}  // namespace pyboost
