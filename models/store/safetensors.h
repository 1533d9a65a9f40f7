#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "weft/models/weights.h"
#include "weft/support/mapped_file.h"

// The safetensors container, written and read in pieces. Weft adds one last tensor, "checksum":
// the XXH3-64 of every byte before it, header included.
namespace weft {

class SafetensorsWriter {
 public:
  using Sink = FunctionRef<void(const void* bytes, u64 size)>;

  void set_metadata(const std::string& key, std::string value) {
    metadata_[key] = std::move(value);
  }
  /// `produce` is called by save(), and must hand over all rows × columns floats in order.
  void add_floats(std::string name, u64 rows, u64 columns, std::function<void(Sink)> produce);
  /// Each in its own type.
  void add_matrices(Device& device, const std::vector<NamedMatrix>& matrices);
  void add_bytes(std::string name, std::string bytes);
  template <class Element>
  void add_array(const std::string& name, const std::vector<Element>& values) {
    add_bytes(name,
              {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element)});
  }

  /// The file appears whole or not at all. `approve` is called last, and throws to prevent that.
  void save(
      const std::string& path, FunctionRef<void()> approve = [] {}) const;
  /// Produces every tensor and writes nothing: the part of a process that shares its tables with
  /// the one that saves.
  void contribute() const;

 private:
  struct Entry {
    std::string name;
    std::vector<u64> shape;  ///< One dimension for bytes, two for a matrix.
    std::function<void(Sink)> produce;
    ElementType type = ElementType::int8;
  };

  void add(Entry entry);

  std::map<std::string, std::string> metadata_;
  std::vector<Entry> entries_;
};

class SafetensorsReader {
 public:
  /// Reads the header. Nothing else can be trusted until verify() has passed.
  explicit SafetensorsReader(const std::string& path);

  /// As stored. It identifies the content.
  u64 checksum() const;
  /// Checks the length and the checksum.
  void verify() const;
  /// Throws if the file has been written into since it was opened.
  void check_unchanged() const;

  /// As messages show it.
  const std::string& name() const { return file_.name(); }
  u64 size() const { return size_; }
  /// Empty if it is not there.
  std::string metadata(const std::string& key) const;
  bool has(const std::string& tensor) const { return entries_.contains(tensor); }

  std::string read_bytes(const std::string& tensor) const;
  template <class Element>
  void read_array(const std::string& tensor, std::vector<Element>& values) const {
    values.resize((entry(tensor).end - entry(tensor).begin) / sizeof(Element));
    read_exactly(data_begin_ + entry(tensor).begin, values.data(), values.size() * sizeof(Element));
  }
  /// Floats from element `first` on, of a tensor that must have this shape and type.
  void read_floats(const std::string& tensor, u64 rows, u64 columns, u64 first,
                   std::span<float> values, ElementType stored = ElementType::fp32) const;
  void read_matrices(Device& device, const std::vector<NamedMatrix>& matrices) const;
  /// The tensor as a read-only row on the file's own pages, which outlives the reader. Absent where
  /// the system cannot map it.
  Tensor map(const std::string& tensor, u64 rows, u64 columns, ElementType type) const;
  /// Null until map() has been called. Whoever reads mapped tensors must check it afterwards.
  std::shared_ptr<const MappedFile> mapping() const { return mapping_; }

  [[noreturn]] void damaged(std::string_view what) const;

 private:
  struct Entry {
    std::string type;
    std::vector<u64> shape;
    u64 begin = 0;
    u64 end = 0;
  };

  void parse_header(const std::string& header);
  const Entry& entry(const std::string& tensor) const;
  const Entry& matrix_entry(const std::string& tensor, u64 rows, u64 columns,
                            ElementType type) const;
  void read_exactly(u64 offset, void* bytes, u64 size) const;

  File file_;
  FileStamp stamp_;
  u64 size_;
  mutable std::shared_ptr<MappedFile> mapping_;
  u64 data_begin_ = 0;
  u64 data_size_ = 0;
  std::map<std::string, std::string> metadata_;
  std::map<std::string, Entry> entries_;
};

}  // namespace weft
