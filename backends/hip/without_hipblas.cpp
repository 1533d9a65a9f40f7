#include "weft/backends/hip/blas.h"

namespace weft::gpu {

void describe_blas(Card& card) { card.info.gemm = "portable kernel (built without hipBLAS)"; }

std::unique_ptr<Blas> open_blas(const BlasSetup&) { return nullptr; }
std::unique_ptr<Epilogues> open_epilogues(const BlasSetup&) { return nullptr; }

}  // namespace weft::gpu
