#include "weft/models/tuning/option_table.h"

#include "weft/models/tuning/option_values.h"

namespace weft {
namespace {

constexpr double kMostRows = 1 << 24;
constexpr Range kUnits{1, 1 << 20};
constexpr Range kPositive{1e-37};  // About the least that fp32 holds.

bool has_mlp(const TrainOptions& o) { return model_name(o) != "linear" && model_name(o) != "fm"; }
bool validates(const TrainOptions& o) { return validation_fraction(o) != 0.0; }

constexpr Need kDeepModel{has_mlp, "a --model with hidden layers"};
constexpr Need kHiddenUnits{[](const TrainOptions& o) {
                              return o.columns.task == Task::ranking ||
                                     (has_mlp(o) && o.hidden != std::vector<u64>());
                            },
                            "a --model with --hidden layers"};
constexpr Need kEmbeddings{[](const TrainOptions& o) { return model_name(o) != "linear"; },
                           "a --model with embeddings"};
constexpr Need kDlrm{[](const TrainOptions& o) { return model_name(o) == "dlrm"; }, "--model dlrm"};
constexpr Need kDcn{[](const TrainOptions& o) { return model_name(o) == "dcn"; }, "--model dcn"};
constexpr Need kFtrl{[](const TrainOptions& o) {
                       return o.optimizer == OptimizerKind::ftrl ||
                              o.table_optimizer == OptimizerKind::ftrl;
                     },
                     "--optimizer ftrl or --table-optimizer ftrl"};
constexpr Need kAdaptiveTables{[](const TrainOptions& o) {
                                 return (o.table_optimizer ? o.table_optimizer : o.optimizer) !=
                                        OptimizerKind::sgd;
                               },
                               "a --table-optimizer other than sgd"};
constexpr Need kNoCross{
    [](const TrainOptions& o) { return o.columns.cross.empty() || !o.from.empty(); },
    "--cross to be left out"};
constexpr Need kValidation{validates, "--validation rows"};
constexpr Need kEarlyStopping{[](const TrainOptions& o) { return validates(o) && o.patience != 0; },
                              "--validation rows and a --patience above 0"};
constexpr Need kRandomRefit{[](const TrainOptions& o) {
                              return validation_fraction(o) > 0.0 && o.refit != false &&
                                     o.columns.split_by.empty() && o.from.empty();
                            },
                            "--refit on a --validation fraction, with no --split-by or --from"};
constexpr Need kSplit{[](const TrainOptions& o) { return !o.columns.split_by.empty(); },
                      "--split-by to name a time"};
constexpr Need kSequenceModel{
    [](const TrainOptions& o) { return model_name(o) == "attention" || model_name(o) == "lstm"; },
    "--model attention or lstm"};
constexpr Need kCheckpointFile{
    [](const TrainOptions& o) { return !(o.out + o.checkpoint + o.resume).empty(); },
    "--checkpoint or --out"};

}  // namespace

std::vector<Option> options_of(TrainOptions& options) {
  using enum Tasks;
  using enum From;
  TrainOptions& o = options;
  ColumnOptions& c = o.columns;
  // Keys of sweep journals hash the stored form, so new options go at the end of their group.
  // clang-format off
  return {
    {"Files", "format", "NAME", &o.read.format, all, fresh, "text, jsonl, libsvm, libfm, libffm or parquet"},
    {"Files", "separator", "TEXT", &o.read.separator, all, fresh, "The field separator, or 'tab'"},
    {"Files", "encoding", "NAME", &o.read.encoding, all, fresh, "Any name that iconv knows, such as utf-16, cp1251 or gbk"},
    {"Files", "decimal", "MARK", &o.read.decimal, all, fresh, "The decimal mark: . or ,"},
    {"Files", "header", "", &o.read.header, all, fresh, "Whether the first row names the columns"},
    {"Files", "skip-lines", "N", &o.read.skip_lines, all, fresh, "Lines to skip at the top"},
    {"Files", "missing", "A,B", &o.read.missing, all, kept, "Cells that mean a missing value"},

    {"Columns", "target", "COL", &c.target, targets, fixed, "The column to predict, or several, as in a,b"},
    {"Columns", "task", "NAME", &c.task, all, fixed, "binary, multiclass, multilabel, regression or ranking"},
    {"Columns", "tasks", "COL=NAME", &c.tasks, targets, fixed, "The task of each of several targets"},
    {"Columns", "loss", "[COL=]NAME", &c.loss, targets, fixed, "For regression: squared (default), poisson, tweedie:P, mae, huber[:D] or quantile:Q,Q"},
    {"Columns", "positive", "[COL=]LABEL", &c.positive, targets, fixed, "The positive class of a binary target"},
    {"Columns", "class-weight", "[COL=]LABEL=X", &c.class_weight, targets, fixed, "A class's weight in the loss, or 'balanced'"},
    {"Columns", "weight", "COL", &c.weight, all, fixed, "A column of sample weights"},
    {"Columns", "categorical", "A,B", &c.categorical, all, fixed, "Columns to read as categories (ids)"},
    {"Columns", "numeric", "A,B", &c.numeric, all, fixed, "Columns to read as numbers, or as vectors of them"},
    {"Columns", "ignore", "A,B", &c.ignore, all, fixed, "Columns to leave out, or parts of dates, as in when.month"},
    {"Columns", "dates", "A,B=dmy", &c.dates, all, fixed, "Columns of dates, with dmy or mdy if their order is unclear"},
    {"Columns", "multi-valued", "A,B=SEP", &c.multi_valued, all, fixed, "Columns whose cells list several ids"},
    {"Columns", "pooling", "[COL=]NAME", &c.pooling, all, fixed, "sum, mean or sqrtn, for multi-valued columns"},
    {"Columns", "min-count", "[COL=]N", &c.min_count, all, fixed, "Ids seen fewer than N times share the out-of-vocabulary embedding"},
    {"Columns", "hash-buckets", "[COL=]N", &c.hash_buckets, all, fixed, "Hash ids into N buckets, with no vocabulary"},
    {"Columns", "cross", "A*B,C*D", &c.cross, all, fixed, "Feature crosses: an embedding for each combination of values"},
    {"Columns", "share", "A+B,C+D", &c.share, all, fixed, "Columns that share one embedding table"},
    {"Columns", "date-parts", "[COL=]A+B", &c.date_parts, all, fixed, "The parts of a date to use: time, month, day, weekday, hour"},
    {"Columns", "split-by", "COL", &c.split_by, all, fresh, "Hold out the latest rows of a date or number, or whole groups of an id"},
    {"Columns", "text", "A,B", &c.text, all, fixed, "Columns to read as text, split into words"},

    {"Model", "preset", "NAME", &o.preset, all, fresh, "How much time the defaults spend: fast, standard or best"},
    {"Model", "model", "NAME", &o.model, all, fixed, "wide-deep, mlp, linear, fm, deepfm, dcn or dlrm; for ranking, two-tower, attention or lstm"},
    {"Model", "embedding-size", "[COL=]N", &o.embedding_size, all, fixed, "The embedding dimension, for all columns or for one", {}, kEmbeddings},
    {"Model", "hidden", "256,128", &o.hidden, all, fixed, "The hidden layers' sizes, or 'none'", kUnits, kDeepModel},
    {"Model", "bottom", "512,256", &o.bottom, targets, fixed, "dlrm: the bottom MLP's layers, on the numeric columns", kUnits, kDlrm},
    {"Model", "cross-layers", "N", &o.cross_layers, targets, fixed, "dcn: the number of cross layers (2)", {1, 64}, kDcn},
    {"Model", "number-pieces", "N", &o.number_pieces, all, fixed, "Bins in the piecewise-linear encoding of numeric columns; 0 for none", {0, 1024}},
    {"Model", "init-embeddings", "COL=FILE", &o.init_embeddings, targets, refused, "Start a table from saved vectors", {}, kEmbeddings},
    {"Model", "freeze", "A,B", &o.freeze, targets, kept, "Columns whose embeddings are not trained", {}, kEmbeddings},
    {"Model", "auto-cross", "N", &o.auto_cross, targets, fixed, "Search for up to N feature crosses, if --cross names none", {0, 64}, kNoCross},
    {"Model", "statistics", "A,A*B", &o.statistics, targets, fixed, "Target and count encoding for these ids and combinations, or 'none'"},
    {"Model", "in-range-only", "COL.PART", &o.in_range_only, targets, fixed, "Date parts to leave out for dates outside the training range, or 'none'"},
    {"Model", "ensemble", "N", &o.ensemble, targets, fixed, "Train N networks and average their predictions", {1, 1024}},

    {"Training", "validation", "FILE|FRACTION", &o.validation, all, fresh, "Validation rows, for early stopping (0.1); 0 for none"},
    {"Training", "batch-size", "N", &o.batch_size, all, kept, "Rows in each step", {1, kMostRows}},
    {"Training", "epochs", "N", &o.epochs, all, fresh, "The most passes over the data", {1, kMostRows}},
    {"Training", "patience", "N", &o.patience, targets, fresh, "Stop after N epochs with no lower validation loss; 0 never stops", {0, kMostRows}, kValidation},
    {"Training", "extra-patience", "X", &o.extra_patience, targets, fresh, "Wait for X times the best epoch's number, if that is more than --patience", {0, 1000}, kEarlyStopping},
    {"Training", "refit", "", &o.refit, all, fresh, "Choose the epochs on the validation rows, then train on all rows", {}, kValidation},
    {"Training", "max-steps", "N", &o.max_steps, all, fresh, "Stop after N steps, and save a checkpoint too"},
    {"Training", "optimizer", "NAME", &o.optimizer, all, kept, "sgd, adagrad, rowwise-adagrad, adam (default, with adagrad on the tables), adamw or ftrl"},
    {"Training", "lr", "X", &o.lr, all, fresh, "The learning rate", kPositive},
    {"Training", "weight-decay", "X", &o.weight_decay, all, kept, "Weight decay of the dense layers"},
    {"Training", "table-optimizer", "NAME", &o.table_optimizer, all, kept, "The embedding tables' optimizer, if it differs"},
    {"Training", "table-lr", "X", &o.table_lr, all, kept, "The embedding tables' learning rate, if it differs", kPositive},
    {"Training", "table-weight-decay", "X", &o.table_weight_decay, all, kept, "Weight decay of the embeddings that a batch uses"},
    {"Training", "table-epsilon", "X", &o.table_epsilon, all, kept, "The embedding optimizer's epsilon; a larger one slows rare ids", kPositive, kAdaptiveTables},
    {"Training", "l1", "X", &o.l1, all, kept, "ftrl: the L1 penalty", {}, kFtrl},
    {"Training", "dropout", "X", &o.dropout, all, kept, "The dropout rate of hidden units", {0, 0.999}, kHiddenUnits},
    {"Training", "id-dropout", "X", &o.id_dropout, all, kept, "Treat an id as unseen with probability X / (X + its count)"},
    {"Training", "clip", "X", &o.clip, all, kept, "Clip a step's gradient to this norm"},
    {"Training", "schedule", "NAME", &o.schedule, all, fresh, "The learning-rate schedule: constant (default), linear or cosine"},
    {"Training", "warmup", "N", &o.warmup, all, fresh, "Steps over which the learning rate rises"},
    {"Training", "average", "EPOCHS", &o.average, targets, kept, "Keep an exponential moving average (EMA) of the weights over this many epochs; 0 for none"},
    {"Training", "precision", "NAME", &o.precision, all, fresh, "The precision of matrix multiplications: fp32 (default), tf32, fp16 or bf16"},
    {"Training", "table-precision", "NAME", &o.table_precision, all, kept, "The embedding tables' precision: fp32 (default), or fp16 for half the memory"},
    {"Training", "forget-after", "N", &o.forget_after, targets, kept, "Drop ids that N runs with --from in a row have not seen; 0 never does", {0, 255}},
    {"Training", "seed", "N", &o.seed, all, fresh, "Seeds the split, shuffling, initial weights and dropout (0)"},
    {"Training", "validation-folds", "N", &o.validation_folds, targets, fresh, "So many members of an ensemble validate, each on other rows, and only the rest are refitted", {0, 1024}, kRandomRefit},
    {"Training", "stop-metric", "NAME", &o.stop_metric, targets, kept, "The validation metric that chooses the best epoch: the loss (default), auc, accuracy or mae", {}, kValidation},

    {"Ranking", "user", "COL", &o.ranking.user, ranking, kept, "The column of user ids"},
    {"Ranking", "item", "COL", &o.ranking.item, ranking, kept, "The column of item ids"},
    {"Ranking", "users", "FILE", &o.ranking.users, ranking, fresh, "A file of user features, one row for each user"},
    {"Ranking", "items", "FILE", &o.ranking.items, ranking, fresh, "A file of item features, one row for each item"},
    {"Ranking", "negatives", "N", &o.ranking.negatives, ranking, fresh, "The negative items that are sampled for each batch", kUnits},
    {"Ranking", "temperature", "X", &o.ranking.temperature, ranking, kept, "The softmax temperature, which divides the cosine", {0.02}},
    {"Ranking", "recency", "X", &o.ranking.recency, ranking, kept, "With --split-by, a user's nth latest item has the weight n^-X", {0, 4}, kSplit},
    {"Ranking", "trend", "X", &o.ranking.trend, ranking, kept, "How much an item's popularity of now adds to its score; 0 for nothing", {0, 100}, kSplit},
    {"Ranking", "window", "N", &o.ranking.window, ranking, fixed, "attention and lstm: how many of a user's latest items they read", {1, 4096}, kSequenceModel},
    {"Ranking", "blocks", "N", &o.ranking.blocks, ranking, fixed, "attention and lstm: the number of residual blocks", {1, 64}, kSequenceModel},

    {"Run", "out", "MODEL", &o.out, all, fresh, "Where to save the model"},
    {"Run", "from", "MODEL", &o.from, all, fresh, "Warm start: continue training this model on new rows"},
    {"Run", "backend", "NAME[:N]", &o.backend, all, fresh, "The device, or several to train on, as in cuda:0,cuda:1 or cuda:all; overrides WEFT_BACKEND"},
    {"Run", "threads", "N", &o.threads, all, fresh, "Host threads (every core)", {0, 1024}},
    {"Run", "log", "FILE", &o.log, all, fresh, "Write each epoch's metrics as JSON Lines"},
    {"Run", "cache", "DIR", &o.cache, targets, fresh, "Keep the encoded rows on disk, and reuse them"},
    {"Run", "checkpoint", "FILE", &o.checkpoint, all, fresh, "Save a checkpoint here after every epoch"},
    {"Run", "checkpoint-every", "N", &o.checkpoint_every, all, fresh, "Also save one every N steps", {}, kCheckpointFile},
    {"Run", "resume", "FILE", &o.resume, all, fresh, "Resume from a checkpoint (MODEL.checkpoint)"},
  };
  // clang-format on
}

}  // namespace weft
