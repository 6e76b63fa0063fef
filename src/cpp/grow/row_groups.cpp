#include "grow/row_groups.h"

#include <algorithm>
#include <bit>

#include "runtime/isa.h"

#ifdef __x86_64__
#include <immintrin.h>

namespace pyboost {
namespace {

constexpr size_t kGroup = 16, kBatch = 256;

// The bins of rising rows, side by side. Plain loads beat a gather instruction.
__attribute__((noinline)) const uint8_t* fetch(const uint8_t* bins, std::span<const Row> rows,
                                               uint8_t* space) {
  if (rows.back() - rows.front() == rows.size() - 1) return bins + rows.front();
#pragma GCC unroll 8
  for (size_t i = 0; i < rows.size(); ++i) space[i] = bins[rows[i]];
  return space;
}

// Each kernel returns how many rows went right. A full store never passes the rows already read.
PYBOOST_AVX512 size_t divide_avx512(std::span<const Row> rows, const uint8_t* bins,
                                    const BinSet& right_bins, Row* left, Row* right) {
  const __m512i words = _mm512_maskz_loadu_epi32(0xff, right_bins.data());
  const __m512i one = _mm512_set1_epi32(1);
  size_t rights = 0;
  for (size_t i = 0; i < rows.size(); i += kGroup) {
    const __m512i group = _mm512_loadu_si512(&rows[i]);
    const __m512i bin = _mm512_maskz_cvtepu8_epi32(0xffff, _mm_loadu_epi8(bins + i));
    const __m512i word =
        _mm512_maskz_permutexvar_epi32(0xffff, _mm512_maskz_srli_epi32(0xffff, bin, 5), words);
    const __mmask16 side = _mm512_test_epi32_mask(_mm512_maskz_rorv_epi32(0xffff, word, bin), one);
    _mm512_storeu_si512(left + (i - rights), _mm512_maskz_compress_epi32(~side, group));
    _mm512_storeu_si512(right + rights, _mm512_maskz_compress_epi32(side, group));
    rights += std::popcount(side);
  }
  return rights;
}

// For each byte, the places of its set bits: AVX2 packs a vector by looking up a shuffle.
alignas(64) constexpr auto kPlaces = [] {
  std::array<std::array<uint32_t, 8>, 256> places{};
  for (uint32_t byte = 0; byte < places.size(); ++byte) {
    for (uint32_t i = 0, rest = byte; rest != 0; rest &= rest - 1)
      places[byte][i++] = std::countr_zero(rest);
  }
  return places;
}();

PYBOOST_AVX2 size_t divide_avx2(std::span<const Row> rows, const uint8_t* bins,
                                const BinSet& right_bins, Row* left, Row* right) {
  const __m128i low = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&right_bins[0]));
  const __m128i high = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&right_bins[4]));
  const __m128i powers = _mm_set1_epi64x(0x8040201008040201), nibble = _mm_set1_epi8(15);
  size_t rights = 0;
  for (size_t first = 0; first < rows.size(); first += kGroup) {
    const __m128i bin = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bins + first));
    const __m128i index = _mm_srli_epi16(bin, 3) & nibble;
    const __m128i byte =
        _mm_blendv_epi8(_mm_shuffle_epi8(low, index), _mm_shuffle_epi8(high, index), bin);
    const __m128i bit = _mm_shuffle_epi8(powers, bin & nibble);
    const uint32_t sides = _mm_movemask_epi8(_mm_cmpeq_epi8(byte & bit, bit));
    for (const size_t half : {0, 8}) {
      const size_t i = first + half;
      const uint32_t side = sides >> half & 255;
      const __m256i group = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(&rows[i]));
      const auto* places = reinterpret_cast<const __m256i*>(kPlaces.data());
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(left + (i - rights)),
                          _mm256_permutevar8x32_epi32(group, places[side ^ 255]));
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(right + rights),
                          _mm256_permutevar8x32_epi32(group, places[side]));
      rights += std::popcount(side);
    }
  }
  return rights;
}

}  // namespace

Sides divide_groups(const uint8_t* bins, const BinSet& right_bins, std::span<Row> rows,
                    Row* spare) {
  const Isa isa = current_isa();
  if (isa == Isa::baseline) return {};
  const auto divide = isa == Isa::avx512 ? divide_avx512 : divide_avx2;
  size_t done = 0, rights = 0;
  while (const size_t count = std::min(kBatch, (rows.size() - done) / kGroup * kGroup)) {
    const std::span<const Row> batch = rows.subspan(done, count);
    alignas(64) uint8_t space[kBatch];
    rights +=
        divide(batch, fetch(bins, batch, space), right_bins, &rows[done - rights], spare + rights);
    done += count;
  }
  return {done - rights, rights};
}

}  // namespace pyboost
#else
pyboost::Sides pyboost::divide_groups(const uint8_t*, const BinSet&, std::span<Row>, Row*) {
  return {};
}
#endif
