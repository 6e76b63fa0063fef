// The search of BinSearch, a vector of values at a time. See runtime/each_isa.h.

constexpr size_t kLanes = PYBOOST_VECTOR_BYTES / 4;
constexpr size_t kVectors = 4;  // searched side by side, since each step waits for the last
constexpr size_t kBatch = kLanes * kVectors;

using Keys = int32_t __attribute__((vector_size(PYBOOST_VECTOR_BYTES)));

PYBOOST_TARGET PYBOOST_INLINE inline Keys load(const void* from) {
  Keys keys;
  std::memcpy(&keys, from, sizeof keys);
  return keys;
}

// table[index % Size] in each lane. Permutes are several times as fast as a gather.
template <int Size>
PYBOOST_TARGET PYBOOST_INLINE inline Keys look_up(const int32_t* table, Keys index) {
#if PYBOOST_VECTOR_BYTES == 64
  if constexpr (Size <= 32) {
    return Keys(
        _mm512_permutex2var_epi32(__m512i(load(table)), __m512i(index), __m512i(load(table + 16))));
  } else {
    return Keys(
        _mm512_mask_blend_epi32(_mm512_test_epi32_mask(__m512i(index), _mm512_set1_epi32(Size / 2)),
                                __m512i(look_up<Size / 2>(table, index)),
                                __m512i(look_up<Size / 2>(table + Size / 2, index))));
  }
#elif PYBOOST_VECTOR_BYTES == 32
  if constexpr (Size <= 8) {
    return Keys(_mm256_permutevar8x32_epi32(__m256i(load(table)), __m256i(index)));
  } else {
    return Keys(_mm256_blendv_ps(__m256(look_up<Size / 2>(table, index)),
                                 __m256(look_up<Size / 2>(table + Size / 2, index)),
                                 __m256(index << (32 - std::countr_zero(unsigned{Size})))));
  }
#else
  index &= Size - 1;
  return Keys{table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
#endif
}

struct Descent {
  Keys key, node, closing;  // `closing` is the lowest threshold so far that is not below the key
};

template <int Level, bool kTracksClosing>
PYBOOST_TARGET PYBOOST_INLINE inline void descend(const int32_t* tree, int depth,
                                                  Descent (&descents)[kVectors]) {
  if constexpr (Level < 8) {
    if (Level == depth) return;
    constexpr int kFirst = 1 << Level, kOneLookUp = kLanes == 16 ? 32 : 8;
#pragma GCC unroll 4
    for (Descent& at : descents) {
      const Keys threshold = kFirst < kOneLookUp ? look_up<kOneLookUp>(tree, at.node)
                                                 : look_up<kFirst>(tree + kFirst, at.node);
      if constexpr (kTracksClosing) at.closing = threshold < at.key ? at.closing : threshold;
      const Keys left = at.node + at.node;
      at.node = threshold < at.key ? left + 1 : left;
    }
    descend<Level + 1, kTracksClosing>(tree, depth, descents);
  }
}

// Writes the bins of whole batches of values, and returns how many. With kListsTies, it adds to
// `ties` those that equal the threshold that closes their bin.
template <bool kListsTies>
PYBOOST_TARGET size_t find_bins(const int32_t* tree, int depth, int32_t missing_bin,
                                std::span<const float> values, uint8_t* bins, Ties& ties) {
  size_t first = 0;
  for (; first + kBatch <= values.size(); first += kBatch) {
    Descent descents[kVectors];
#pragma GCC unroll 4
    for (size_t i = 0; i < kVectors; ++i) {
      const Keys bits = load(&values[first + i * kLanes]), size = bits & INT32_MAX;
      descents[i] = {bits < 0 ? -size : size, Keys{} + 1, Keys{} + INT32_MIN};
    }
    descend<0, kListsTies>(tree, depth, descents);

    alignas(64) int32_t found[kBatch], tied[kBatch];
#pragma GCC unroll 4
    for (size_t i = 0; i < kVectors; ++i) {
      const Descent& at = descents[i];
      const Keys size = at.key < 0 ? -at.key : at.key;
      const Keys bin = size > kInfinityKey ? Keys{} + missing_bin : at.node - (1 << depth);
      const Keys tie = size > kInfinityKey ? Keys{} : at.key == at.closing;
      std::memcpy(&found[i * kLanes], &bin, sizeof bin);
      std::memcpy(&tied[i * kLanes], &tie, sizeof tie);
    }
    for (size_t i = 0; i < kBatch; ++i) bins[first + i] = static_cast<uint8_t>(found[i]);
    if constexpr (kListsTies) {
      int32_t any = 0;
      for (const int32_t tie : tied) any |= tie;
      for (size_t i = 0; any && i < kBatch; ++i) {
        ties.places[ties.count] = first + i;
        ties.count -= tied[i];
      }
    }
  }
  return first;
}
