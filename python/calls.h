#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "weft/data/load.h"
#include "weft/models/options.h"
#include "weft/runtime/profiler.h"
#include "weft/support/interrupt.h"

// What the module's files share: values on their way to and from Python, and work without the GIL.
namespace weft::python {

namespace nb = nanobind;
using Texts = std::vector<std::string>;

/// Files, or else the columns of a frame.
struct Rows {
  Texts paths;
  std::shared_ptr<std::vector<FrameColumn>> frame;

  Source source(const ReadOptions& read) const { return {paths, frame, read}; }
};

template <class T>
nb::object array_of(std::vector<T> values, u64 width) {
  auto* const held = new std::vector<T>(std::move(values));
  const nb::capsule owner(held, [](void* p) noexcept { delete static_cast<std::vector<T>*>(p); });
  return nb::cast(nb::ndarray<nb::numpy, T>(held->data(), {held->size() / width, width}, owner));
}

/// A message may quote a path or a cell that is not UTF-8.
nb::object text_of(std::string_view text);
std::string path_of(const nb::handle& path);
TrainOptions options_of(const std::string& json);

/// Runs work without the GIL, and lets its hooks call back. After a Python exception, which may be
/// Ctrl-C's, the work is stopped before the exception goes on.
class Unlocked {
 public:
  /// Returns what `work` does.
  template <class Work>
  auto run(const Work& work) {
    std::optional<decltype(work())> result;
    try {
      const nb::gil_scoped_release released;
      const auto ask = [this] { return may_go_on(); };
      const InterruptScope scope(ask);
      result.emplace(work());
    } catch (const Error&) {
      if (!raised_) throw;
    }
    if (raised_) std::rethrow_exception(raised_);
    return std::move(result).value();
  }

  bool call(FunctionRef<void()> python) {
    if (raised_) return false;
    const nb::gil_scoped_acquire held;
    try {
      python();
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    } catch (const nb::python_error&) {
      raised_ = std::current_exception();
    }
    return !raised_;
  }

  /// Cheap enough to ask often: another thread may keep the GIL for milliseconds.
  bool may_go_on() {
    constexpr double kSecondsBetweenLooks = 0.1;
    if (now_seconds() < last_look_ + kSecondsBetweenLooks) return !raised_;
    last_look_ = now_seconds();
    return call([] {});
  }

 private:
  std::exception_ptr raised_;
  double last_look_ = now_seconds();
};

void bind_rows(nb::module_& module);
void bind_arrow(nb::module_& module);
void bind_models(nb::module_& module);
void bind_training(nb::module_& module);

}  // namespace weft::python
