#include "weft/models/options.h"

#include <algorithm>
#include <variant>

#include "weft/models/tuning/option_values.h"
#include "weft/support/fail.h"
#include "weft/support/json.h"
#include "weft/support/text.h"

namespace weft {
namespace {

using OptionJson = nlohmann::ordered_json;
using Words = std::vector<std::string>;

using Member =
    std::variant<std::string*, u64*, double*, Words*, std::vector<u64>*, Schedule*, Precision*,
                 std::optional<bool>*, std::optional<u64>*, std::optional<double>*,
                 std::optional<Words>*, std::optional<std::vector<u64>>*, std::optional<Task>*,
                 std::optional<OptimizerKind>*>;

struct Option {
  std::string_view group;
  std::string_view name;
  std::string_view value;
  Member member;
  std::string_view help;
};

/// The one list of options: flags, config keys, help and the APIs all come from it.
std::vector<Option> options_of(TrainOptions& o) {
  ColumnOptions& c = o.columns;
  // clang-format off
  return {
    {"Files", "format", "NAME", &o.read.format, "text, libsvm, libfm, libffm or parquet"},
    {"Files", "separator", "TEXT", &o.read.separator, "The field separator, or 'tab'"},
    {"Files", "encoding", "NAME", &o.read.encoding, "utf-8, utf-16 or latin-1"},
    {"Files", "decimal", "MARK", &o.read.decimal, "The decimal mark: . or ,"},
    {"Files", "header", "", &o.read.header, "Whether the first row names the columns"},
    {"Files", "skip-lines", "N", &o.read.skip_lines, "Lines to skip at the top"},
    {"Files", "missing", "A,B", &o.read.missing, "Cells that mean a missing value"},

    {"Columns", "target", "COL", &c.target, "The column to predict"},
    {"Columns", "task", "NAME", &c.task, "binary, multiclass or regression"},
    {"Columns", "weight", "COL", &c.weight, "A column of sample weights"},
    {"Columns", "categorical", "A,B", &c.categorical, "Columns to read as categories (ids)"},
    {"Columns", "numeric", "A,B", &c.numeric, "Columns to read as numbers"},
    {"Columns", "ignore", "A,B", &c.ignore, "Columns to leave out"},
    {"Columns", "dates", "A,B", &c.dates, "Columns to split into parts of a date"},
    {"Columns", "multi-valued", "A,B=SEP", &c.multi_valued, "Columns whose cells list several ids"},
    {"Columns", "pooling", "[COL=]NAME", &c.pooling, "sum or mean, for multi-valued columns"},
    {"Columns", "min-count", "[COL=]N", &c.min_count, "Ids seen fewer than N times share the out-of-vocabulary embedding"},
    {"Columns", "hash-buckets", "[COL=]N", &c.hash_buckets, "Hash ids into N buckets, with no vocabulary"},
    {"Columns", "cross", "A*B,C*D", &c.cross, "Feature crosses: an embedding for each combination of values"},
    {"Columns", "share", "A+B,C+D", &c.share, "Columns that share one embedding table"},

    {"Model", "model", "NAME", &o.model, "wide-deep (default), mlp, linear, fm, deepfm, dcn or dlrm"},
    {"Model", "embedding-size", "[COL=]N", &o.embedding_size, "The embedding dimension, for all columns or for one"},
    {"Model", "hidden", "256,128", &o.hidden, "The hidden layers' sizes, or 'none'"},
    {"Model", "bottom", "512,256", &o.bottom, "dlrm: the bottom MLP's layers, on the numeric columns"},
    {"Model", "cross-layers", "N", &o.cross_layers, "dcn: the number of cross layers (2)"},
    {"Model", "number-pieces", "N", &o.number_pieces, "Bins in the piecewise-linear encoding of numeric columns; 0 for none"},
    {"Model", "init-embeddings", "COL=FILE", &o.init_embeddings, "Start a table from saved vectors"},
    {"Model", "freeze", "A,B", &o.freeze, "Columns whose embeddings are not trained"},
    {"Model", "auto-cross", "N", &o.auto_cross, "Search for up to N feature crosses, unless --cross names some"},
    {"Model", "ensemble", "N", &o.ensemble, "Train N networks and average their predictions"},

    {"Training", "validation", "FILE|FRACTION", &o.validation, "Validation rows, for early stopping (0.1); 0 for none"},
    {"Training", "batch-size", "N", &o.batch_size, "Rows in each step"},
    {"Training", "epochs", "N", &o.epochs, "The most passes over the data"},
    {"Training", "patience", "N", &o.patience, "Stop after N epochs with no lower validation loss; 0 never stops"},
    {"Training", "max-steps", "N", &o.max_steps, "Stop after N steps, and save a checkpoint too"},
    {"Training", "optimizer", "NAME", &o.optimizer, "sgd, adagrad, rowwise-adagrad, adam, adamw or ftrl"},
    {"Training", "lr", "X", &o.lr, "The learning rate"},
    {"Training", "weight-decay", "X", &o.weight_decay, "Weight decay of the dense layers"},
    {"Training", "table-optimizer", "NAME", &o.table_optimizer, "The embedding tables' optimizer, if it differs"},
    {"Training", "table-lr", "X", &o.table_lr, "The embedding tables' learning rate, if it differs"},
    {"Training", "table-weight-decay", "X", &o.table_weight_decay, "Weight decay of the embeddings that a batch uses"},
    {"Training", "table-epsilon", "X", &o.table_epsilon, "The embedding optimizer's epsilon; a larger one slows rare ids"},
    {"Training", "l1", "X", &o.l1, "ftrl: the L1 penalty"},
    {"Training", "dropout", "X", &o.dropout, "The dropout rate of hidden units"},
    {"Training", "id-dropout", "X", &o.id_dropout, "Treat an id as unseen with probability X / (X + its count)"},
    {"Training", "clip", "X", &o.clip, "Clip a step's gradient to this norm"},
    {"Training", "schedule", "NAME", &o.schedule, "The learning-rate schedule: constant (default), linear or cosine"},
    {"Training", "warmup", "N", &o.warmup, "Steps over which the learning rate rises"},
    {"Training", "average", "EPOCHS", &o.average, "Keep a moving average of the weights over this many epochs; 0 for none"},
    {"Training", "precision", "NAME", &o.precision, "Of matrix products: fp32 (default), tf32, fp16 or bf16"},
    {"Training", "seed", "N", &o.seed, "Seeds the split, shuffling, initial weights and dropout (0)"},

    {"Run", "out", "MODEL", &o.out, "Where to save the model"},
    {"Run", "backend", "NAME[:N]", &o.backend, "The device; overrides WEFT_BACKEND"},
    {"Run", "threads", "N", &o.threads, "Host threads (every core)"},
    {"Run", "log", "FILE", &o.log, "Write each epoch's metrics as JSON Lines"},
    {"Run", "cache", "DIR", &o.cache, "Keep the encoded rows on disk, and reuse them"},
    {"Run", "checkpoint", "FILE", &o.checkpoint, "Save a checkpoint here after every epoch"},
    {"Run", "checkpoint-every", "N", &o.checkpoint_every, "Also save one every N steps"},
    {"Run", "resume", "FILE", &o.resume, "Resume from a checkpoint (MODEL.checkpoint)"},
  };
  // clang-format on
}

template <class T>
constexpr bool kIsOptional = false;
template <class T>
constexpr bool kIsOptional<std::optional<T>> = true;

bool is_list(const Member& member) {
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

/// Null for a member that is not set.
template <class T>
OptionJson json_of(const T& value) {
  if constexpr (kIsOptional<T>) {
    if (!value) return nullptr;
    const OptionJson inner = json_of(*value);
    return inner.is_null() ? OptionJson::array() : inner;
  } else if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    return value.empty() ? OptionJson() : OptionJson(value);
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

void assign(const Option& option, const Words& words) {
  const std::string flag = fmt::format("--{}", option.name);
  require(words.size() == 1 || is_list(option.member), "{} takes one value, not a list", flag);
  std::visit([&]<class T>(T* member) { *member = parse_words<T>(flag, words); }, option.member);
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
  assign(option, words);
}

}  // namespace

void TrainOptions::set(std::string_view name, std::string_view value) {
  const Option option = find_option(*this, name);
  assign(option, is_list(option.member) ? split_list(value) : Words{std::string(value)});
}

void TrainOptions::merge_json(std::string_view json, std::string_view origin) {
  try {
    const OptionJson config = OptionJson::parse(json, nullptr, true, /*ignore_comments=*/true);
    require(config.is_object(), "it must be a JSON object, such as {{\"hidden\": [256, 128]}}");
    for (const auto& item : config.items()) merge_entry(*this, item.key(), item.value());
  } catch (const OptionJson::exception& error) {
    const std::string_view text = error.what();
    fail(ErrorCode::bad_input, "{} is not valid JSON: {}", origin, text.substr(text.find(']') + 2));
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", origin, error.what());
  }
}

std::string TrainOptions::to_json() const {
  TrainOptions copy = *this;
  std::string text;
  for (const Option& option : options_of(copy)) {
    const OptionJson value =
        std::visit([](const auto* member) { return json_of(*member); }, option.member);
    if (option.group == "Run" || value.is_null()) continue;
    // A line for each option, which reads and compares better than a line for each list entry.
    text += fmt::format("{}  \"{}\": {}", text.empty() ? "" : ",\n", option.name,
                        value.dump(-1, ' ', false, OptionJson::error_handler_t::replace));
  }
  return "{\n" + text + "\n}";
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
