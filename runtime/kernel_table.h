#pragma once

#include <map>
#include <memory>

#include "weft/runtime/kernel.h"
#include "weft/support/fail.h"

namespace weft {

/// The kernels that one device has loaded.
class KernelTable {
 public:
  /// Calls `load` the first time it is asked for a kernel.
  const Kernel& find(const Module& module, std::string_view name,
                     FunctionRef<std::unique_ptr<Kernel>(const KernelEntry&)> load) {
    const auto loaded = kernels_.find({&module, name});
    if (loaded != kernels_.end()) return *loaded->second;
    for (const KernelEntry& entry : module.kernels) {
      if (entry.name != name) continue;
      return *kernels_.emplace(Key{&module, entry.name}, load(entry)).first->second;
    }
    fail(ErrorCode::invalid_argument, "module {} has no kernel named {}", module.name, name);
  }

 private:
  using Key = std::pair<const Module*, std::string_view>;
  std::map<Key, std::unique_ptr<Kernel>> kernels_;
};

}  // namespace weft
