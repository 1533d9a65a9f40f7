#include "weft/backends/hip/blas.h"

namespace weft::gpu {

void describe_blas(Card& card) { card.info.gemm = "portable kernel (built without hipBLAS)"; }

std::unique_ptr<Blas> open_blas(Stream, Precision) { return nullptr; }

}  // namespace weft::gpu
