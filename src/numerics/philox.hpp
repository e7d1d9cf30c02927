#pragma once

#include <array>
#include <cstdint>

namespace featureflow {

/// Philox4x64-10 (Salmon, Moraes, Dror and Shaw, 2011): four random words for a counter and a key.
/// Its authors' library, Random123, is not packaged everywhere that we build.
inline std::array<std::uint64_t, 4> philox(std::array<std::uint64_t, 4> words,
                                           std::array<std::uint64_t, 2> key) {
  const auto high = [](__uint128_t product) { return static_cast<std::uint64_t>(product >> 64U); };
  for (int round = 0; round < 10; ++round) {
    const __uint128_t first = __uint128_t{0xD2E7470EE14C6C93} * words[0];
    const __uint128_t second = __uint128_t{0xCA5A826395121157} * words[2];
    words = {high(second) ^ words[1] ^ key[0], static_cast<std::uint64_t>(second),
             high(first) ^ words[3] ^ key[1], static_cast<std::uint64_t>(first)};
    key = {key[0] + 0x9E3779B97F4A7C15, key[1] + 0xBB67AE8584CAA73B};
  }
  return words;
}

}  // namespace featureflow
