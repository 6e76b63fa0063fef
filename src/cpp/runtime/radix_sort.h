// A stable sort by a 64-bit key, a byte at a time. Bytes that all keys share cost nothing, which
// halves the work on float32 values and leaves two or three passes on small integers.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace pyboost {

template <class Item, class Key>
void radix_sort(std::vector<Item>& items, std::vector<Item>& spare, const Key& key) {
  if (items.size() < 64) {
    std::ranges::stable_sort(items, {}, key);
    return;
  }
  uint64_t varying = 0;
  for (const Item& item : items) varying |= key(item) ^ key(items.front());
  spare.resize(items.size());
  while (varying != 0) {
    const int shift = std::countr_zero(varying);
    varying &= ~(uint64_t{0xff} << shift);
    std::array<uint32_t, 256> next{};
    for (const Item& item : items) ++next[key(item) >> shift & 0xff];
    uint32_t start = 0;
    for (uint32_t& slot : next) start += std::exchange(slot, start);
    for (const Item& item : items) spare[next[key(item) >> shift & 0xff]++] = item;
    items.swap(spare);
  }
}

}  // namespace pyboost
