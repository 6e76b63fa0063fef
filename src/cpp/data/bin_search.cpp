#include "data/bin_search.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/isa.h"
#include "runtime/numbers.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace pyboost {
namespace {

constexpr size_t kLanes = 16;

// Each of these writes the bins of kLanes values, and returns a bit for each that floats could not
// decide: it is missing, or equal to the threshold that closes its bin.

uint32_t descend(const float* tree, int depth, const double* values, uint8_t* bins) {
  uint32_t undecided = 0;
  for (size_t first = 0; first < kLanes; first += 8) {
    float value[8];
    size_t node[8];
    for (size_t lane = 0; lane < 8; ++lane) {
      value[lane] = static_cast<float>(values[first + lane]);
      node[lane] = 1;
    }
    for (int level = 0; level < depth; ++level) {
#pragma GCC unroll 8
      for (size_t lane = 0; lane < 8; ++lane) {
        node[lane] = 2 * node[lane] + (tree[node[lane]] < value[lane]);
      }
    }
    for (size_t lane = 0; lane < 8; ++lane) {
      bins[first + lane] = static_cast<uint8_t>(node[lane] - (size_t{1} << depth));
      const float closing = tree[node[lane] >> (std::countr_one(node[lane]) + 1)];
      undecided |= uint32_t{!(value[lane] < closing)} << (first + lane);
    }
  }
  return undecided;
}

#ifdef __x86_64__
// table[index % Size] in each lane. Permutes are several times as fast as a gather.
template <int Size>
PYBOOST_AVX512 inline __m512 look_up(const float* table, __m512i index) {
  if constexpr (Size == 32) {
    return _mm512_permutex2var_ps(_mm512_load_ps(table), index, _mm512_load_ps(table + 16));
  } else {
    return _mm512_mask_blend_ps(_mm512_test_epi32_mask(index, _mm512_set1_epi32(Size / 2)),
                                look_up<Size / 2>(table, index),
                                look_up<Size / 2>(table + Size / 2, index));
  }
}

PYBOOST_AVX512 uint32_t descend_avx512(const float* tree, int depth, const double* values,
                                       uint8_t* bins) {
  alignas(64) float rounded[kLanes];
  for (size_t lane = 0; lane < kLanes; ++lane) rounded[lane] = static_cast<float>(values[lane]);
  const __m512 value = _mm512_load_ps(rounded);
  const __m512i one = _mm512_set1_epi32(1);
  __m512i node = one;
  __m512 closing = _mm512_set1_ps(tree[0]);
  for (int level = 0; level < depth; ++level) {
    const __m512 threshold = level < 5    ? look_up<32>(tree, node)
                             : level == 5 ? look_up<32>(tree + 32, node)
                             : level == 6 ? look_up<64>(tree + 64, node)
                                          : look_up<128>(tree + 128, node);
    const __mmask16 above = _mm512_cmp_ps_mask(threshold, value, _CMP_LT_OQ);
    closing = _mm512_mask_blend_ps(above, threshold, closing);
    node = _mm512_add_epi32(node, node);
    node = _mm512_mask_add_epi32(node, above, node, one);
  }
  _mm512_mask_cvtepi32_storeu_epi8(bins, 0xffff,
                                   _mm512_sub_epi32(node, _mm512_set1_epi32(1 << depth)));
  return _mm512_cmp_ps_mask(value, closing, _CMP_NLT_UQ);
}
#endif

}  // namespace

BinSearch::BinSearch(std::span<const double> thresholds)
    : thresholds_(thresholds), depth_(std::bit_width(thresholds.size())) {
  tree_[0] = kInfinity;  // closes the last bin
  for (size_t node = 1; node < size_t{1} << depth_; ++node) {
    const size_t rank = ((2 * node + 1) << (depth_ - std::bit_width(node))) - (1 << depth_) - 1;
    tree_[node] = static_cast<float>(rank < thresholds.size() ? thresholds[rank] : kInfinity);
  }
}

uint8_t BinSearch::find(double value) const {
  if (std::isnan(value)) return thresholds_.size() + 1;
  return std::ranges::lower_bound(thresholds_, value) - thresholds_.begin();
}

void BinSearch::find(std::span<const double> values, uint8_t* bins) const {
  auto* search = descend;
#ifdef __x86_64__
  if (current_isa() == Isa::avx512) search = descend_avx512;
#endif
  size_t i = 0;
  for (; i + kLanes <= values.size(); i += kLanes) {
    for (uint32_t rest = search(tree_.data(), depth_, &values[i], bins + i); rest != 0;
         rest &= rest - 1) {
      const size_t undecided = i + std::countr_zero(rest);
      bins[undecided] = find(values[undecided]);
    }
  }
  for (; i < values.size(); ++i) bins[i] = find(values[i]);
}

}  // namespace pyboost
