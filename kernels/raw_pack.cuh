// N neighbouring real values, held as the words that one instruction moves. They are widened only when used, so
// a thread can have many loads in flight at little cost in registers.
#pragma once

#include <cstring>
#include <type_traits>

#include "kernels/values.cuh"

namespace gpubench::kernels {

template <int kBytes>
using Words = std::conditional_t<
    kBytes == 16, uint4,
    std::conditional_t<
        kBytes == 8, uint2,
        std::conditional_t<kBytes == 4, unsigned, std::conditional_t<kBytes == 2, unsigned short, unsigned char>>>>;

template <int N>
struct Floats {
  float item[N] = {};
  __device__ float& operator[](int i) { return item[i]; }
  __device__ float operator[](int i) const { return item[i]; }
};

template <class T, int N>
struct RawPack {
  using Bits = Words<sizeof(T) * N>;
  Bits bits = {};

  __device__ void load(const T* from) { bits = *reinterpret_cast<const Bits*>(from); }
  // The intrinsic, since nvcc splits some plain assignments into 32-bit stores.
  __device__ void store(T* to) const { __stwb(reinterpret_cast<Bits*>(to), bits); }

  __device__ Pack<T, N> items() const {
    Pack<T, N> pack;
    memcpy(static_cast<void*>(&pack), &bits, sizeof bits);
    return pack;
  }
  __device__ static RawPack of(const Pack<T, N>& pack) {
    RawPack raw;
    memcpy(&raw.bits, &pack, sizeof pack);
    return raw;
  }

  __device__ Floats<N> widen() const {
    const Pack<T, N> pack = items();
    Floats<N> values;
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = to_float(pack.item[i]);
    return values;
  }
  __device__ static RawPack rounded(const Floats<N>& values) {
    Pack<T, N> pack;
#pragma unroll
    for (int i = 0; i < N; ++i) pack.item[i] = from_float<T>(values[i]);
    return of(pack);
  }
};

template <class T, int N>
__device__ void store_rounded(T* to, const Floats<N>& values) {
  RawPack<T, N>::rounded(values).store(to);
}

// Calls `body` with a value of the storage type and the pack size as a constant: 16 bytes' worth, or one.
template <class Body>
void with_pack(DType type, bool packed, const Body& body) {
  with_real_type(type, [&](auto zero) {
    if (packed) return body(zero, std::integral_constant<int, Pack<decltype(zero)>::kSize>{});
    body(zero, std::integral_constant<int, 1>{});
  });
}

}  // namespace gpubench::kernels
