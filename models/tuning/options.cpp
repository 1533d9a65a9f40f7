// Options from what users write: flags and config files.
#include "weft/models/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "weft/models/tuning/option_rules.h"
#include "weft/models/tuning/option_table.h"
#include "weft/models/tuning/option_values.h"
#include "weft/support/fail.h"
#include "weft/support/json.h"
#include "weft/support/text.h"

namespace weft {
namespace {

using OptionJson = nlohmann::ordered_json;

bool is_list(const OptionMember& member) {
  return std::holds_alternative<Words*>(member) ||
         std::holds_alternative<std::vector<u64>*>(member) ||
         std::holds_alternative<std::optional<Words>*>(member) ||
         std::holds_alternative<std::optional<std::vector<u64>>*>(member);
}

/// `words` has one entry unless T is a list.
template <class T>
T parse_words(std::string_view flag, const Words& words) {
  if constexpr (kIsOptional<T>) {
    return parse_words<typename T::value_type>(flag, words);
  } else if constexpr (std::is_same_v<T, Words>) {
    return words;
  } else if constexpr (std::is_same_v<T, std::vector<u64>>) {
    T sizes;
    if (words == Words{"none"}) return sizes;
    for (const std::string& word : words) sizes.push_back(parse_whole(flag, word));
    return sizes;
  } else if constexpr (std::is_same_v<T, std::string>) {
    return words[0];
  } else if constexpr (std::is_same_v<T, bool>) {
    return parse_switch(flag, words[0]);
  } else if constexpr (std::is_same_v<T, u64>) {
    return parse_whole(flag, words[0]);
  } else if constexpr (std::is_same_v<T, double>) {
    return parse_amount(flag, words[0]);
  } else {
    return parse_enum<T>(flag, words[0]);
  }
}

Option find_option(TrainOptions& options, std::string_view name) {
  std::string key(name);
  std::ranges::replace(key, '_', '-');
  for (const Option& option : options_of(options)) {
    if (option.name == key) return option;
  }
  fail(ErrorCode::invalid_argument, "unknown option {}; `weft train --help` lists them",
       shown(name));
}

void assign(TrainOptions& options, const Option& option, const Words& words) {
  const std::string flag = fmt::format("--{}", option.name);
  require(words.size() == 1 || is_list(option.member), "{} takes one value, not a list", flag);
  std::erase(options.given_empty, option.name);
  if (is_stored_config(options)) options.overrides.emplace_back(option.name);
  std::visit(
      [&]<class T>(T* member) {
        *member = parse_words<T>(flag, words);
        if constexpr (!kIsOptional<T>) {
          if (member->empty()) options.given_empty.emplace_back(option.name);
        }
      },
      option.member);
}

std::string word_of(const OptionJson& value, std::string_view key) {
  require(value.is_primitive() && !value.is_null(),
          "'{}' has a value that is not a word or a number", key);
  return value.is_string() ? value.get<std::string>() : value.dump();
}

void merge_entry(TrainOptions& options, const std::string& key, const OptionJson& value) {
  const Option option = find_option(options, key);
  if (value.is_null()) return;
  if (value.is_primitive()) return options.set(key, word_of(value, key));
  Words words;
  for (const auto& item : value.items()) {
    words.push_back((value.is_object() ? item.key() + "=" : "") + word_of(item.value(), key));
  }
  if (option.name != "target" && option.name != "task") return assign(options, option, words);
  options.set(key, words.size() == 1 ? words[0] : joined_list(words));
}

/// The parser alone would keep the last of two equal keys, and follow nesting to any depth.
OptionJson parse_config(std::string_view json) {
  constexpr u64 kMostKeys = u64{1} << 16;
  std::string key;
  std::map<std::string, OptionJson> seen;
  std::set<std::string> inner_keys;
  const auto check = [&](int depth, OptionJson::parse_event_t event, OptionJson& parsed) {
    using Event = OptionJson::parse_event_t;
    if (event == Event::object_start || event == Event::array_start) {
      require(depth < 2, "{} has a value that is not a word or a number", shown(key));
    } else if (event == Event::key && depth == 1) {
      TrainOptions any;
      key = find_option(any, parsed.get<std::string>()).name;
      inner_keys.clear();
    } else if (event == Event::key) {
      const auto column = parsed.get<std::string>();
      require(inner_keys.insert(column).second, "{} has {} twice", shown(key), shown(column));
      require(inner_keys.size() <= kMostKeys, "{} has over {} entries", shown(key), kMostKeys);
    } else if (depth == 1 && !key.empty() && !parsed.is_null()) {
      require(seen.try_emplace(key, parsed).first->second == parsed,
              "{} is given twice, with different values", shown(key));
    }
    return true;
  };
  const char* const example = R"({"hidden": [256, 128]})";
  require(!trimmed(json).starts_with('['), "it must be a JSON object, such as {}", example);
  OptionJson config = OptionJson::parse(json, check, true, /*ignore_comments=*/true);
  require(config.is_object(), "it must be a JSON object, such as {}", example);
  return config;
}

}  // namespace

void TrainOptions::set(std::string_view name, std::string_view value) {
  if (name == "task" && value.find_first_of(",=") != std::string_view::npos) name = "tasks";
  const Option option = find_option(*this, name);
  assign(*this, option, is_list(option.member) ? split_list(value) : Words{std::string(value)});
}

void TrainOptions::merge_json(std::string_view json, std::string_view origin) {
  try {
    const OptionJson config = parse_config(json);
    const bool was_stored = is_stored_config(*this);
    TrainOptions alone;
    for (const auto& item : config.items()) {
      merge_entry(*this, item.key(), item.value());
      if (was_stored) merge_entry(alone, item.key(), item.value());
    }
    // A complete config overrides nothing, whatever it is put over.
    if (!was_stored || is_stored_config(alone)) overrides.clear();
  } catch (const OptionJson::exception& error) {
    const std::string_view text = error.what();
    fail(ErrorCode::bad_input, "{} is not valid JSON: {}", origin, text.substr(text.find(']') + 2));
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", origin, error.what());
  }
}

std::vector<OptionInfo> option_list() {
  TrainOptions defaults;
  std::vector<OptionInfo> list;
  for (const Option& option : options_of(defaults)) {
    list.push_back({option.name, option.value, option.group, option.help, is_list(option.member)});
  }
  return list;
}

}  // namespace weft
