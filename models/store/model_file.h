#pragma once

#include <string>
#include <vector>

#include "weft/models/model.h"
#include "weft/models/store/file_kind.h"

// A model on disk: its description and its members' weights. docs/formats.md has the format.
namespace weft {

/// The device and the weights must stay as they are until the writer has saved.
SafetensorsWriter model_writer(FileKind kind, Device& device, const ModelDescription& description,
                               const Network& network, const std::vector<Weights>& members);

/// Of a model, or of a checkpoint, which stores its finished members as one.
ModelDescription read_description(const SafetensorsReader& reader, FileKind kind);
/// A schema, under names that start with `prefix`.
void add_schema(SafetensorsWriter& writer, const Schema& schema, const std::string& prefix = "");
Schema read_schema(const SafetensorsReader& reader, const std::string& prefix = "");
/// At least what that takes.
u64 stored_bytes(const Schema& schema);

/// Copies of so many members' weights. `network` is the file's, or a share of it.
std::vector<Weights> read_members(const SafetensorsReader& reader, Device& device,
                                  const Network& network, u64 members);
/// For predicting alone: where the device computes in host memory, a large file's tables stay in
/// the file, so that processes share them.
Weights open_weights(const SafetensorsReader& reader, Device& device, const Network& network,
                     const std::string& prefix = "");

class ModelFile {
 public:
  ModelFile(const std::string& path, FileKind kind);

  const SafetensorsReader& reader() const { return reader_; }
  const ModelDescription& description() const { return description_; }
  /// See open_weights().
  std::vector<Weights> open_members(Device& device) const;
  /// Whole rows of one table as floats, from `first_row` on.
  void read_rows(const std::string& table, const TableShape& shape, ElementType type, u64 first_row,
                 std::span<float> values) const;

 private:
  SafetensorsReader reader_;
  ModelDescription description_;
};

}  // namespace weft
