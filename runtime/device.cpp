#include "weft/runtime/device.h"

#include <array>
#include <bit>
#include <cstring>

#include "weft/runtime/transfers.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

void require_type(std::string_view operation, const Tensor& tensor, ElementType type) {
  require(tensor.type() == type, "{}: needs {}, not {}", operation, to_string(type),
          to_string(tensor.type()));
}

u64 contiguous_bytes(std::string_view operation, const Tensor& tensor) {
  require(tensor.contiguous(), "{}: needs contiguous rows, not {}x{} with stride {}", operation,
          tensor.rows(), tensor.columns(), tensor.stride());
  return tensor.size() * element_bytes(tensor.type());
}

std::string_view kind_name(ArgumentKind kind) {
  constexpr std::array names{"a tensor", "a float", "a 32-bit integer", "a 64-bit integer"};
  return names.at(static_cast<std::size_t>(kind));
}

}  // namespace

Tensor make_tensor(Device& device, u64 rows, u64 columns) {
  // Drivers refuse empty allocations.
  const u64 elements = std::max<u64>(checked_product(rows, columns), 1);
  return {device.allocate(checked_product(elements, Tensor::kElementBytes)), 0, rows, columns,
          columns};
}

Tensor zeros(Device& device, u64 rows, u64 columns) {
  Tensor tensor = make_tensor(device, rows, columns);
  fill(device, tensor, 0);
  return tensor;
}

void upload(Device& device, const Tensor& target, const void* elements) {
  const u64 bytes = contiguous_bytes("upload", target);
  if (bytes == 0) return;
  if (lies_beside(device, target)) {
    std::memcpy(target.host_data<void>(), elements, bytes);
  } else {
    device.write(target.buffer(), target.byte_offset(), elements, bytes);
  }
}

void download(Device& device, const Tensor& source, void* elements) {
  const u64 bytes = contiguous_bytes("download", source);
  if (bytes == 0) return;
  if (lies_beside(device, source)) {
    std::memcpy(elements, source.host_data<void>(), bytes);
  } else {
    device.read(source.buffer(), source.byte_offset(), elements, bytes);
  }
}

std::vector<float> download(Device& device, const Tensor& source) {
  require_type("download", source, ElementType::fp32);
  std::vector<float> elements(source.size());
  download(device, source, elements.data());
  return elements;
}

void copy(Device& device, const Tensor& source, const Tensor& target) {
  require_type("copy", target, source.type());
  const u64 bytes = contiguous_bytes("copy", source);
  require(bytes == contiguous_bytes("copy", target), "copy: {}x{} does not fit {}x{}",
          source.rows(), source.columns(), target.rows(), target.columns());
  if (bytes == 0) return;
  if (&source.buffer() == &target.buffer()) {
    if (source.offset() == target.offset()) return;
    const u64 gap =
        std::max(source.offset(), target.offset()) - std::min(source.offset(), target.offset());
    require(gap >= source.size(), "copy: the source and the target overlap");
  }
  device.copy(source.buffer(), source.byte_offset(), target.buffer(), target.byte_offset(), bytes);
}

void fill(Device& device, const Tensor& target, float value) {
  require_type("fill", target, ElementType::fp32);
  const u64 bytes = contiguous_bytes("fill", target);
  if (bytes > 0)
    device.fill(target.buffer(), target.byte_offset(), bytes, std::bit_cast<u32>(value));
}

void launch(Device& device, const Module& module, std::string_view name, Grid grid,
            std::initializer_list<Argument> arguments) {
  const Kernel& kernel = device.kernel(module, name);
  const auto parameters = kernel.entry().parameters;
  require(arguments.size() == parameters.size(), "kernel {}: takes {} arguments, not {}", name,
          parameters.size(), arguments.size());
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const ArgumentKind given = arguments.begin()[i].kind;
    require(given == parameters[i], "kernel {}: argument {} must be {}, not {}", name, i + 1,
            kind_name(parameters[i]), kind_name(given));
  }
  require(grid.group_size > 0 && grid.group_size <= kMaxGroupSize,
          "kernel {}: a group has 1 to {} items, not {}", name, kMaxGroupSize, grid.group_size);
  if (grid.groups > 0) device.enqueue(kernel, grid, {arguments.begin(), arguments.size()});
}

std::string describe(const Device& device) {
  const DeviceInfo& info = device.info();
  const u32 threads = device.threads().count();
  const std::string detail = info.backend == "cpu"
                                 ? fmt::format("{} thread{}", threads, threads == 1 ? "" : "s")
                                 : format_bytes(info.memory_bytes);
  return fmt::format("{} ({}, {}{})", info.id(), info.name, detail,
                     info.is_gpu ? ", " + info.gemm : "");
}

std::string_view to_string(Precision precision) {
  constexpr std::array names{"fp32", "tf32", "fp16", "bf16"};
  return names.at(static_cast<std::size_t>(precision));
}

}  // namespace weft
