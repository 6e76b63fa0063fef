// The kernels of plane_kernels.h. See runtime/each_isa.h.

constexpr size_t kBytes = PYBOOST_VECTOR_BYTES, kRows = 8 * kBytes;

using Plane = uint64_t __attribute__((vector_size(kBytes), may_alias));

#define PYBOOST_HELPER PYBOOST_TARGET PYBOOST_INLINE inline

PYBOOST_HELPER Plane read(const std::byte* planes, PlaneRef ref) {
  return *reinterpret_cast<const Plane*>(planes + size_t{ref} * (kBytes / 8));
}

PYBOOST_HELPER Plane select(Plane test, Plane if_set, Plane otherwise) {
#if PYBOOST_VECTOR_BYTES == 64
  return Plane(_mm512_ternarylogic_epi64(__m512i(otherwise), __m512i(test), __m512i(if_set), 0xb8));
#else
  return (test & if_set) | (~test & otherwise);
#endif
}

// Swaps bit j of each byte of vector i with bit i of that byte of vector j. It turns a block's
// bytes into their eight planes, and back.
PYBOOST_HELPER void transpose(Plane* vectors) {
#pragma GCC unroll 3
  for (int step = 4; step > 0; step /= 2) {
    const Plane low = Plane{} + UINT64_MAX / ((1u << step) + 1);
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      if (i & step) continue;
      const Plane first = vectors[i], second = vectors[i + step];
      vectors[i] = select(low, first, second << step);
      vectors[i + step] = select(low, first >> step, second);
    }
  }
}

PYBOOST_HELPER void write_bytes(Plane* bits, uint8_t* bytes) {
  transpose(bits);
#pragma GCC unroll 8
  for (size_t i = 0; i < 8; ++i) reinterpret_cast<Plane*>(bytes)[i] = bits[i];
}

// at_least[i] becomes the rows in which the four `bits` make i or more.
PYBOOST_HELPER void count_up(const Plane* bits, Plane (&at_least)[17]) {
  at_least[0] = ~Plane{};
  at_least[16] = Plane{};
#pragma GCC unroll 4
  for (int bit = 3; bit >= 0; --bit) {
#pragma GCC unroll 8
    for (int i = 1 << bit; i < 16; i += 2 << bit) {
      at_least[i] = select(bits[bit], at_least[i - (1 << bit)], at_least[i + (1 << bit)]);
    }
  }
}

PYBOOST_TARGET void compare(const uint8_t* bins, uint8_t missing_bin,
                            std::span<const BinTest> tests, std::byte* planes) {
  Plane bits[8], low[17], high[17];
  std::memcpy(bits, bins, sizeof bits);
  transpose(bits);
  count_up(bits, low);
  count_up(bits + 4, high);
  const Plane counted[2] = {
      ~Plane{}, ~select(low[missing_bin % 16], high[missing_bin / 16], high[missing_bin / 16 + 1])};
  auto* out = reinterpret_cast<Plane*>(planes);
  for (const auto [bin, missing_left] : tests) {
    *out++ = select(low[bin % 16], high[bin / 16], high[bin / 16 + 1]) & counted[missing_left];
  }
}

PYBOOST_TARGET std::byte* unite(const std::byte* marked, std::span<const uint32_t> unions,
                                std::byte* planes) {
  const auto* members = reinterpret_cast<const Plane*>(marked);
  const Plane flips[2] = {Plane{}, ~Plane{}};
  for (const uint32_t *next = unions.data(), *end = next + unions.size(); next < end;
       planes += kBytes) {
    const uint32_t head = *next++;
    Plane any{};
    for (const uint32_t* last = next + (head & ~1u); next < last; next += 4) {
      any |= (members[next[0]] | members[next[1]] | members[next[2]]) | members[next[3]];
    }
    *reinterpret_cast<Plane*>(planes) = any ^ flips[head % 2];
  }
  return planes;
}

// For each row, its own one of a level's 2^Depth tests. `turns` are its turns so far, latest first.
template <int Depth>
PYBOOST_HELPER Plane reached(const std::byte* planes, const PlaneRef* tests, const Plane* turns) {
  if constexpr (Depth == 0) {
    return read(planes, *tests);
  } else if constexpr (Depth <= 5) {
    return select(turns[Depth - 1], reached<Depth - 1>(planes, tests + (1 << (Depth - 1)), turns),
                  reached<Depth - 1>(planes, tests, turns));
  } else {  // in a loop, since the code would outgrow its cache
    Plane parts[1 << (Depth - 5)];
#pragma GCC unroll 1
    for (int i = 0; i < 1 << (Depth - 5); ++i) parts[i] = reached<5>(planes, tests + 32 * i, turns);
#pragma GCC unroll 4
    for (int turn = 5; turn < Depth; ++turn) {
      for (int i = 0; i < 1 << (Depth - 1 - turn); ++i) {
        parts[i] = select(turns[turn], parts[2 * i + 1], parts[2 * i]);
      }
    }
    return parts[0];
  }
}

template <int Height, int Depth = 0>
PYBOOST_HELPER void turn(const std::byte* planes, const PlaneRef* tests, Plane* bits) {
  if constexpr (Depth < Height) {
    bits[Height - 1 - Depth] =
        reached<Depth>(planes, tests + (1 << Depth) - 1, bits + Height - Depth);
    turn<Height, Depth + 1>(planes, tests, bits);
  }
}

template <size_t Height>
PYBOOST_TARGET void select_at_height(const std::byte* planes, const PlaneRef* tests,
                                     uint8_t* numbers) {
  Plane bits[Height > 8 ? 16 : 8] = {};
  turn<Height>(planes, tests, bits);
  write_bytes(bits, numbers);
  if constexpr (Height > 8) write_bytes(bits + 8, numbers + kRows);
}

template <size_t... Heights>
constexpr auto selectors(std::index_sequence<Heights...>) {
  return std::array{&select_at_height<Heights>...};
}

void select_leaves(const std::byte* planes, const PlaneRef* tests, size_t height,
                   uint8_t* numbers) {
  static constexpr auto kByHeight = selectors(std::make_index_sequence<kMaxSelectHeight + 1>());
  kByHeight[height](planes, tests, numbers);
}

PYBOOST_TARGET void bound_leaves(const std::byte* planes, std::span<const Boundary> nodes,
                                 std::byte* scratch, uint8_t* numbers) {
  auto* at_least = reinterpret_cast<Plane*>(scratch);
  const size_t leaves = nodes.size() + 1;
  at_least[0] = ~Plane{};
  at_least[leaves] = Plane{};
#pragma GCC unroll 2
  for (const Boundary& node : nodes) {
    *reinterpret_cast<Plane*>(scratch + size_t{node.middle} * (kBytes / 8)) =
        select(read(planes, node.test), read(scratch, node.first), read(scratch, node.end));
  }
  // From place i - 1 to place i, a Gray code flips the lowest bit that is set in i.
  for (size_t byte = 0; size_t{1} << 8 * byte < leaves; ++byte) {
    Plane bits[8];
#pragma GCC unroll 8
    for (size_t bit = 0; bit < 8; ++bit) {
      const size_t step = size_t{2} << (8 * byte + bit);
      Plane even{}, odd{};
      size_t i = step / 2;
      for (; i + step < leaves; i += 2 * step) even ^= at_least[i], odd ^= at_least[i + step];
      bits[bit] = i < leaves ? even ^ odd ^ at_least[i] : even ^ odd;
    }
    write_bytes(bits, numbers + byte * kRows);
  }
}

#if PYBOOST_VECTOR_BYTES == 64
// table[index % Size] in each 16-bit lane.
template <size_t Size>
PYBOOST_HELPER __m512i look_up(const __m512i* table, __m512i index) {
  if constexpr (Size == 64) {
    return _mm512_permutex2var_epi16(table[0], index, table[1]);
  } else {
    return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(index, _mm512_set1_epi16(Size / 2)),
                                   look_up<Size / 2>(table, index),
                                   look_up<Size / 2>(table + Size / 64, index));
  }
}

PYBOOST_HELPER void add_to(double* scores, __m512i values) {
  _mm512_store_pd(scores, _mm512_add_pd(_mm512_load_pd(scores), _mm512_castsi512_pd(values)));
}

// A permute looks up 32 quarters of doubles at once, against 8 whole ones from a quarter of the
// table.
template <size_t Size>
PYBOOST_TARGET void add_by_permutes(const uint8_t* numbers, const uint16_t* quarters,
                                    double* scores) {
  __m512i tables[4][Size / 32];
#pragma GCC unroll 32
  for (size_t i = 0; i < Size / 8; ++i) {
    tables[i / (Size / 32)][i % (Size / 32)] = _mm512_loadu_si512(quarters + 32 * i);
  }
  // Deals pairs of rows to the four lanes, which undoes the order that unpacking leaves them in.
  const __m512i deal = _mm512_set_epi16(31, 27, 23, 19, 15, 11, 7, 3, 30, 26, 22, 18, 14, 10, 6, 2,
                                        29, 25, 21, 17, 13, 9, 5, 1, 28, 24, 20, 16, 12, 8, 4, 0);
  for (size_t first = 0; first < kRows; first += 64) {
    const __m512i dealt = _mm512_permutexvar_epi16(deal, _mm512_load_si512(numbers + first));
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; ++half) {
      const __m512i index =
          half ? _mm512_unpackhi_epi8(dealt, dealt) : _mm512_unpacklo_epi8(dealt, dealt);
      const __m512i a = look_up<Size>(tables[0], index), b = look_up<Size>(tables[1], index);
      const __m512i c = look_up<Size>(tables[2], index), d = look_up<Size>(tables[3], index);
      const __m512i low[2] = {_mm512_unpacklo_epi16(a, b), _mm512_unpackhi_epi16(a, b)};
      const __m512i high[2] = {_mm512_unpacklo_epi16(c, d), _mm512_unpackhi_epi16(c, d)};
#pragma GCC unroll 2
      for (size_t i = 0; i < 2; ++i) {
        double* out = scores + first + 32 * half + 16 * i;
        add_to(out, _mm512_maskz_unpacklo_epi32(0xffff, low[i], high[i]));
        add_to(out + 8, _mm512_maskz_unpackhi_epi32(0xffff, low[i], high[i]));
      }
    }
  }
}
#endif

template <class Number>
PYBOOST_HELPER void add_by_loads(const Number* numbers, const double* values, double* scores) {
  using Pair = double __attribute__((vector_size(16), may_alias));
#pragma GCC unroll 8
  for (size_t i = 0; i < kRows; i += 2) {
    *reinterpret_cast<Pair*>(scores + i) += Pair{values[numbers[i]], values[numbers[i + 1]]};
  }
}

PYBOOST_TARGET void add_leaves(const uint8_t* numbers, std::span<const double> values,
                               [[maybe_unused]] const uint16_t* quarters, double* scores) {
#if PYBOOST_VECTOR_BYTES == 64
  if (values.size() == 64) return add_by_permutes<64>(numbers, quarters, scores);
  if (values.size() == 128) return add_by_permutes<128>(numbers, quarters, scores);
  if (values.size() == 256) return add_by_permutes<256>(numbers, quarters, scores);
#endif
  if (values.size() <= 256) return add_by_loads(numbers, values.data(), scores);
  alignas(64) uint16_t whole[kRows];
  for (size_t i = 0; i < kRows; ++i) whole[i] = numbers[i] | numbers[kRows + i] << 8;
  add_by_loads(whole, values.data(), scores);
}

#undef PYBOOST_HELPER

constexpr PlaneKernels kKernels{kRows, compare, unite, select_leaves, bound_leaves, add_leaves};
