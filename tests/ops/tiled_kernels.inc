// The kernels that use the tile product, for the matrix unit that WEFT_MATRIX_UNIT names.
#include "weft/runtime/dialect/tile.h"

#include "weft/ops/common.kernel"
#include "weft/ops/product.kernel"
#include "weft/ops/product_packed.kernel"
#include "weft/ops/product_staged.kernel"
#include "weft/ops/product_tiled.kernel"

#include "weft/ops/dense/dense.kernel"
#include "weft/ops/image/convolution.kernel"
#include "weft/ops/interaction/pair_dots.kernel"
#include "weft/ops/sequence/attention.kernel"

constexpr std::array kTiledKernels{
    HostKernel<matmul_tiled>::entry("matmul_tiled"),
    HostKernel<convolve_tiled>::entry("convolve_tiled"),
    HostKernel<attend_forward>::entry("attend_forward"),
    HostKernel<attend_backward>::entry("attend_backward"),
    HostKernel<pair_dots_tiled>::entry("pair_dots_tiled"),
    HostKernel<pair_dots_backward_tiled>::entry("pair_dots_backward_tiled")};
