#pragma once

#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>

#include "weft/runtime/tensor.h"

namespace weft::opencl {

/// Throws unless `status` is CL_SUCCESS. `action` says what was being done.
void check(cl_int status, std::string_view action);

template <auto release>
struct Release {
  void operator()(auto* handle) const { release(handle); }
};

template <class Handle, auto release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<release>>;

using Context = Owned<cl_context, clReleaseContext>;
using Queue = Owned<cl_command_queue, clReleaseCommandQueue>;
using Memory = Owned<cl_mem, clReleaseMemObject>;
using Program = Owned<cl_program, clReleaseProgram>;
using Function = Owned<cl_kernel, clReleaseKernel>;
using Event = Owned<cl_event, clReleaseEvent>;

/// Calls a clCreate… function, whose last parameter receives the status.
template <class Owner>
Owner create(std::string_view action, auto function, auto... arguments) {
  cl_int status = CL_SUCCESS;
  Owner owner(function(arguments..., &status));
  check(status, action);
  return owner;
}

/// Calls a clGet…Info function for text, and drops the padding that drivers put around it.
std::string query_text(auto function, auto... arguments) {
  std::size_t size = 0;
  check(function(arguments..., 0, nullptr, &size), "asking the driver");
  std::string text(size, '\0');
  check(function(arguments..., size, text.data(), nullptr), "asking the driver");
  text.erase(text.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  return text.erase(0, text.find_first_not_of(' '));
}

template <class Value>
Value query(auto function, auto... arguments) {
  Value value{};
  check(function(arguments..., sizeof value, &value, nullptr), "asking the driver");
  return value;
}

/// The memory behind a buffer that an OpenCL device made.
cl_mem memory_of(const Buffer& buffer);

}  // namespace weft::opencl
