// Code that NVIDIA wrote, to check the interpreter. A group of 128 threads takes 512 values.
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>

constexpr int kThreads = 128;
constexpr int kItems = 4;

template <class Value>
__device__ auto& own_items(Value* values) {
  return reinterpret_cast<Value(*)[kItems]>(values)[blockIdx.x * kThreads + threadIdx.x];
}

template <class Value>
__device__ void copy_items(Value (&target)[kItems], const Value (&source)[kItems]) {
  for (int i = 0; i < kItems; ++i) target[i] = source[i];
}

template <class Key>
__device__ void sort_pairs(Key* keys, unsigned* values) {
  using Sort = cub::BlockRadixSort<Key, kThreads, kItems, unsigned>;
  __shared__ typename Sort::TempStorage space;
  Key own_keys[kItems];
  unsigned own_values[kItems];
  copy_items(own_keys, own_items(keys));
  copy_items(own_values, own_items(values));
  Sort(space).Sort(own_keys, own_values);
  copy_items(own_items(keys), own_keys);
  copy_items(own_items(values), own_values);
}

template <cub::BlockScanAlgorithm algorithm, class Value>
__device__ void sum_prefixes(Value* values) {
  using Scan = cub::BlockScan<Value, kThreads, algorithm>;
  __shared__ typename Scan::TempStorage space;
  Value own[kItems];
  copy_items(own, own_items(values));
  Scan(space).InclusiveSum(own, own);
  copy_items(own_items(values), own);
}

extern "C" {
__global__ void sort_ints(int* keys, unsigned* values) { sort_pairs(keys, values); }
__global__ void sort_floats(float* keys, unsigned* values) { sort_pairs(keys, values); }
__global__ void sort_longs(long long* keys, unsigned* values) { sort_pairs(keys, values); }
__global__ void scan_raking(int* values) { sum_prefixes<cub::BLOCK_SCAN_RAKING>(values); }
__global__ void scan_floats(float* values) { sum_prefixes<cub::BLOCK_SCAN_WARP_SCANS>(values); }
__global__ void scan_longs(long long* values) { sum_prefixes<cub::BLOCK_SCAN_WARP_SCANS>(values); }
}
