#include "weft/models/onnx/graph.h"

#include <array>
#include <filesystem>
#include <numeric>
#include <optional>

#include "weft/support/atomic_file.h"
#include "weft/support/fail.h"

namespace weft::onnx {
namespace {

// The field numbers of onnx.proto, message by message.
// clang-format off
enum ModelField { kIrVersion = 1, kProducer = 2, kModelGraph = 7, kOpsetImport = 8, kMetadata = 14 };
enum OpsetField { kOpsetDomain = 1, kOpsetVersion = 2 };
enum GraphField { kNode = 1, kGraphName = 2, kInitializer = 5, kGraphInput = 11, kGraphOutput = 12 };
enum NodeField { kNodeInput = 1, kNodeOutput = 2, kOpType = 4, kAttribute = 5, kNodeDomain = 7 };
enum AttributeField { kAttributeName = 1, kInt = 3, kString = 4, kFloats = 7, kInts = 8,
                      kStrings = 9, kKind = 20 };
enum AttributeKind { kIsInt = 2, kIsString = 3, kIsFloats = 6, kIsInts = 7, kIsStrings = 8 };
enum TensorField { kDims = 1, kDataType = 2, kStringData = 6, kTensorName = 8, kRawData = 9,
                   kExternalData = 13, kDataLocation = 14 };
enum ValueField { kValueName = 1, kValueType = 2, kValueDoc = 3 };
enum TypeField { kTensorType = 1, kElementType = 1, kShape = 2, kDim = 1, kDimValue = 1, kDimName = 2 };
enum EntryField { kEntryKey = 1, kEntryValue = 2 };
// clang-format on

constexpr u64 kIr = 8;
constexpr u64 kOpset = 18;
/// For RegexFullMatch. Graphs without it stay open to older runtimes.
constexpr u64 kRegexIr = 9;
constexpr u64 kRegexOpset = 20;
constexpr u64 kMlOpset = 2;
constexpr std::string_view kMlDomain = "ai.onnx.ml";
/// Protocol Buffers' limit, less room for what frames the weights.
constexpr u64 kMostModelBytes = (u64{2} << 30) - (u64{64} << 20);
/// Lets a runtime map separate weights instead of reading them.
constexpr u64 kWeightAlignment = 4096;

Message named_attribute(std::string_view name, AttributeKind kind) {
  return Message().text(kAttributeName, name).number(kKind, kind);
}

Message tensor_header(const std::string& name, Type type, const std::vector<u64>& shape) {
  Message tensor;
  for (const u64 size : shape) tensor.number(kDims, size);
  return tensor.number(kDataType, static_cast<u64>(type)).text(kTensorName, name);
}

Message value_info(const Port& port) {
  Message shape;
  shape.message(kDim, Message().text(kDimName, "rows"));
  if (port.width > 0) shape.message(kDim, Message().number(kDimValue, port.width));
  if (port.is_list) shape.message(kDim, Message().text(kDimName, port.name + " length"));
  Message tensor;
  tensor.number(kElementType, static_cast<u64>(port.type)).message(kShape, shape);
  return Message()
      .text(kValueName, port.name)
      .message(kValueType, Message().message(kTensorType, tensor))
      .text(kValueDoc, port.meaning);
}

std::string port_line(const Port& port) {
  static const std::map<Type, const char*> names{{Type::float32, "float"},
                                                 {Type::float64, "double"},
                                                 {Type::int64, "int64"},
                                                 {Type::string, "string"}};
  const std::string second = port.width > 0 ? fmt::format(", {}", port.width) : "";
  return fmt::format("{}: {}[rows{}], {}", port.name, names.at(port.type),
                     port.is_list ? ", length" : second, port.meaning);
}

Message external_tensor(Message tensor, const std::string& path, u64 offset, u64 bytes) {
  const auto add = [&](std::string_view key, const std::string& value) {
    tensor.message(kExternalData, Message().text(kEntryKey, key).text(kEntryValue, value));
  };
  add("location", std::filesystem::path(path).filename());
  add("offset", std::to_string(offset));
  add("length", std::to_string(bytes));
  return tensor.number(kDataLocation, 1);
}

}  // namespace

Message attribute(std::string_view name, Int value) {
  return named_attribute(name, kIsInt).number(kInt, value);
}

Message attribute(std::string_view name, const char* value) {
  return named_attribute(name, kIsString).text(kString, value);
}

Message attribute(std::string_view name, const std::vector<Int>& values) {
  Message result = named_attribute(name, kIsInts);
  for (const Int value : values) result.number(kInts, value);
  return result;
}

Message attribute(std::string_view name, const std::vector<float>& values) {
  return named_attribute(name, kIsFloats).text(kFloats, raw_bytes(values));
}

Message attribute(std::string_view name, const std::vector<std::string_view>& values) {
  Message result = named_attribute(name, kIsStrings);
  for (const std::string_view value : values) result.text(kStrings, value);
  return result;
}

Term Term::look_up(const Message& keys, const std::vector<Int>& values, Int otherwise) const {
  return op("LabelEncoder", keys, attribute("values_int64s", values),
            attribute("default_int64", otherwise));
}

Term Term::as(Type type) const { return op("Cast", attribute("to", static_cast<Int>(type))); }

Term Term::add_axis(Int axis) const { return op("Unsqueeze", std::vector{axis}); }

Term Term::sum(bool keep) const {
  return op("ReduceSum", std::vector<Int>{1}, attribute("keepdims", Int{keep}));
}

std::pair<Term, Term> Term::top_k(u64 k, bool largest) const {
  const Term values = graph->named("sorted");
  Message node = Message().text(kNodeInput, name).text(kNodeOutput, values.name);
  graph->add_operand(node, std::vector{static_cast<Int>(k)});
  graph->add_operand(node, attribute("largest", Int{largest}));
  return {values, graph->add_node(node, "TopK", "columns")};
}

Term sum_of(const std::vector<Term>& terms) {
  return std::accumulate(terms.begin() + 1, terms.end(), terms.at(0));
}

Term side_by_side(const std::vector<Term>& matrices) {
  return matrices.at(0).graph->op("Concat", matrices, attribute("axis", 1));
}

Term Graph::named(std::string wanted) {
  while (!names_.insert(wanted).second) wanted += '_';
  return {this, wanted};
}

Term Graph::input(Port port) {
  port.name = named(port.name).name;
  body_.message(kGraphInput, value_info(port));
  summary_.inputs.push_back(port_line(port));
  return {this, port.name};
}

void Graph::output(Port port, const Term& value) {
  port.name = add_node(Message().text(kNodeInput, value.name), "Identity", port.name).name;
  body_.message(kGraphOutput, value_info(port));
  summary_.outputs.push_back(port_line(port));
}

void Graph::attach(Message& node, const Term& input) { node.text(kNodeInput, input.name); }

void Graph::attach(Message& node, const Message& attribute) { node.message(kAttribute, attribute); }

Term Graph::add_node(Message node, std::string_view type, std::string output) {
  Term result = named(std::move(output));
  node.text(kNodeOutput, result.name).text(kOpType, type);
  if (type == "LabelEncoder") node.text(kNodeDomain, kMlDomain);
  has_regex_ |= type == "RegexFullMatch";
  body_.message(kNode, node);
  return result;
}

Term Graph::tensor(Type type, const std::vector<u64>& shape, std::string_view bytes) {
  Term& term = constants_[tensor_header("", type, shape).text(kRawData, bytes).bytes()];
  if (!term) {
    term = named(fmt::format("constant_{}", names_.size()));
    body_.message(kInitializer, tensor_header(term.name, type, shape).text(kRawData, bytes));
  }
  return term;
}

Term Graph::texts(const std::vector<std::string>& values) {
  Term term = named("texts");
  Message tensor = tensor_header(term.name, Type::string, {values.size()});
  for (const std::string& value : values) tensor.text(kStringData, value);
  body_.message(kInitializer, tensor);
  return term;
}

Term Graph::weights(const NamedMatrix& matrix, const Term& rows) {
  constexpr std::array kTypes{Type::float32, Type::float16, Type::int8};
  Term scaled;
  for (const NamedMatrix& part : matrix.as_stored()) {
    const Type type = kTypes.at(static_cast<std::size_t>(part.type()));
    Term& stored = constants_[part.name];
    if (!stored) {
      stored = named(part.name);
      matrices_.push_back({tensor_header(stored.name, type, {part.rows, part.columns}),
                           part.rows * part.columns * element_bytes(part.type()), part});
    }
    Term values = rows ? rows.pick(stored) : stored;
    if (type != Type::float32) values = values.as(Type::float32);
    scaled = scaled ? scaled * values : values;
  }
  return scaled;
}

OnnxSummary Graph::save(const std::string& path, const OnnxOptions& options) const {
  u64 total = body_.bytes().size();
  if (total > kMostModelBytes) {
    fail(ErrorCode::unavailable,
         "the vocabularies take {}, more than an ONNX file can hold; train with --hash-buckets",
         format_bytes(total));
  }
  for (const Matrix& matrix : matrices_) total += matrix.bytes;
  OnnxSummary summary = summary_;
  AtomicFile file(path);
  std::optional<AtomicFile> separate;
  if (options.separate_weights || total > kMostModelBytes)
    separate.emplace(summary.weights_path = path + ".data");

  // What stands before each matrix's elements, or in their place.
  std::vector<std::string> frames;
  const std::string title = Message().text(kGraphName, "weft").bytes();
  u64 graph_bytes = title.size() + body_.bytes().size();
  u64 offset = 0;
  for (const Matrix& matrix : matrices_) {
    const u64 inside = separate ? 0 : matrix.bytes;
    const Message tensor =
        separate ? external_tensor(matrix.header, summary.weights_path, offset, matrix.bytes)
                 : Message(matrix.header).open(kRawData, inside);
    frames.push_back(Message().open(kInitializer, tensor.bytes().size() + inside).bytes() +
                     tensor.bytes());
    graph_bytes += frames.back().size() + inside;
    offset += round_up(matrix.bytes, kWeightAlignment);
  }

  Message model;
  model.number(kIrVersion, has_regex_ ? kRegexIr : kIr).text(kProducer, "weft");
  model.message(
      kOpsetImport,
      Message().text(kOpsetDomain, "").number(kOpsetVersion, has_regex_ ? kRegexOpset : kOpset));
  model.message(kOpsetImport,
                Message().text(kOpsetDomain, kMlDomain).number(kOpsetVersion, kMlOpset));
  for (const auto& [key, value] : metadata_)
    model.message(kMetadata, Message().text(kEntryKey, key).text(kEntryValue, value));
  const auto write = [](AtomicFile& to, std::string_view bytes) {
    to.write(bytes.data(), bytes.size());
  };
  write(file, model.open(kModelGraph, graph_bytes).bytes() + title);
  write(file, body_.bytes());
  for (std::size_t index = 0; index < matrices_.size(); ++index) {
    const u64 bytes = matrices_[index].bytes;
    write(file, frames[index]);
    matrices_[index].values.for_pieces([&](const Tensor& piece, u64, float* host) {
      read_(piece, host);
      (separate ? *separate : file).write(host, piece.size() * element_bytes(piece.type()));
    });
    if (separate) write(*separate, std::string(round_up(bytes, kWeightAlignment) - bytes, '\0'));
  }
  if (separate) separate->commit();
  file.commit();
  return summary;
}

}  // namespace weft::onnx
