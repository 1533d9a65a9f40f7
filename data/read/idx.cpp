#include "weft/data/idx.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "weft/support/byte_stream.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

struct IdxArray {
  std::string name;
  std::vector<u32> sizes;
  std::vector<unsigned char> bytes;
};

std::vector<u32> read_idx_sizes(ByteStream& stream) {
  constexpr char kUnsignedBytes = 0x08;
  constexpr char kLastType = 0x0e;
  char magic[4] = {};
  if (stream.read(magic, sizeof magic) < sizeof magic || magic[0] != 0 || magic[1] != 0 ||
      magic[2] < kUnsignedBytes || magic[2] > kLastType || magic[3] == 0) {
    fail(ErrorCode::bad_input, "{} is not an IDX file: it lacks the four bytes that start one",
         stream.name());
  }
  if (magic[2] != kUnsignedBytes) {
    fail(ErrorCode::bad_input, "{} holds elements of type 0x{:02x}; only bytes (0x08) can be read",
         stream.name(), int{magic[2]});
  }
  std::vector<u32> sizes(static_cast<unsigned char>(magic[3]));
  for (u32& size : sizes) {
    char big_endian[4] = {};
    if (stream.read(big_endian, sizeof big_endian) < sizeof big_endian)
      fail(ErrorCode::bad_input, "{} is cut short within its header", stream.name());
    for (const char byte : big_endian) size = size << 8 | static_cast<unsigned char>(byte);
  }
  return sizes;
}

IdxArray read_idx_array(const std::string& path) {
  const std::unique_ptr<ByteStream> stream = open_bytes(path);
  IdxArray array{stream->name(), read_idx_sizes(*stream), {}};
  const std::string shape = fmt::format("{}", fmt::join(array.sizes, "x"));
  constexpr u64 kMostBytes = u64{1} << 48;
  u64 total = 1;
  for (const u32 size : array.sizes) {
    if (size == 0 || total > kMostBytes / size)
      fail(ErrorCode::bad_input, "{} is empty or damaged: its header says {}", array.name, shape);
    total *= size;
  }
  // Memory is taken as the bytes arrive, never on the header's word.
  constexpr u64 kPiece = u64{1} << 20;
  for (u64 done = 0; done < total; done = array.bytes.size()) {
    const u64 wanted = std::min(kPiece, total - done);
    array.bytes.resize(done + wanted);
    const u64 got = stream->read(reinterpret_cast<char*>(&array.bytes[done]), wanted);
    if (got < wanted) {
      fail(ErrorCode::bad_input, "{} is cut short: it holds {} of the {} bytes that {} needs",
           array.name, done + got, total, shape);
    }
  }
  if (!stream->peek(1).empty()) {
    fail(ErrorCode::bad_input, "{} is damaged: it goes on after the {} bytes that {} needs",
         array.name, total, shape);
  }
  return array;
}

/// The files of a folder, by their names in lower case, with dashes and without compression.
class IdxFolder {
 public:
  explicit IdxFolder(const std::string& folder) : name_(name_of_path(folder)) {
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
      std::filesystem::path file = entry.path().filename();
      std::error_code ignored;
      if (entry.is_directory(ignored) || file.string().starts_with('.')) continue;
      const bool compressed = is_one_of(lowered(file.extension().string()), ".gz .zst");
      std::string key = lowered((compressed ? file.stem() : file).string());
      std::ranges::replace(key, '.', '-');
      // Some downloaders keep both forms.
      if (!compressed || !paths_.contains(key)) paths_[key] = entry.path().string();
    }
    if (error) fail(ErrorCode::io, "cannot read the folder {}: {}", name_, error.message());
  }

  /// Empty if there is none.
  std::string find(const std::string& ending) const {
    std::vector<std::string> found;
    for (const auto& [key, path] : paths_) {
      if (key.ends_with(ending)) found.push_back(path);
    }
    if (found.size() > 1) {
      fail(ErrorCode::bad_input, "{} holds several data sets ({}); give each a folder", name_,
           listed(found));
    }
    return found.empty() ? "" : found.front();
  }

  IdxArray read(const std::string& ending) const {
    const std::string path = find(ending);
    if (path.empty())
      fail(ErrorCode::io, "{} has no file named {} or {}.gz", name_, ending, ending);
    return read_idx_array(path);
  }

 private:
  std::string name_;
  std::map<std::string, std::string> paths_;
};

constexpr const char* kIdxImages = "-images-idx3-ubyte";
constexpr const char* kIdxLabels = "-labels-idx1-ubyte";

struct IdxPair {
  IdxArray images;
  IdxArray labels;

  IdxPair(const IdxFolder& folder, const std::string& part)
      : images(folder.read(part + kIdxImages)), labels(folder.read(part + kIdxLabels)) {
    const auto require_dimensions = [](const IdxArray& array, u64 count, const char* what) {
      if (array.sizes.size() == count) return;
      fail(ErrorCode::bad_input, "{} does not hold {}: it has {}, not {}", array.name, what,
           counted(array.sizes.size(), "dimension"), count);
    };
    require_dimensions(images, 3, "images");
    require_dimensions(labels, 1, "labels");
    if (images.sizes[0] != labels.sizes[0]) {
      fail(ErrorCode::bad_input, "{} has {}, but {} has {}", images.name,
           counted(images.sizes[0], "image"), labels.name, counted(labels.sizes[0], "label"));
    }
    if (shape().size() >> 31 != 0)
      fail(ErrorCode::bad_input, "{} has images of 2^31 pixels or more", images.name);
  }

  ImageShape shape() const { return {images.sizes[1], images.sizes[2]}; }
  u32 largest_label() const { return std::ranges::max(labels.bytes); }

  Dataset dataset() const {
    const u64 pixels = images.bytes.size();
    const auto floats = std::make_shared<std::vector<float>>();
    floats->reserve(pixels + labels.bytes.size());
    for (const unsigned char pixel : images.bytes)
      floats->push_back(static_cast<float>(pixel) / 255);
    floats->insert(floats->end(), labels.bytes.begin(), labels.bytes.end());
    return {.rows = labels.bytes.size(),
            .numbers = std::span(*floats).first(pixels),
            .targets = std::span(*floats).subspan(pixels),
            .storage = floats};
  }
};

}  // namespace

LabelledImages read_idx_folder(const std::string& folder) {
  const IdxFolder files(folder);
  const IdxPair train(files, "train");
  LabelledImages result{train.shape(), train.largest_label() + 1, train.dataset()};
  if (result.classes < 2) fail(ErrorCode::bad_input, "every label in {} is 0", train.labels.name);
  for (const std::string part : {"t10k", "test"}) {
    if (files.find(part + kIdxImages).empty() && files.find(part + kIdxLabels).empty()) continue;
    const IdxPair test(files, part);
    if (test.shape().height != result.shape.height || test.shape().width != result.shape.width) {
      fail(ErrorCode::bad_input, "{} has images of {}x{}, but {} has them of {}x{}",
           test.images.name, test.shape().height, test.shape().width, train.images.name,
           result.shape.height, result.shape.width);
    }
    if (test.largest_label() >= result.classes) {
      fail(ErrorCode::bad_input, "{} has the label {}, but those of {} end at {}", test.labels.name,
           test.largest_label(), train.labels.name, result.classes - 1);
    }
    result.test = test.dataset();
    break;
  }
  return result;
}

}  // namespace weft
