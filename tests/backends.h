#pragma once

#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "weft/runtime/registry.h"
#include "weft/tests/skips.h"
#include "weft/tests/support.h"

namespace weft::test {

/// Reports that a test cannot run, or fails it if WEFT_REQUIRE_BACKENDS (a comma list) names
/// `backend`.
inline void skip_without(const std::string& backend, const std::string& reason) {
  const char* required = std::getenv("WEFT_REQUIRE_BACKENDS");
  const std::string list = "," + std::string(required != nullptr ? required : "") + ",";
  if (list.find("," + backend + ",") != std::string::npos) {
    FAIL("WEFT_REQUIRE_BACKENDS names " << backend << ", but: " << reason);
  }
  skipped_backends[backend] = reason;
}

/// The device that `choice` names, or null after skip_without().
inline std::shared_ptr<Device> open_or_skip(const std::string& choice,
                                            const DeviceOptions& options = {}) {
  try {
    return open_device(choice, options);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unavailable) throw;
    skip_without(choice.substr(0, choice.find(':')), error.what());
  }
  return nullptr;
}

/// Calls `check(Device&)` on the tuned CPU, on the CPU with dialect kernels, and on a device of
/// each other backend that has one.
template <class Check>
void on_each_backend(const Check& check) {
  for (const bool portable_kernels : {false, true}) {
    INFO("on cpu, portable kernels: " << portable_kernels);
    check(*open_device("cpu", {.portable_kernels = portable_kernels}));
  }
  for (const std::string backend : {"opencl", "cuda", "hip"}) {
    INFO("on " << backend);
    if (const auto device = open_or_skip(backend)) check(*device);
  }
}

/// Sets an environment variable, or removes it if `value` is null, for a scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    set(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { set(old_ ? old_->c_str() : nullptr); }

 private:
  void set(const char* value) const {
    value != nullptr ? setenv(name_, value, 1) : unsetenv(name_);
  }

  const char* name_;
  std::optional<std::string> old_;
};

}  // namespace weft::test
