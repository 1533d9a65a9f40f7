#include "weft/serve/tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <iterator>

#include "weft/data/read/rows.h"
#include "weft/ops/embedding/row_codec.h"
#include "weft/support/decoded_stream.h"
#include "weft/support/fail.h"

namespace weft::serve {
namespace {

static_assert(std::endian::native == std::endian::little, "binary tensors are little-endian");

std::string_view take_bytes(std::string_view& bytes, u64 size) {
  require(size <= bytes.size(), "its binary data is cut short");
  return std::exchange(bytes, bytes.substr(size)).substr(0, size);
}

template <class Number>
Number take_number(std::string_view& bytes) {
  Number value;
  std::memcpy(&value, take_bytes(bytes, sizeof value).data(), sizeof value);
  return value;
}

template <class Number>
std::string text_of_number(Number value) {
  std::string text;
  append_number_text(text, value);
  return text;
}

template <class Number>
std::string take_number_text(std::string_view& bytes) {
  return text_of_number(take_number<Number>(bytes));
}

std::string take_fp16_text(std::string_view& bytes) {
  const auto bits = take_number<std::uint16_t>(bytes);
  float value = 0;
  decode(ElementType::fp16, &bits, {&value, 1});
  return text_of_number(value);
}

/// Takes a binary tensor's next element, as a cell's text.
using TakeElement = std::string (*)(std::string_view& bytes);
constexpr std::pair<std::string_view, TakeElement> kDatatypes[] = {
    {"BYTES", [](auto& bytes) { return std::string(take_bytes(bytes, take_number<u32>(bytes))); }},
    {"BOOL",
     [](auto& bytes) { return std::string(take_number<char>(bytes) != 0 ? "true" : "false"); }},
    {"INT8", take_number_text<std::int8_t>},
    {"INT16", take_number_text<std::int16_t>},
    {"INT32", take_number_text<std::int32_t>},
    {"INT64", take_number_text<std::int64_t>},
    {"UINT8", take_number_text<std::uint8_t>},
    {"UINT16", take_number_text<std::uint16_t>},
    {"UINT32", take_number_text<u32>},
    {"UINT64", take_number_text<u64>},
    {"FP16", take_fp16_text},
    {"BF16",
     [](auto& bytes) {
       return text_of_number(std::bit_cast<float>(u32{take_number<std::uint16_t>(bytes)} << 16));
     }},
    {"FP32", take_number_text<float>},
    {"FP64", take_number_text<double>}};

/// Fills one input's cells, and takes any binary data of its own from `binary`.
void read_tensor(const Servable& model, const JsonValue& tensor, u32 column, u64 most_rows,
                 std::string_view& binary, Call& call) {
  const auto type = std::ranges::find(kDatatypes, tensor.text_of("datatype"),
                                      [](const auto& each) { return each.first; });
  if (type == std::end(kDatatypes))
    fail(ErrorCode::bad_input, "{} is no datatype", shown(tensor.text_of("datatype")));
  std::vector<u64> shape;
  if (const JsonValue* const given = tensor.find("shape")) {
    for (const JsonValue* size : given->items("its shape"))
      shape.push_back(parse_count(size->text).value_or(UINT64_MAX));
  }
  require((shape.size() == 1 || shape.size() == 2) && std::ranges::max(shape) <= UINT32_MAX,
          "its shape must be [rows] or [rows, length]");
  if (call.rows == UINT64_MAX) make_rows(model, shape[0], most_rows, call);
  require(shape[0] == call.rows, "its rows are {}, and an earlier input's {}", shape[0], call.rows);
  const u64 width = shape.size() == 2 ? shape[1] : 1;

  const JsonValue* const parameters = tensor.find("parameters");
  const JsonValue* const size = parameters ? parameters->find("binary_data_size") : nullptr;
  std::string_view bytes =
      size ? take_bytes(binary, parse_count(size->text).value_or(UINT64_MAX)) : "";
  const JsonValue* value = tensor.find("data");
  require(size || (value && value->kind == JsonValue::Kind::array), "it has no array of data");
  const JsonValue* const end = size ? value : value + value->extent;
  const auto skip_brackets = [&] {
    while (value != end && value->kind == JsonValue::Kind::array) ++value;
  };
  for (u64 row = 0; row < call.rows; ++row) {
    const auto next = [&] {
      skip_brackets();
      require(size || (value != end && value->kind != JsonValue::Kind::object),
              "its data has fewer values than its shape");
      std::string text = size ? type->second(bytes) : std::string(value++->text);
      require(!size || is_utf8(text), "row {} is not UTF-8", row + 1);
      return text;
    };
    Cell& cell = call.cells[row * model.inputs.size() + column];
    require(cell.kind == Cell::Kind::absent, "it comes twice");
    if (shape.size() == 2 && (width != 1 || model.inputs[column].width != 0)) {
      for (cell.kind = Cell::Kind::list; cell.items.size() < width;) cell.items.push_back(next());
    } else {
      cell = {type == kDatatypes ? Cell::Kind::text : Cell::Kind::number, next()};
    }
  }
  skip_brackets();
  require(bytes.empty() && value == end, "its data has more values than its shape");
}

void read_wanted_outputs(const Servable& model, const JsonValue& body, TensorReply& reply) {
  const auto setting = [](const JsonValue& owner, const char* name, bool otherwise) {
    const JsonValue* const parameters = owner.find("parameters");
    return parameters && parameters->find(name) ? parameters->text_of(name) == "true" : otherwise;
  };
  const bool is_binary = setting(body, "binary_data_output", false);
  const JsonValue* const named = body.find("outputs");
  if (named == nullptr || named->extent == 1) {
    for (u64 index = 0; index < model.outputs.size(); ++index)
      reply.outputs.push_back({index, is_binary});
    return;
  }
  for (const JsonValue* wanted : named->items("'outputs'")) {
    const std::string_view name = wanted->text_of("name");
    const u64 index = std::ranges::find(model.outputs, name, &Port::name) - model.outputs.begin();
    require(index < model.outputs.size(), "the model has no output {}", shown(name));
    require(std::ranges::count(reply.outputs, index, &TensorReply::Wanted::output) == 0,
            "the output {} is asked for twice", shown(name));
    reply.outputs.push_back({index, setting(*wanted, "binary_data", is_binary)});
  }
}

template <class Number>
void append_element(Number value, bool is_binary, std::string& out) {
  if (is_binary) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if (std::isfinite(value)) {
    fmt::format_to(std::back_inserter(out), "{},", value);
  } else {
    out += "null,";
  }
}

void append_elements(const Port& port, const Elements& elements, bool is_binary, std::string& out) {
  for (const std::string& text : elements.texts) {
    if (is_binary) append_element(static_cast<u32>(text.size()), true, out);
    out += is_binary ? text : json_string(text) + ',';
  }
  for (const double value : elements.numbers) {
    if (port.datatype == "FP64") append_element(value, is_binary, out);
    if (port.datatype == "FP32") append_element(static_cast<float>(value), is_binary, out);
    if (port.datatype == "INT64") append_element(static_cast<std::int64_t>(value), is_binary, out);
  }
}

/// An object that is left open.
std::string port_json(const Port& port, std::int64_t rows, std::int64_t width) {
  return fmt::format(R"({{"name":{},"datatype":"{}","shape":[{}{}],)", json_string(port.name),
                     port.datatype, rows, port.width == 0 ? "" : fmt::format(",{}", width));
}

}  // namespace

Call read_tensors(const Servable& model, const Request& request, u64 most_rows,
                  TensorReply& reply) {
  const u64 json_bytes = request.json_bytes.empty()
                             ? request.body.size()
                             : parse_count(request.json_bytes).value_or(UINT64_MAX);
  require(json_bytes <= request.body.size(), "{} must be a size within the body", kJsonBytesHeader);
  std::string_view binary = request.body;
  const JsonBody parsed(take_bytes(binary, json_bytes));
  const JsonValue& body = parsed.root();
  require(body.find("inputs") != nullptr, "the body needs 'inputs'");
  Call call{.rows = UINT64_MAX};
  for (const JsonValue* tensor : body.find("inputs")->items("'inputs'")) {
    const std::string_view name = tensor->text_of("name");
    const std::optional<u32> column = model.find_input(name);
    try {
      // Training may leave a column out, and its callers need not know.
      if (!column && model.recommender() == nullptr) {
        const JsonValue* const parameters = tensor->find("parameters");
        if (parameters)
          take_bytes(binary, parse_count(parameters->text_of("binary_data_size")).value_or(0));
        continue;
      }
      if (!column)
        fail(ErrorCode::bad_input, "the model has only: {}", listed(model.columns.all()));
      read_tensor(model, *tensor, *column, most_rows, binary, call);
    } catch (const Error& error) {
      fail(error.code(), "the input {}: {}", shown(name), error.what());
    }
  }
  if (call.rows == UINT64_MAX)
    fail(ErrorCode::bad_input, "none of the inputs is the model's, which are: {}",
         listed(model.columns.all()));
  require(binary.empty(), "the last of the binary data belongs to no input");
  const JsonValue* const parameters = body.find("parameters");
  if (parameters && parameters->kind != JsonValue::Kind::null && model.recommender() != nullptr) {
    parameters->for_members("'parameters'", [&](std::string_view name, const JsonValue& value) {
      require(read_rule(name, value, call.rules) ||
                  is_one_of(name, "binary_data_output content_type priority timeout"),
              "{} is no parameter", shown(name));
    });
  }
  reply.id = body.text_of("id");
  read_wanted_outputs(model, body, reply);
  return call;
}

Response write_tensors(const Servable& model, const std::string& name, const Call& call,
                       const TensorReply& reply) {
  std::string json = fmt::format(R"({{"model_name":{},"model_version":"1","id":{},"outputs":[)",
                                 json_string(name), json_string(reply.id));
  std::string binary;
  for (const auto [index, is_binary] : reply.outputs) {
    const Elements elements = model.output(call, index);
    const Port& port = model.outputs[index];
    const u64 count = elements.texts.size() + elements.numbers.size();
    json += port_json(port, call.rows,
                      port.width > 0 ? port.width : count / std::max<u64>(call.rows, 1));
    if (is_binary) {
      const u64 before = binary.size();
      append_elements(port, elements, true, binary);
      json += fmt::format(R"("parameters":{{"binary_data_size":{}}}}},)", binary.size() - before);
    } else {
      append_elements(port, elements, false, json += R"("data":[)");
      close_array(json) += "},";
    }
  }
  close_array(json) += '}';
  if (std::ranges::none_of(reply.outputs, &TensorReply::Wanted::is_binary))
    return {200, std::move(json)};
  return {200, json + binary, "application/octet-stream", json.size()};
}

std::string model_metadata(const Servable& model, const std::string& name) {
  std::string json =
      fmt::format(R"({{"name":{},"versions":["1"],"platform":"weft")", json_string(name));
  for (const auto& [key, ports] :
       {std::pair("inputs", &model.inputs), {"outputs", &model.outputs}}) {
    json += fmt::format(R"(,"{}":[)", key);
    for (const Port& port : *ports)
      json += port_json(port, -1, port.width) + R"("parameters":)" + port.parameters + "},";
    close_array(json);
  }
  return json + '}';
}

}  // namespace weft::serve
