#pragma once

#include <algorithm>
#include <limits>

#include "weft/support/fail.h"
#include "weft/support/json.h"

namespace weft {

/// A JSON object of a stored schema, with the bytes that go beside it. It either fills the values
/// that it is shown or is filled from them, so one description serves to read and to write.
class StoredObject {
 public:
  StoredObject(nlohmann::json& json, std::string_view& unread) : json_(&json), unread_(&unread) {}
  /// For writing, which changes no value. Without `written` it leaves out the bytes.
  StoredObject(nlohmann::json& json, std::string* written) : json_(&json), written_(written) {}

  bool reads() const { return unread_ != nullptr; }
  /// Whether a key is there, or else whether it `is_written`.
  bool has(const char* key, bool is_written) const {
    return reads() ? json_->contains(key) : is_written;
  }
  void check(bool condition, const char* what) const {
    if (reads() && !condition)
      fail(ErrorCode::bad_input, "the stored schema is damaged: bad {}", what);
  }
  StoredObject object(const char* key) const {
    return around(reads() ? json_->at(key) : (*json_)[key]);
  }

  template <class T>
  void value(const char* key, T& value) const {
    if (reads()) json_->at(key).get_to(value);
    if (!reads()) (*json_)[key] = value;
  }
  /// It is absent where it has its `usual` value.
  template <class T>
  void optional(const char* key, T& own, const T& usual = {}) const {
    if (has(key, own != usual)) value(key, own);
  }
  template <class T>
  void index(const char* key, T& own, u64 limit) const {
    check(!reads() || (json_->at(key).is_number_unsigned() && json_->at(key).get<u64>() < limit),
          key);
    value(key, own);
  }
  template <class Enum, class Names>
  void name(const char* key, Enum& own, const Names& names) const {
    std::string text = names[static_cast<size_t>(own)];
    value(key, text);
    const auto found = std::ranges::find(names, text);
    check(found != std::end(names), key);
    if (reads()) own = static_cast<Enum>(found - std::begin(names));
  }
  void rising(const char* key, std::vector<float>& own) const {
    std::vector<double> wide(own.begin(), own.end());
    value(key, wide);
    for (size_t i = 0; reads() && i < wide.size(); ++i) {
      check(std::abs(wide[i]) <= std::numeric_limits<float>::max(), key);
      own.push_back(static_cast<float>(wide[i]));
      check(i == 0 || own[i - 1] < own[i], key);
    }
  }
  /// An array of objects. It may be gone through again, for further members.
  template <class T, class Members>
  void each(const char* key, std::vector<T>& items, const Members& members) const {
    nlohmann::json& array = *object(key).json_;
    if (!reads() && array.is_null()) array = nlohmann::json::array();
    check(array.is_array(), key);
    if (reads()) items.resize(array.size());
    for (size_t i = 0; i < items.size(); ++i) members(around(array[i]), items[i]);
  }

  u64 bytes_left() const { return unread_->size(); }
  /// The next of the bytes: `size` of them, or else those that are `given`.
  std::string_view bytes(u64 size, const void* given) const {
    if (written_ != nullptr && size > 0) written_->append(static_cast<const char*>(given), size);
    if (!reads()) return {};
    check(size <= unread_->size(), "vocabulary size");
    return std::exchange(*unread_, unread_->substr(size)).substr(0, size);
  }
  template <class T>
  void array(std::vector<T>& items, u64 count) const {
    const std::string_view taken = bytes(count * sizeof(T), items.data());
    if (reads()) items.resize(count);
    taken.copy(reinterpret_cast<char*>(items.data()), taken.size());
  }

 private:
  StoredObject around(nlohmann::json& json) const {
    StoredObject inner = *this;
    inner.json_ = &json;
    return inner;
  }

  nlohmann::json* json_;
  std::string_view* unread_ = nullptr;
  std::string* written_ = nullptr;
};

}  // namespace weft
