// Frames and columns of any library, through the Arrow PyCapsule interface.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "rows.h"
#include "weft/data/read/arrow_cells.h"
#include "weft/support/fail.h"

namespace weft::python {
namespace {

namespace nb = nanobind;
using Kind = ArrowCells::Kind;

struct Batches {
  arrow_c::Owned<arrow_c::Schema> type;
  std::vector<arrow_c::Owned<arrow_c::Array>> arrays;
};

template <class Held>
Held& in_capsule(const nb::handle& capsule, const char* name) {
  auto* const held = static_cast<Held*>(PyCapsule_GetPointer(capsule.ptr(), name));
  if (held == nullptr) throw nb::python_error();
  if (held->release == nullptr) fail(ErrorCode::bad_input, "the Arrow data has been read already");
  return *held;
}

std::shared_ptr<Batches> take_batches(const nb::handle& data) {
  if (!nb::hasattr(data, "__arrow_c_stream__")) {
    const nb::tuple capsules(data.attr("__arrow_c_array__")());
    auto batches = std::make_shared<Batches>(
        Batches{arrow_c::Owned(in_capsule<arrow_c::Schema>(capsules[0], "arrow_schema"))});
    batches->arrays.emplace_back(in_capsule<arrow_c::Array>(capsules[1], "arrow_array"));
    return batches;
  }
  arrow_c::Owned stream(
      in_capsule<arrow_c::Stream>(data.attr("__arrow_c_stream__")(), "arrow_array_stream"));
  const auto check = [&](int status) {
    if (status == 0) return;
    const char* const reason = stream.get_last_error(&stream);
    fail(ErrorCode::bad_input, "the frame cannot be read: {}",
         reason != nullptr ? reason : "its library gives no reason");
  };
  auto batches = std::make_shared<Batches>();
  const nb::gil_scoped_release released;  // A query may run on threads that need the GIL.
  check(stream.get_schema(&stream, &batches->type));
  do {
    check(stream.get_next(&stream, &batches->arrays.emplace_back()));
  } while (batches->arrays.back().release != nullptr);
  batches->arrays.pop_back();
  return batches;
}

/// Nothing is converted until it is asked for, so a column that is not used may be of any type.
class ArrowColumn {
 public:
  /// Without an index, the batches are the column.
  ArrowColumn(std::shared_ptr<const Batches> batches, std::optional<std::int64_t> index)
      : batches_(std::move(batches)), index_(index) {}

  std::string name() const { return type().name != nullptr ? type().name : ""; }

  u64 rows() const {
    u64 rows = 0;
    for (const arrow_c::Array& batch : batches_->arrays) rows += batch.length;
    return rows;
  }

  /// What the values are, an array of them or of their codes, and the texts that codes stand for.
  nb::tuple values() const {
    const ArrowCells cells(type(), name());
    const Kind kind = cells.kind();
    const auto numbers = [&]<class T>(const char* meaning, T) {
      return nb::make_tuple(
          meaning, gather<T>([&](auto& array, auto row) { return cells.number(array, row); }),
          nb::list());
    };
    if (kind == Kind::date) return numbers("dates", double{});
    if (kind == Kind::real && cells.size() < 8) return numbers("numbers", float{});
    if (kind == Kind::none || kind == Kind::real || kind == Kind::duration)
      return numbers("numbers", double{});
    if (kind == Kind::truth || kind == Kind::integer || kind == Kind::natural) {
      bool has_nulls = false;
      bool wraps = false;
      bool is_long = false;
      const nb::object wholes = gather<std::int64_t>([&](auto& array, auto row) {
        const bool is_null = cells.is_null(array, row);
        const std::int64_t whole = is_null ? 0 : cells.whole(array, row);
        has_nulls |= is_null;
        wraps |= kind == Kind::natural && whole < 0;
        is_long |= std::abs(static_cast<double>(whole)) >= 0x1p53;
        return whole;
      });
      if (!has_nulls && !wraps)
        return nb::make_tuple(kind == Kind::truth ? "truths" : "numbers", wholes, nb::list());
      if (!is_long && !wraps) return numbers("numbers", double{});
    }
    Dictionary seen;
    std::string cell;
    const nb::object codes = gather<std::int32_t>([&](auto& array, auto row) {
      cell.clear();
      cells.append(cell, array, row);
      return cells.is_null(array, row) ? Dictionary::kAbsent : seen.add(cell);
    });
    nb::list texts;
    for (u32 code = 0; code < seen.size(); ++code) texts.append(seen.text(code));
    const char* const meaning = kind == Kind::list             ? "lists"
                                : kind == Kind::coded          ? "ids"
                                : cells.stated().holds_numbers ? "numbers"
                                                               : "inferred";
    return nb::make_tuple(meaning, codes, texts);
  }

 private:
  const arrow_c::Schema& type() const {
    const arrow_c::Schema& whole = batches_->type;
    return index_ ? *whole.children[*index_] : whole;
  }

  template <class T, class Value>
  nb::object gather(const Value& value) const {
    auto* const items = new std::vector<T>();
    const nb::capsule owner(items,
                            [](void* p) noexcept { delete static_cast<std::vector<T>*>(p); });
    items->reserve(rows() + 1);
    for (const arrow_c::Array& batch : batches_->arrays) {
      const arrow_c::Array& array = index_ ? *batch.children[*index_] : batch;
      const std::int64_t first = index_ ? batch.offset : 0;
      for (std::int64_t row = first; row < first + batch.length; ++row)
        items->push_back(static_cast<T>(value(array, row)));
    }
    return nb::cast(nb::ndarray<nb::numpy, T>(items->data(), {items->size()}, owner));
  }

  std::shared_ptr<const Batches> batches_;
  std::optional<std::int64_t> index_;
};

std::vector<ArrowColumn> columns_of(const nb::handle& frame) {
  const auto batches = take_batches(frame);
  if (batches->type.format != std::string_view("+s"))
    fail(ErrorCode::bad_input, "X is one column, and must be a table");
  const ColumnNames index(pandas_index_columns(batches->type));
  std::vector<ArrowColumn> columns;
  for (std::int64_t i = 0; i < batches->type.child_count; ++i) {
    if (const ArrowColumn column(batches, i); !index.find(column.name())) columns.push_back(column);
  }
  return columns;
}

}  // namespace

void bind_arrow(nb::module_& module) {
  nb::class_<ArrowColumn>(module, "ArrowColumn")
      .def("__init__",
           [](ArrowColumn* self, const nb::handle& column) {
             new (self) ArrowColumn(take_batches(column), std::nullopt);
           })
      .def("__len__", &ArrowColumn::rows)
      .def("name", &ArrowColumn::name)
      .def("values", &ArrowColumn::values);
  module.def("arrow_columns", columns_of);
}

}  // namespace weft::python
