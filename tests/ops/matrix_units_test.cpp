// The kernels' forms for AMD's matrix units, on the host. Each unit is modelled lane by lane from
// AMD's register layouts, so a wrong index in the dialect or in a kernel gives a wrong product.
#include <map>

#include "weft/tests/ops/devices.h"

// Not 0, so that the prelude leaves the tile product to this file.
#define WEFT_MATRIX_UNIT 2
#include "weft/runtime/dialect/host.h"

namespace weft::dialect {
namespace {

struct UnitLayout {
  u32 lanes;
  /// Who holds depth `k` of an operand's row, as `lane` sees it: a lane and one of its elements.
  std::pair<u32, u32> (*holder)(u32 lane, u32 row, u32 k);
  /// The row of a lane's ith result. Its column is the lane's number modulo 16.
  u32 (*result_row)(u32 lane, u32 i);
};

constexpr UnitLayout kMfma{64,
                           [](u32, u32 row, u32 k) { return std::pair(row + k / 4 * 16, k % 4); },
                           [](u32 lane, u32 i) { return lane / 16 * 4 + i; }};
/// Two instructions of depth 4.
constexpr UnitLayout kMfmaInFp32{
    64, [](u32, u32 row, u32 k) { return std::pair(row + k % 4 * 16, k / 4); }, kMfma.result_row};
constexpr UnitLayout kWmma3{
    32, [](u32 lane, u32 row, u32 k) { return std::pair(row + (lane & 16), k); },
    [](u32 lane, u32 i) { return 2 * i + lane / 16; }};
constexpr UnitLayout kWmma4{
    32, [](u32, u32 row, u32 k) { return std::pair(row + k / 4 % 2 * 16, k % 4 + k / 8 * 4); },
    [](u32 lane, u32 i) { return lane / 16 * 8 + i; }};

using UnitOperand = FunctionRef<float(u32 lane, u32 word)>;

void run_unit(const UnitLayout& unit, Float4* sums, UnitOperand a, UnitOperand b, u32 precision) {
  const u32 lane = local_index() % unit.lanes;
  const auto number = [&](UnitOperand operand, u32 row, u32 k) {
    const auto [holder, element] = unit.holder(lane, row, k);
    if (precision == PRECISION_FP32) return operand(holder, element);
    const u32 bits = float_to_bits(operand(holder, element / 2)) >> element % 2 * 16 & 0xffff;
    return precision == PRECISION_FP16 ? fp16_bits_to_float(bits) : bits_to_float(bits << 16);
  };
  for (u32 k = 0; k < (precision == PRECISION_FP32 ? 8 : 16); ++k) {
    const float right = number(b, lane % 16, k);
    for (u32 i = 0; i < 256 / unit.lanes; i += 4) {
      Float4& sum = sums[i / 4];
      const auto term = [&](u32 j) { return number(a, unit.result_row(lane, i + j), k) * right; };
      sum = {sum.x + term(0), sum.y + term(1), sum.z + term(2), sum.w + term(3)};
    }
  }
}

namespace cdna {
void weft_matrix_instruction(Float4* sums, UnitOperand a, UnitOperand b, u32 precision) {
  run_unit(precision == PRECISION_FP32 ? kMfmaInFp32 : kMfma, sums, a, b, precision);
}
#include "weft/tests/ops/tiled_kernels.inc"
}  // namespace cdna

#undef WEFT_MATRIX_UNIT
#define WEFT_MATRIX_UNIT WEFT_WMMA3
namespace rdna3 {
void weft_matrix_instruction(Float4* sums, UnitOperand a, UnitOperand b, u32 precision) {
  run_unit(kWmma3, sums, a, b, precision);
}
#include "weft/tests/ops/tiled_kernels.inc"
}  // namespace rdna3

#undef WEFT_MATRIX_UNIT
#define WEFT_MATRIX_UNIT WEFT_WMMA4
namespace rdna4 {
void weft_matrix_instruction(Float4* sums, UnitOperand a, UnitOperand b, u32 precision) {
  run_unit(kWmma4, sums, a, b, precision);
}
#include "weft/tests/ops/tiled_kernels.inc"
}  // namespace rdna4

void check_on_unit(std::span<const KernelEntry> entries, Precision precision) {
  std::map<std::string_view, Kernel> unlaunched;
  for (const KernelEntry& entry : entries) unlaunched.emplace(entry.name, entry);
  std::map<std::string_view, Kernel> launched;
  test::PortableDevice device(test::portable_cpu(1), precision);
  test::pose_as_gpu(device);
  device.tamper = [&](test::PortableDevice::Launch& launch) {
    const std::string_view name = launch.kernel->entry().name;
    launched.insert(unlaunched.extract(name));
    if (launched.contains(name)) launch.kernel = &launched.at(name);
  };
  test::check_conformance(device, {.only = "matmul in each tiling"});
  for (const char* name : {"pair dots", "convolution at odd", "attention"})
    test::check_conformance(device, {.small = true, .only = name});
  CHECK(unlaunched.empty());
}

}  // namespace

TEST_CASE("the tiled kernels are right in the layouts of AMD's matrix units") {
  SUBCASE("CDNA") { check_on_unit(cdna::kTiledKernels, Precision::fp16); }
  SUBCASE("RDNA3") { check_on_unit(rdna3::kTiledKernels, Precision::bf16); }
  SUBCASE("RDNA4") { check_on_unit(rdna4::kTiledKernels, Precision::fp16); }
}

}  // namespace weft::dialect
