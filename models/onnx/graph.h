#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "weft/models/onnx.h"
#include "weft/models/onnx/message.h"

namespace weft::onnx {

/// The name of a value in a graph.
using Name = std::string;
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

/// Builds an ONNX model. Each function that adds a value returns its name.
class Graph {
 public:
  /// A name that is taken gets underscores, so inputs should come before anything else.
  Name input(Port port);
  void output(Port port, const Name& value);
  void set_metadata(const std::string& key, std::string value) {
    metadata_[key] = std::move(value);
  }

  Name op(std::string_view type, const std::vector<Name>& inputs,
          const std::vector<Message>& attributes = {});
  /// Each row of a matrix, rising.
  Name sort_rows(const Name& x, u64 width);
  Name cast(const Name& x, Type type) {
    return op("Cast", {x}, {attribute("to", static_cast<Int>(type))});
  }
  /// Sums over one axis, which stays if `keep`.
  Name sum(const Name& x, Int axis, bool keep) {
    return op("ReduceSum", {x, constants<Int>({axis})}, {attribute("keepdims", Int{keep})});
  }
  Name add_axis(const Name& x, Int axis) { return op("Unsqueeze", {x, constants<Int>({axis})}); }
  Name concatenate(const std::vector<Name>& parts) {
    return op("Concat", parts, {attribute("axis", 1)});
  }
  /// The k largest values in each row, falling, and their columns.
  std::pair<Name, Name> top_k(const Name& x, u64 k);
  Name add_all(const std::vector<Name>& terms);

  template <class Number>
  Name constant(Number value) {
    return tensor(type_of<Number>(), {}, raw_bytes(std::span(&value, 1)));
  }
  template <class Number>
  Name constants(const std::vector<Number>& values) {
    return tensor(type_of<Number>(), {values.size()}, raw_bytes(values));
  }
  Name texts(const std::vector<std::string>& values);
  /// A matrix without scales, in its own type. `read` is called by save(), for a piece at a time.
  Name weights(const std::string& name, const NamedMatrix& matrix, ReadMatrix read);

  OnnxSummary save(const std::string& path, const OnnxOptions& options) const;

 private:
  struct Matrix {
    Message header;
    u64 bytes;
    NamedMatrix values;
    ReadMatrix read;
  };

  template <class Number>
  static constexpr Type type_of() {
    if constexpr (std::is_same_v<Number, float>) return Type::float32;
    if constexpr (std::is_same_v<Number, double>) return Type::float64;
    static_assert(std::is_floating_point_v<Number> || sizeof(Number) == 8);
    return std::is_signed_v<Number> ? Type::int64 : Type::uint64;
  }

  Name unused_name(std::string wanted);
  Name tensor(Type type, const std::vector<u64>& shape, std::string_view bytes);
  void add_node(std::string_view type, const std::vector<Name>& inputs, const Name& output,
                const std::vector<Message>& attributes);

  Message body_;
  std::vector<Matrix> matrices_;
  std::set<Name> names_;
  std::map<std::string, Name> constants_;
  std::map<std::string, std::string> metadata_;
  OnnxSummary summary_;
  bool has_regex_ = false;
};

}  // namespace weft::onnx
