#include "weft/tests/backends/stand_in/host_forms.h"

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
    function.run = [cpu, &entry](Grid grid, std::span<const u64> values) {
      run_host_form(*cpu, entry, grid, values);
    };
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
