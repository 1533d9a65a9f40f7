#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "weft/models/onnx.h"
#include "weft/models/onnx/message.h"
#include "weft/support/fail.h"

namespace weft::onnx {

using Int = std::int64_t;

/// TensorProto.DataType.
enum class Type {
  float32 = 1,
  int8 = 3,
  int64 = 7,
  string = 8,
  float16 = 10,
  float64 = 11,
  uint64 = 13
};

Message attribute(std::string_view name, Int value);
Message attribute(std::string_view name, const char* value);
Message attribute(std::string_view name, const std::vector<Int>& values);
Message attribute(std::string_view name, const std::vector<float>& values);
Message attribute(std::string_view name, const std::vector<std::string_view>& values);

/// An input or output of a graph. Its first dimension is the rows.
struct Port {
  std::string name;
  Type type = Type::float32;
  std::string meaning;
  u64 width = 0;         ///< Its second dimension, if it has a fixed one.
  bool is_list = false;  ///< Whether it has one that varies.
};

/// Copies a contiguous tensor to the host.
using ReadMatrix = std::function<void(const Tensor& piece, void* elements)>;

class Graph;

/// A value of a graph, so that formulas read as formulas. A plain number in one is a constant, and
/// must have the value's type; any integer stands for 64 signed bits.
struct Term {
  explicit operator bool() const { return graph != nullptr; }
  /// Graph::op(), with this as the first input.
  template <class... Rest>
  Term op(std::string_view type, const Rest&... rest) const;

  Term operator+(const auto& other) const { return op("Add", other); }
  Term operator-(const auto& other) const { return op("Sub", other); }
  Term operator*(const auto& other) const { return op("Mul", other); }
  Term operator/(const auto& other) const { return op("Div", other); }
  Term operator%(const auto& other) const { return op("Mod", other); }
  Term operator<(const auto& other) const { return op("Less", other); }
  Term operator>(const auto& other) const { return op("Greater", other); }
  Term choose(const auto& if_true, const auto& if_false) const {
    return op("Where", if_true, if_false);
  }
  /// The elements or rows of `table` that these integers name.
  template <class Table>
  Term pick(const Table& table) const;
  /// `keys` is an attribute such as keys_strings, with a key for each of `values`.
  Term look_up(const Message& keys, const std::vector<Int>& values, Int otherwise) const;

  Term as(Type type) const;
  Term add_axis(Int axis) const;
  /// Over axis 1, which stays if `keep`.
  Term sum(bool keep) const;
  /// The k largest or smallest values in each row, in order, and their columns.
  std::pair<Term, Term> top_k(u64 k, bool largest) const;

  Graph* graph = nullptr;
  std::string name;
};

Term sum_of(const std::vector<Term>& terms);
Term side_by_side(const std::vector<Term>& matrices);

/// Builds an ONNX model.
class Graph {
 public:
  /// save() calls `read` for the weights, a piece at a time.
  explicit Graph(ReadMatrix read) : read_(std::move(read)) {}

  /// A name that is taken gets underscores, so inputs should come before anything else.
  Term input(Port port);
  void output(Port port, const Term& value);
  void set_metadata(const std::string& key, std::string value) {
    metadata_[key] = std::move(value);
  }

  /// An operand is a Term, a number, an attribute, or a vector of any of them.
  template <class... Operands>
  Term op(std::string_view type, const Operands&... operands) {
    Message node;
    (add_operand(node, operands), ...);
    return add_node(std::move(node), type, fmt::format("{}_{}", type, names_.size()));
  }

  template <class Number>
  Term constant(Number value) {
    return tensor(type_of<Number>(), {}, raw_bytes(std::span(&value, 1)));
  }
  Term texts(const std::vector<std::string>& values);
  /// The `rows` of a matrix as floats, or all if there are none. Rows are widened once they are
  /// gathered, so tables stay small.
  Term weights(const NamedMatrix& matrix, const Term& rows = {});

  OnnxSummary save(const std::string& path, const OnnxOptions& options) const;

 private:
  friend Term;

  struct Matrix {
    Message header;
    u64 bytes;
    NamedMatrix values;
  };

  template <class Number>
  static constexpr Type type_of() {
    if constexpr (std::is_same_v<Number, float>) return Type::float32;
    if constexpr (std::is_same_v<Number, double>) return Type::float64;
    static_assert(std::is_floating_point_v<Number> || sizeof(Number) == 8);
    return std::is_signed_v<Number> ? Type::int64 : Type::uint64;
  }

  template <class Operand>
  void add_operand(Message& node, const Operand& operand) {
    if constexpr (std::is_same_v<Operand, Term> || std::is_same_v<Operand, Message>) {
      attach(node, operand);
    } else if constexpr (std::is_arithmetic_v<Operand>) {
      attach(node,
             constant<std::conditional_t<std::is_integral_v<Operand>, Int, Operand>>(operand));
    } else if constexpr (std::is_arithmetic_v<typename Operand::value_type>) {
      attach(node,
             tensor(type_of<typename Operand::value_type>(), {operand.size()}, raw_bytes(operand)));
    } else {
      for (const auto& each : operand) attach(node, each);
    }
  }
  static void attach(Message& node, const Term& input);
  static void attach(Message& node, const Message& attribute);

  Term add_node(Message node, std::string_view type, std::string output);
  Term named(std::string wanted);
  Term tensor(Type type, const std::vector<u64>& shape, std::string_view bytes);

  ReadMatrix read_;
  Message body_;
  std::vector<Matrix> matrices_;
  std::set<std::string> names_;
  std::map<std::string, Term> constants_;  ///< By their bytes, and the weights by their names.
  std::map<std::string, std::string> metadata_;
  OnnxSummary summary_;
  bool has_regex_ = false;
};

template <class... Rest>
Term Term::op(std::string_view type, const Rest&... rest) const {
  return graph->op(type, *this, rest...);
}

template <class Table>
Term Term::pick(const Table& table) const {
  return graph->op("Gather", table, *this);
}

}  // namespace weft::onnx
