// Each kernel has one planted fault where `wrong` is 1, and is sound where it is 0. They take 64
// threads, and memory of 256 words, of which the first 128 have been written.

#define PLANTED(name) extern "C" __global__ void name(unsigned* memory, unsigned wrong)

PLANTED(misaligned_store) {
  *reinterpret_cast<uint2*>(memory + 2 * threadIdx.x + wrong) = make_uint2(1, 2);
}

PLANTED(misaligned_load) {
  const uint4 four = *reinterpret_cast<uint4*>(memory + 2 * wrong);
  memory[128 + threadIdx.x] = four.x + four.y + four.z + four.w;
}

PLANTED(overrun) { memory[192 + threadIdx.x + wrong] = 1; }

PLANTED(underrun) { (memory - wrong)[threadIdx.x] = 1; }

PLANTED(unwritten_load) { memory[192 + threadIdx.x] = memory[64 + threadIdx.x + wrong]; }

extern "C" __global__ void broken_restrict(const unsigned* __restrict__ source,
                                           unsigned* __restrict__ target) {
  target[threadIdx.x] = source[threadIdx.x] + 1;
}

PLANTED(shared_overrun) {
  __shared__ unsigned first[64];
  __shared__ unsigned second[64];
  first[threadIdx.x + wrong] = 1;
  second[threadIdx.x] = 2;
  __syncthreads();
  memory[threadIdx.x] = first[63 - threadIdx.x] + second[63 - threadIdx.x];
}

PLANTED(shared_misaligned) {
  __shared__ uint2 pairs[65];
  pairs[threadIdx.x] = make_uint2(1, 2);
  __syncthreads();
  const uint2 pair = *reinterpret_cast<uint2*>(&pairs[threadIdx.x].x + wrong);
  memory[threadIdx.x] = pair.x + pair.y;
}

PLANTED(shared_unwritten) {
  __shared__ unsigned words[64];
  if (threadIdx.x >= wrong) words[threadIdx.x] = threadIdx.x;
  __syncthreads();
  memory[threadIdx.x] = words[63 - threadIdx.x];
}

PLANTED(load_races_with_store) {
  __shared__ unsigned words[64];
  words[threadIdx.x] = 0;
  __syncthreads();
  words[threadIdx.x] = memory[threadIdx.x];
  if (!wrong) __syncthreads();
  memory[threadIdx.x] = words[threadIdx.x % 32];
}

// The second warp loads what it then stores, so only the first warp's load shows the race.
PLANTED(store_races_with_load) {
  __shared__ unsigned words[64];
  words[threadIdx.x] = threadIdx.x;
  __syncthreads();
  const unsigned seen = words[32 + threadIdx.x % 32];
  if (!wrong) __syncthreads();
  words[threadIdx.x] = seen + 1;
  __syncthreads();
  memory[threadIdx.x] = words[63 - threadIdx.x];
}

PLANTED(stores_race) {
  __shared__ unsigned words[64];
  words[threadIdx.x >> wrong] = threadIdx.x;
  __syncthreads();
  memory[threadIdx.x] = words[threadIdx.x / 2];
}

PLANTED(lanes_race) {
  __shared__ unsigned short halves[64];
  halves[threadIdx.x] = threadIdx.x;
  if (!wrong) __syncwarp();
  memory[threadIdx.x] = halves[threadIdx.x ^ 1];
}

PLANTED(barrier_of_some_lanes) {
  if (threadIdx.x >= wrong) __syncthreads();
  memory[threadIdx.x] = 1;
}

PLANTED(barrier_of_some_warps) {
  if (threadIdx.x >= 32 * wrong) __syncthreads();
  memory[threadIdx.x] = 1;
}

PLANTED(shuffle_of_some_lanes) {
  if (threadIdx.x % 32 < 16) {
    memory[threadIdx.x] = __shfl_xor_sync(wrong ? ~0U : 0xffffU, threadIdx.x, 1);
  }
}

PLANTED(shuffle_from_idle_lane) {
  if (threadIdx.x % 32 < 16) memory[threadIdx.x] = __shfl_sync(0xffffU, threadIdx.x, 15 + wrong);
}

PLANTED(vote_of_some_lanes) {
  if (threadIdx.x >= wrong) memory[threadIdx.x] = __ballot_sync(~0U, threadIdx.x % 3 == 0);
}
