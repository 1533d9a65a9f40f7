#include "weft/tests/backends/stand_in/host_forms.h"

#include "weft/runtime/dialect/parameter_block.h"
#include "weft/runtime/registry.h"

namespace weft::stand_in {
namespace {

void run_host_form(Device& cpu, const KernelEntry& entry, Grid grid, std::span<const u64> values) {
  std::deque<Buffer> buffers;
  std::vector<Argument> arguments;
  for (const ArgumentKind kind : entry.parameters) {
    Argument& argument = arguments.emplace_back(values[arguments.size()]);
    argument.kind = kind;
    if (kind != ArgumentKind::pointer || argument.bits == 0) continue;
    const u64 address = std::exchange(argument.bits, 0);
    argument.buffer = &buffers.emplace_back(simulator().memory.bytes_from(address),
                                            simulator().resolve(address, 0));
  }
  cpu.enqueue(Kernel(entry), grid, arguments);
}

/// Takes a parameter block apart, and runs its launches in turn.
Function shared_form_of(const Function& lone) {
  u64 stride = 0;
  for (const u32 bytes : lone.parameter_bytes) stride = round_up(stride, bytes) + bytes;
  stride = round_up(std::max<u64>(stride, 1), sizeof(u64));
  const auto run = [lone, stride](Grid grid, u32 height, std::span<const u64> words) {
    const auto read = [block = std::as_bytes(words)](u64 offset, u32 bytes) {
      rule(offset + bytes <= block.size(), "a shared launch must fit its block");
      u64 value = 0;
      std::memcpy(&value, &block[offset], bytes);
      return value;
    };
    for (u64 launch = height; launch-- > 0;) {
      std::vector<u64> values;
      u64 end = dialect::kGroupCountBytes + launch * stride;
      for (const u32 bytes : lone.parameter_bytes) {
        end = round_up(end, bytes) + bytes;
        values.push_back(read(end - bytes, bytes));
      }
      const u64 groups = read(launch * sizeof(u32), sizeof(u32));
      rule(groups <= grid.groups, "a shared grid must be as wide as each of its launches");
      lone.run({groups, grid.group_size}, 1, values);
    }
  };
  const u64 bytes = dialect::kGroupCountBytes + dialect::launches_in_block(stride) * stride;
  return {{static_cast<u32>(bytes)}, run};
}

std::shared_ptr<Code> host_forms_of(const Module& module, std::string_view image) {
  const auto cpu = open_device("cpu");
  auto code = std::make_shared<Code>();
  code->image = image;
  for (const KernelEntry& entry : module.kernels) {
    Function& function = code->functions[std::string(entry.name)];
    for (const ArgumentKind kind : entry.parameters) {
      const bool is_wide = kind == ArgumentKind::pointer || kind == ArgumentKind::int64;
      function.parameter_bytes.push_back(is_wide ? 8 : 4);
    }
    function.run = [cpu, &entry](Grid grid, u32, std::span<const u64> values) {
      run_host_form(*cpu, entry, grid, values);
    };
    code->functions[dialect::kSharedPrefix + std::string(entry.name)] = shared_form_of(function);
  }
  return code;
}

}  // namespace

std::shared_ptr<Code> load_host_forms(std::span<const Module* const> modules, const void* image) {
  for (const Module* module : modules) {
    for (const std::string_view form : {module->cuda_fatbin, module->hip_code_object}) {
      if (form.data() == image) return host_forms_of(*module, form);
    }
  }
  rule(false, "an image must be a form of a module");
  return nullptr;
}

}  // namespace weft::stand_in
