#include "weft/models/store/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>

#include "weft/ops/embedding/row_codec.h"
#include "weft/support/atomic_file.h"
#include "weft/support/fail.h"
#include "weft/support/hasher.h"
#include "weft/support/interrupt.h"
#include "weft/support/json.h"
#include "weft/support/text.h"

namespace weft {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr const char* kChecksumTensor = "checksum";
// The limit of the format's reference reader.
constexpr u64 kLargestHeader = 100'000'000;

const char* dtype_of(ElementType type) {
  return std::array{"F32", "F16", "I8"}.at(static_cast<std::size_t>(type));
}

/// Hands over a matrix that has no scales, in its own type. Floats hold each of its values exactly.
void stream_stored(Device& device, const NamedMatrix& matrix, SafetensorsWriter::Sink sink) {
  std::vector<std::byte> bytes;
  matrix.stream_whole(
      [&](u64 first, std::span<float> values) { matrix.read(device, first, values); },
      [&](std::span<const float> values) {
        if (matrix.type() == ElementType::fp32) return sink(values.data(), values.size_bytes());
        bytes.resize(values.size() * element_bytes(matrix.type()));
        if (!encode(matrix.type(), values, bytes.data()))
          refuse_range(shown(matrix.name), matrix.type());
        sink(bytes.data(), bytes.size());
      });
}

class MappedBuffer final : public Buffer {
 public:
  MappedBuffer(std::shared_ptr<MappedFile> file, u64 offset, u64 bytes)
      : Buffer(bytes, file->data() + offset), file_(std::move(file)) {}

 private:
  std::shared_ptr<MappedFile> file_;
};

}  // namespace

void SafetensorsWriter::add(Entry entry) {
  // Wider elements go first, which keeps them all aligned for readers that map the file.
  const auto narrower = std::ranges::partition_point(entries_, [&](const Entry& other) {
    return element_bytes(other.type) >= element_bytes(entry.type);
  });
  entries_.insert(narrower, std::move(entry));
}

void SafetensorsWriter::add_floats(std::string name, u64 rows, u64 columns,
                                   std::function<void(Sink)> produce) {
  add({std::move(name), {rows, columns}, std::move(produce), ElementType::fp32});
}

void SafetensorsWriter::add_matrices(Device& device, const std::vector<NamedMatrix>& matrices) {
  for (const NamedMatrix& whole : matrices) {
    for (const NamedMatrix& matrix : whole.as_stored()) {
      add({matrix.name,
           {matrix.rows, matrix.columns},
           [&device, matrix](Sink sink) { stream_stored(device, matrix, sink); },
           matrix.type()});
    }
  }
}

void SafetensorsWriter::add_bytes(std::string name, std::string bytes) {
  const u64 size = bytes.size();
  entries_.push_back({std::move(name), {size}, [bytes = std::move(bytes)](Sink sink) {
                        sink(bytes.data(), bytes.size());
                      }});
}

void SafetensorsWriter::save(const std::string& path, FunctionRef<void()> approve) const {
  nlohmann::json header{{"__metadata__", metadata_}};
  u64 offset = 0;
  const auto describe = [&](const std::string& name, const std::vector<u64>& shape,
                            ElementType type) {
    require(!header.contains(name), "cannot save {}: two tensors are named '{}'", path, name);
    const u64 size = shape.size() == 1 ? shape[0] : shape[0] * shape[1] * element_bytes(type);
    header[name] = {{"dtype", shape.size() == 1 ? "U8" : dtype_of(type)},
                    {"shape", shape},
                    {"data_offsets", {offset, offset + size}}};
    offset += size;
  };
  for (const Entry& entry : entries_) describe(entry.name, entry.shape, entry.type);
  describe(kChecksumTensor, {sizeof(u64)}, ElementType::int8);
  std::string text = header.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  text.resize(round_up(text.size(), sizeof(u64)), ' ');
  const u64 header_size = text.size();
  require(header_size <= kLargestHeader,
          "cannot save {}: its description takes {}, over the format's limit", path,
          format_bytes(header_size));

  // Other processes are handing over their rows, so every tensor is produced whatever fails.
  std::exception_ptr failure;
  const auto attempt = [&](FunctionRef<void()> step) {
    try {
      if (!failure) step();
    } catch (const Error&) {
      failure = std::current_exception();
    }
  };
  std::unique_ptr<AtomicFile> file;
  attempt([&] { file = std::make_unique<AtomicFile>(path); });
  Hasher checksum;
  const auto write = [&](const void* bytes, u64 size) {
    checksum.add_bytes(bytes, size);
    attempt([&] { file->write(bytes, size); });
  };
  write(&header_size, sizeof header_size);
  write(text.data(), text.size());
  for (const Entry& entry : entries_) entry.produce(write);
  if (failure) std::rethrow_exception(failure);
  const u64 sum = checksum.digest();
  file->write(&sum, sizeof sum);
  approve();
  file->commit();
}

void SafetensorsWriter::contribute() const {
  for (const Entry& entry : entries_) entry.produce([](const void*, u64) {});
}

SafetensorsReader::SafetensorsReader(const std::string& path)
    : file_(File::open(path)),
      stamp_(FileStamp::of(file_.descriptor()).value_or(FileStamp())),
      size_(stamp_.size) {
  struct {
    u64 header_size = 0;
    char brace = 0;
  } start;
  constexpr u64 kStartSize = sizeof(u64) + 1;
  if (size_ >= kStartSize) read_exactly(0, &start, kStartSize);
  if (start.brace != '{' || start.header_size > kLargestHeader) {
    fail(ErrorCode::bad_input, "{} is not a Weft model: {}", name(),
         size_ == 0 ? "it is empty, or not a regular file"
                    : "it does not start like a safetensors file");
  }
  data_begin_ = sizeof(u64) + start.header_size;
  if (data_begin_ > size_)
    fail(ErrorCode::bad_input, "{} is truncated: it ends inside its header, after {} bytes", name(),
         size_);
  std::string header(start.header_size, ' ');
  read_exactly(sizeof(u64), header.data(), header.size());
  parse_header(header);
}

void SafetensorsReader::parse_header(const std::string& header) {
  try {
    const nlohmann::json parsed = nlohmann::json::parse(header);
    for (const auto& item : parsed.items()) {
      const nlohmann::json& value = item.value();
      if (item.key() == "__metadata__") {
        value.get_to(metadata_);
        continue;
      }
      Entry& entry = entries_[item.key()];
      value.at("dtype").get_to(entry.type);
      value.at("shape").get_to(entry.shape);
      value.at("data_offsets").at(0).get_to(entry.begin);
      value.at("data_offsets").at(1).get_to(entry.end);
      if (entry.begin > entry.end) damaged("a tensor ends before it begins");
      data_size_ = std::max(data_size_, entry.end);
    }
  } catch (const nlohmann::json::exception&) {
    damaged("its header is not a valid list of tensors");
  }
}

void SafetensorsReader::damaged(std::string_view what) const {
  fail(ErrorCode::bad_input, "{} is damaged: {}", name(), what);
}

void SafetensorsReader::read_exactly(u64 offset, void* bytes, u64 size) const {
  for (u64 done = 0; done < size;) {
    const u64 count = file_.read(static_cast<char*>(bytes) + done, size - done, offset + done);
    if (count == 0) damaged("it ends early");
    done += count;
  }
}

u64 SafetensorsReader::checksum() const {
  u64 stored = 0;
  read_exactly(size_ - sizeof stored, &stored, sizeof stored);
  return stored;
}

void SafetensorsReader::verify() const {
  const u64 present = size_ - data_begin_;
  if (present < data_size_) {
    fail(ErrorCode::bad_input,
         "{} is truncated: it has {} bytes of tensors, and its header lists {}", name(), present,
         data_size_);
  }
  if (present > data_size_) damaged("there are bytes after its last tensor");
  if (present < sizeof(u64)) damaged("it has no checksum");
  const u64 covered = size_ - sizeof(u64);
  std::vector<char> piece(std::min<u64>(covered, 256 << 10));
  Hasher found;
  for (u64 done = 0; done < covered; done += piece.size()) {
    InterruptScope::check();
    const u64 count = std::min<u64>(piece.size(), covered - done);
    read_exactly(done, piece.data(), count);
    found.add_bytes(piece.data(), count);
  }
  if (found.digest() != checksum())
    damaged("its checksum does not match, so it was altered after it was saved");
}

void SafetensorsReader::check_unchanged() const {
  if (FileStamp::of(file_.descriptor()).value_or(stamp_) != stamp_) fail_changed(name());
}

std::string SafetensorsReader::metadata(const std::string& key) const {
  const auto found = metadata_.find(key);
  return found == metadata_.end() ? "" : found->second;
}

const SafetensorsReader::Entry& SafetensorsReader::entry(const std::string& tensor) const {
  const auto found = entries_.find(tensor);
  if (found == entries_.end()) damaged("it lacks the tensor " + shown(tensor));
  if (found->second.end > size_ - data_begin_) damaged("it ends early");
  return found->second;
}

std::string SafetensorsReader::read_bytes(const std::string& tensor) const {
  const Entry& found = entry(tensor);
  std::string bytes(found.end - found.begin, 0);
  read_exactly(data_begin_ + found.begin, bytes.data(), bytes.size());
  return bytes;
}

const SafetensorsReader::Entry& SafetensorsReader::matrix_entry(const std::string& tensor, u64 rows,
                                                                u64 columns,
                                                                ElementType type) const {
  const Entry& found = entry(tensor);
  if (found.type != dtype_of(type) || found.shape != std::vector{rows, columns} ||
      found.end - found.begin != rows * columns * element_bytes(type)) {
    damaged(fmt::format("the tensor {} is not {}x{} {}", shown(tensor), rows, columns,
                        to_string(type)));
  }
  return found;
}

void SafetensorsReader::read_floats(const std::string& tensor, u64 rows, u64 columns, u64 first,
                                    std::span<float> values, ElementType stored) const {
  const u64 begin = data_begin_ + matrix_entry(tensor, rows, columns, stored).begin +
                    first * element_bytes(stored);
  if (stored == ElementType::fp32) return read_exactly(begin, values.data(), values.size_bytes());
  std::vector<std::byte> bytes(values.size() * element_bytes(stored));
  read_exactly(begin, bytes.data(), bytes.size());
  decode(stored, bytes.data(), values);
}

Tensor SafetensorsReader::map(const std::string& tensor, u64 rows, u64 columns,
                              ElementType type) const {
  const u64 begin = data_begin_ + matrix_entry(tensor, rows, columns, type).begin;
  if (begin % element_bytes(type) != 0) return {};
  if (!mapping_) {
    mapping_ = MappedFile::map(file_, stamp_, [sum = checksum()](std::string_view bytes) {
      return XXH3_64bits(bytes.data(), bytes.size() - sizeof sum) == sum;
    });
  }
  if (!mapping_) return {};
  const u64 size = rows * columns;
  auto buffer = std::make_shared<MappedBuffer>(mapping_, begin, size * element_bytes(type));
  return {std::move(buffer), type, 0, 1, size, size};
}

void SafetensorsReader::read_matrices(Device& device,
                                      const std::vector<NamedMatrix>& matrices) const {
  for (const NamedMatrix& whole : matrices) {
    for (const NamedMatrix& matrix : whole.as_stored()) {
      matrix.for_pieces([&](const Tensor& piece, u64 first, float* host) {
        matrix.pick_held(first, {host, piece.size()}, [&](u64 element, std::span<float> values) {
          read_floats(matrix.name, matrix.rows, matrix.columns, element, values, matrix.type());
        });
        matrix.write(device, first, {host, piece.size()});
      });
    }
  }
}

}  // namespace weft
