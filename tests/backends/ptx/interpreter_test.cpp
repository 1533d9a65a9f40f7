#include "weft/tests/backends/ptx/interpreter.h"

#include <doctest/doctest.h>

#include <cmath>
#include <fstream>
#include <numeric>
#include <sstream>

#include "weft/runtime/random.h"
#include "weft/tests/backends/ptx/fatbin.h"

namespace weft::ptx {
namespace {

constexpr std::array kCapabilities{WEFT_PTX_CAPABILITIES};

std::string ptx_in_file(const std::string& name, u32 capability) {
  std::ostringstream bytes;
  bytes << std::ifstream(WEFT_FATBINS "/" + name + ".fatbin").rdbuf();
  return ptx_in_fatbin(bytes.str().data(), capability);
}

/// A module, and the memory that it runs on.
struct Card {
  explicit Card(const std::string& text) : programs(assemble(text)) {}

  template <class Value>
  u64 upload(const std::vector<Value>& values, u64 spare_bytes = 0) {
    const u64 bytes = values.size() * sizeof(Value);
    const u64 address = memory.allocate(bytes + spare_bytes);
    std::memcpy(memory.data(address), values.data(), bytes);
    memory.mark_written(address, bytes);
    return address;
  }

  template <class Value>
  std::vector<Value> download(u64 address) const {
    std::vector<Value> values(memory.bytes_from(address) / sizeof(Value));
    std::memcpy(values.data(), memory.data(address), values.size() * sizeof(Value));
    return values;
  }

  LaunchCounts launch(const std::string& kernel, u64 groups, u32 group_size,
                      const std::vector<u64>& arguments) {
    const auto program = std::ranges::find(programs, kernel, &Program::name);
    REQUIRE(program != programs.end());
    return Interpreter(*program).launch(memory, groups, group_size, arguments);
  }

  std::vector<Program> programs;
  GlobalMemory memory;
};

std::string fault_of(FunctionRef<void()> work) {
  try {
    work();
  } catch (const Fault& fault) {
    return fault.what();
  }
  return "";
}

void check_names(const std::string& fault, std::initializer_list<std::string> parts) {
  for (const std::string& part : parts) {
    INFO("'" << part << "' in: " << fault);
    CHECK(fault.find(part) != std::string::npos);
  }
}

std::string kernel_of(const std::string& body) {
  return ".entry test(.param .u64 memory) {\n.reg .pred %p; .reg .b32 %r<4>; .reg .b64 %rd<3>;\n" +
         body + "\nret;\n}";
}

constexpr u64 kCubGroups = 3;
constexpr u64 kCubGroupValues = 512;

/// Whole numbers of either sign, with repeats.
template <class Value>
std::vector<Value> random_values(u64 seed, std::int64_t scale) {
  std::vector<Value> values;
  while (values.size() < kCubGroups * kCubGroupValues) {
    const auto draw = static_cast<std::int64_t>(Random(seed).bits(values.size()) % 401) - 200;
    values.push_back(static_cast<Value>(draw * scale));
  }
  return values;
}

/// A layout as CuTe writes it: the extents and strides of the digits of a lane and then of one of
/// its elements, least first. They give the element's place in a column-major matrix.
struct CuteLayout {
  u32 place(u32 lane, u32 element) const {
    u32 number = lane + 32 * element;
    u32 sum = 0;
    for (const auto& [extent, stride] : digits) {
      sum += number % extent * stride;
      number /= extent;
    }
    return sum;
  }

  /// Four registers for each lane, of a matrix of small whole numbers.
  std::vector<u32> fragments(const std::vector<float>& matrix, const std::string& type) const {
    std::vector<u32> registers(32 * 4);
    for (u32 i = 0; i < matrix.size(); ++i) {
      const float value = matrix[place(i % 32, i / 32)];
      const u32 single = std::bit_cast<u32>(value);
      // Scaled so, a float has the exponent's field of a half.
      const u32 half = (single >> 31 << 15) | std::bit_cast<u32>(std::abs(value) * 0x1p-112F) >> 13;
      const u32 bits = type == "f16" ? half : single >> (type == "bf16" ? 16 : 0);
      const u32 in_word = type.ends_with("16") ? 2 : 1;
      registers[i % 32 * 4 + i / 32 / in_word] |= bits << i / 32 % in_word * 16;
    }
    return registers;
  }

  std::vector<std::pair<u32, u32>> digits;
};

const CuteLayout kCuteResult{{{4, 32}, {8, 1}, {2, 16}, {2, 8}}};

void check_mma(u32 depth, const std::string& type, const CuteLayout& a, const CuteLayout& b) {
  INFO(type << " of depth " << depth);
  const auto matrix = [](u64 seed, u64 size) {
    std::vector<float> values = random_values<float>(seed, 1);
    values.resize(size);
    return values;
  };
  const std::vector<float> left = matrix(1, 16 * depth);
  const std::vector<float> right = matrix(2, 8 * depth);
  std::vector<float> sums = matrix(3, 16 * 8);
  std::vector<u32> registers = kCuteResult.fragments(sums, "f32");
  std::ranges::copy(a.fragments(left, type), std::back_inserter(registers));
  std::ranges::copy(b.fragments(right, type), std::back_inserter(registers));
  const bool is_short = depth == 8 && type == "f16";
  Card card(kernel_of(
      ".reg .b32 %a<4>, %b<4>; ld.param.u64 %rd0, [memory]; mad.wide.u32 %rd0, %tid.x, 16, %rd0;"
      "ld.v4.b32 {%r0, %r1, %r2, %r3}, [%rd0]; ld.v4.b32 {%a0, %a1, %a2, %a3}, [%rd0+512];"
      "ld.v4.b32 {%b0, %b1, %b2, %b3}, [%rd0+1024]; mma.sync.aligned.m16n8k" +
      std::to_string(depth) + ".row.col.f32." + type + "." + type + ".f32 {%r0, %r1, %r2, %r3}, " +
      (is_short ? "{%a0, %a1}, {%b0}" : "{%a0, %a1, %a2, %a3}, {%b0, %b1}") +
      ", {%r0, %r1, %r2, %r3}; st.v4.b32 [%rd0], {%r0, %r1, %r2, %r3};"));
  const u64 address = card.upload(registers);
  card.launch("test", 1, 32, {address});
  for (u32 i = 0; i < sums.size(); ++i) {
    for (u32 k = 0; k < depth; ++k) sums[i] += left[i % 16 + 16 * k] * right[i / 16 + 8 * k];
  }
  std::vector<u32> found = card.download<u32>(address);
  found.resize(sums.size());
  CHECK(found == kCuteResult.fragments(sums, "f32"));
  check_names(fault_of([&] { card.launch("test", 1, 31, {address}); }), {"a whole warp"});
}

template <class Key>
void check_sort(Card& card, const std::string& kernel, std::int64_t scale) {
  INFO(kernel);
  const std::vector<Key> keys = random_values<Key>(scale, scale);
  std::vector<u32> places(keys.size());
  std::iota(places.begin(), places.end(), 0);
  const u64 sorted_keys = card.upload(keys);
  const u64 sorted_places = card.upload(places);
  card.launch(kernel, kCubGroups, 128, {sorted_keys, sorted_places});
  for (auto first = places.begin(); first != places.end(); first += kCubGroupValues) {
    std::stable_sort(first, first + kCubGroupValues,
                     [&](u32 a, u32 b) { return keys[a] < keys[b]; });
  }
  std::vector<Key> expected(keys.size());
  std::ranges::transform(places, expected.begin(), [&](u32 place) { return keys[place]; });
  CHECK(card.download<u32>(sorted_places) == places);
  CHECK(card.download<Key>(sorted_keys) == expected);
}

template <class Value>
void check_scan(Card& card, const std::string& kernel, std::int64_t scale) {
  INFO(kernel);
  std::vector<Value> values = random_values<Value>(scale, scale);
  const u64 sums = card.upload(values);
  card.launch(kernel, kCubGroups, 128, {sums});
  for (auto first = values.begin(); first != values.end(); first += kCubGroupValues) {
    std::partial_sum(first, first + kCubGroupValues, first);
  }
  CHECK(card.download<Value>(sums) == values);
}

}  // namespace

TEST_CASE("a card gets the newest PTX that it can run") {
  for (const u32 capability : kCapabilities) {
    check_names(ptx_in_file("faults", capability + 1).substr(0, 500),
                {".target sm_" + std::to_string(capability)});
  }
  check_names(fault_of([] { ptx_in_file("faults", 20); }), {"no PTX for sm_20"});
}

TEST_CASE("CUB's block sort and block scan give the standard library's results") {
  for (const u32 capability : kCapabilities) {
    INFO("compute_" << capability);
    Card card(ptx_in_file("cub_kernels", capability));
    check_sort<int>(card, "sort_ints", 9'999'991);
    check_sort<float>(card, "sort_floats", 12'345);
    check_sort<std::int64_t>(card, "sort_longs", 12'345'678'987'654'321);
    check_scan<int>(card, "scan_raking", 7'001);
    check_scan<float>(card, "scan_floats", 3);
    check_scan<std::int64_t>(card, "scan_longs", 12'345'678'987'651);
  }
}

TEST_CASE("each planted fault is caught, with its kernel and instruction, and its cure passes") {
  struct Planted {
    std::string kernel;
    std::string instruction;
    std::string problem;
  };
  const std::vector<Planted> faults{
      {"misaligned_store", "st.global.v2", "is misaligned"},
      {"misaligned_load", "ld.global.v4", "is misaligned"},
      {"overrun", "st.global", "out of bounds"},
      {"underrun", "st.global", "out of bounds"},
      {"unwritten_load", "ld.global", "nothing wrote"},
      {"shared_overrun", "st.shared", "out of bounds"},
      {"shared_misaligned", "ld.shared.v2", "is misaligned"},
      {"shared_unwritten", "ld.shared", "nothing wrote"},
      {"load_races_with_store", "ld.shared", "races"},
      {"store_races_with_load", "st.shared", "races"},
      {"stores_race", "st.shared", "races"},
      {"lanes_race", "ld.shared", "races"},
      {"barrier_of_some_lanes", "bar.sync", "only some lanes"},
      {"barrier_of_some_warps", "bar.sync", "only some warps"},
      {"shuffle_of_some_lanes", "shfl.sync", "only some of the lanes"},
      {"shuffle_from_idle_lane", "shfl.sync", "takes no part"},
      {"vote_of_some_lanes", "vote.sync", "only some of the lanes"}};
  for (const u32 capability : kCapabilities) {
    Card card(ptx_in_file("faults", capability));
    const auto run = [&](const std::string& kernel, auto second_argument) {
      const u64 memory = card.upload(std::vector<u32>(128), 128 * sizeof(u32));
      return fault_of([&] { card.launch(kernel, 1, 64, {memory, second_argument(memory)}); });
    };
    for (const Planted& fault : faults) {
      CHECK(run(fault.kernel, [](u64) { return u64{0}; }) == "");
      check_names(run(fault.kernel, [](u64) { return u64{1}; }),
                  {"kernel " + fault.kernel, "`" + fault.instruction, fault.problem});
    }
    CHECK(run("broken_restrict", [](u64 memory) { return memory + 64 * sizeof(u32); }) == "");
    // The store comes before the load, and then after it.
    check_names(run("broken_restrict", [](u64 memory) { return memory + 63 * sizeof(u32); }),
                {"kernel broken_restrict", "`ld.global.nc", "breaks RESTRICT"});
    check_names(run("broken_restrict", [](u64 memory) { return memory; }),
                {"kernel broken_restrict", "`st.global", "breaks RESTRICT"});
  }
}

TEST_CASE("memory that was freed is out of bounds, and a copy of what is unwritten stays so") {
  Card card(kernel_of("ld.param.u64 %rd1, [memory]; ld.global.u32 %r1, [%rd1];"));
  const u64 address = card.upload(std::vector<u32>(1), 4);
  const auto load = [&] { card.launch("test", 1, 1, {address}); };
  CHECK(fault_of(load) == "");
  card.memory.copy(address, address + 4, 4);
  check_names(fault_of(load), {"nothing wrote"});
  card.memory.free(address);
  check_names(fault_of(load), {"out of bounds"});
}

TEST_CASE("an unknown instruction or operand is named, even where nothing would reach it") {
  check_names(fault_of([] { assemble(kernel_of("ret; brev.b32 \t%r1, %r2;")); }),
              {"kernel test", "`brev.b32 %r1, %r2`", "does not know"});
  check_names(fault_of([] { assemble(kernel_of("mov.u32 %r1, %clock;")); }), {"'%clock'"});
}

TEST_CASE("a launch counts its warps' instructions and its longest chain") {
  // Up to the barrier the first warp takes 6 instructions and the second 4. With the ret, they then
  // take 3 and 5.
  Card card(kernel_of(R"(
      mov.u32 %r1, %tid.x;  setp.lt.u32 %p, %r1, 7;  @!%p bra MEET;
      add.s32 %r1, %r1, 1;  add.s32 %r1, %r1, 1;
      MEET: bar.sync 0;
      setp.lt.u32 %p, %r1, 32;  @%p bra END;
      add.s32 %r1, %r1, 1;  add.s32 %r1, %r1, 1;
      END:)"));
  const LaunchCounts counts = card.launch("test", 5, 64, {0});
  CHECK(counts.instructions == 5 * ((6 + 3) + (4 + 5)));
  CHECK(counts.chain == 6 + 5);
}

TEST_CASE("instructions keep PTX's rules at their edges") {
  const auto result_of = [](const std::string& instruction) {
    Card card(kernel_of("mov.b32 %r1, 0; mov.b64 %rd2, 0; " + instruction +
                        "; ld.param.u64 %rd1, [memory]; st.global.u32 [%rd1], %r1;"
                        "shr.u64 %rd2, %rd2, 32; st.global.u32 [%rd1+4], %rd2;"));
    const u64 address = card.upload(std::vector<u64>(1));
    card.launch("test", 1, 1, {address});
    return card.download<u64>(address)[0];
  };
  const std::vector<std::pair<std::string, u64>> results{
      {"shl.b32 %r1, 1, 32", 0},
      {"shr.s32 %r1, -2, 40", 0xffffffff},
      {"mul.hi.s32 %r1, -1, 2", 0xffffffff},
      {"mul.hi.u32 %r1, -1, 2", 1},
      {"cvt.s32.s8 %r1, 0x180", 0xffffff80},
      {"cvt.s32.s8 %rd2, 0x80", u64{0xffffffff} << 32},
      {"bfi.b32 %r1, 0xf, 0, 30, 4", 0xc0000000},
      {"prmt.b32 %r1, 0x33221180, 0x77665544, 0x8741", 0xff774411},
      {"add.rz.f32 %r1, 0f3F800000, 0f33C00000", 0x3f800000},
      {"add.rn.f32 %r1, 0f3F800000, 0f33C00000", 0x3f800001},
      {"fma.rm.f32 %r1, 0f2F800000, 0fAF800000, 0f3F800000", 0x3f7fffff},
      {"max.f32 %r1, 0f7FC00000, 0fBF800000", 0xbf800000},
      {"min.f32 %r1, 0f3F800000, 0f7FC00000", 0x3f800000},
      {"cvt.sat.f32.f32 %r1, 0f7FC00000", 0},
      {"cvt.rzi.u32.f32 %r1, 0fBF800000", 0},
      {"cvt.rzi.u32.f32 %r1, 0f7F800000", 0xffffffff},
      {"cvt.f32.f16 %r1, 0x8001", 0xb3800000},
      {"cvt.f32.f16 %r1, 0x7c00", 0x7f800000},
      {"cvt.rn.f16x2.f32 %r1, 0f477FF000, 0f3F803000", 0x7c003c02},
      {"cvt.rn.bf16x2.f32 %r1, 0f3F808000, 0fBF818000", 0x3f80bf82},
      {"cvt.rna.tf32.f32 %r1, 0fBF801000", 0xbf802000},
      {"ex2.approx.ftz.f32 %r1, 0fC3000000", 0}};
  for (const auto& entry : results) {
    INFO(entry.first);
    CHECK(result_of(entry.first) == entry.second);
  }
}

TEST_CASE("mma.sync has the layouts of CuTe's MMA_Traits") {
  check_mma(8, "tf32", {{{4, 16}, {8, 1}, {2, 8}, {2, 64}}}, {{{4, 8}, {8, 1}, {2, 32}}});
  check_mma(8, "f16", kCuteResult, {{{4, 16}, {8, 1}, {2, 8}}});
  for (const char* type : {"f16", "bf16"}) {
    check_mma(16, type, {{{4, 32}, {8, 1}, {2, 16}, {2, 8}, {2, 128}}},
              {{{4, 16}, {8, 1}, {2, 8}, {2, 64}}});
  }
}

}  // namespace weft::ptx
