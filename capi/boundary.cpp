#include "weft/capi/boundary.h"

#include <new>
#include <string>

namespace weft::capi {
namespace {

static_assert(static_cast<int>(ErrorCode::invalid_argument) == WEFT_INVALID_ARGUMENT &&
              static_cast<int>(ErrorCode::cancelled) == WEFT_CANCELLED);

thread_local std::string message_text;
thread_local const char* message = "";

weft_status failed(weft_status status, const char* reason) noexcept {
  try {
    message = message_text.assign(reason).c_str();
  } catch (const std::exception&) {
    message = "out of memory";
  }
  return status;
}

}  // namespace

weft_status guarded(FunctionRef<void()> action) noexcept {
  try {
    action();
    return WEFT_OK;
  } catch (const Error& error) {
    return failed(static_cast<weft_status>(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return failed(WEFT_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return failed(WEFT_INTERNAL_ERROR, error.what());
  } catch (...) {
    return failed(WEFT_INTERNAL_ERROR, "an exception of an unknown type");
  }
}

}  // namespace weft::capi

const char* weft_version() { return WEFT_PROJECT_VERSION; }

const char* weft_last_error() { return weft::capi::message; }
