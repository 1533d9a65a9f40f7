// Runs unit_rows.kernel on the device that WEFT_BACKEND names, and checks the result.
#include <cmath>
#include <cstdio>
#include <exception>
#include <numeric>
#include <vector>

#include "my_kernels.h"  // Made by weft_add_kernels.
#include "weft/runtime/registry.h"

int main() try {
  constexpr weft::u32 kRows = 5;
  constexpr weft::u32 kColumns = 100;
  const auto device = weft::open_device();
  const weft::Tensor x = weft::make_tensor(*device, kRows, kColumns);
  std::vector<float> values(x.size());
  std::iota(values.begin(), values.end(), 1.0F);

  weft::upload(*device, x, values.data());
  weft::launch(*device, my_kernels(), "unit_rows", {.groups = kRows, .group_size = 64},
               {x, kColumns});
  values = weft::download(*device, x);

  bool right = true;
  for (const float* row = values.data(); row != values.data() + x.size(); row += kColumns)
    right = right && std::abs(std::inner_product(row, row + kColumns, row, 0.0) - 1) < 1e-5;
  std::printf("%s on %s\n", right ? "right" : "WRONG", weft::describe(*device).c_str());
  std::printf("also built: %zu bytes for CUDA, %zu for HIP\n", my_kernels().cuda_fatbin.size(),
              my_kernels().hip_code_object.size());
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "own_kernel: %s\n", error.what());
  return 1;
}
