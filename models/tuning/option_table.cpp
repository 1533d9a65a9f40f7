#include "weft/models/tuning/option_table.h"

namespace weft {

std::vector<Option> options_of(TrainOptions& options) {
  TrainOptions& o = options;
  ColumnOptions& c = o.columns;
  // clang-format off
  return {
    {"Files", "format", "NAME", &o.read.format, "text, jsonl, libsvm, libfm, libffm or parquet"},
    {"Files", "separator", "TEXT", &o.read.separator, "The field separator, or 'tab'"},
    {"Files", "encoding", "NAME", &o.read.encoding, "Any name that iconv knows, such as utf-16, cp1251 or gbk"},
    {"Files", "decimal", "MARK", &o.read.decimal, "The decimal mark: . or ,"},
    {"Files", "header", "", &o.read.header, "Whether the first row names the columns"},
    {"Files", "skip-lines", "N", &o.read.skip_lines, "Lines to skip at the top"},
    {"Files", "missing", "A,B", &o.read.missing, "Cells that mean a missing value"},

    {"Columns", "target", "COL", &c.target, "The column to predict, or several, as in a,b"},
    {"Columns", "task", "NAME", &c.task, "binary, multiclass, multilabel, regression or ranking"},
    {"Columns", "tasks", "COL=NAME", &c.tasks, "The task of each of several targets"},
    {"Columns", "loss", "[COL=]NAME", &c.loss, "For regression: squared (default), poisson, tweedie:P, mae, huber[:D] or quantile:Q,Q"},
    {"Columns", "positive", "[COL=]LABEL", &c.positive, "The positive class of a binary target"},
    {"Columns", "class-weight", "[COL=]LABEL=X", &c.class_weight, "A class's weight in the loss, or 'balanced'"},
    {"Columns", "weight", "COL", &c.weight, "A column of sample weights"},
    {"Columns", "categorical", "A,B", &c.categorical, "Columns to read as categories (ids)"},
    {"Columns", "numeric", "A,B", &c.numeric, "Columns to read as numbers"},
    {"Columns", "ignore", "A,B", &c.ignore, "Columns to leave out, or parts of dates, as in when.month"},
    {"Columns", "dates", "A,B=dmy", &c.dates, "Columns of dates, with dmy or mdy if their order is unclear"},
    {"Columns", "multi-valued", "A,B=SEP", &c.multi_valued, "Columns whose cells list several ids"},
    {"Columns", "pooling", "[COL=]NAME", &c.pooling, "sum or mean, for multi-valued columns"},
    {"Columns", "min-count", "[COL=]N", &c.min_count, "Ids seen fewer than N times share the out-of-vocabulary embedding"},
    {"Columns", "hash-buckets", "[COL=]N", &c.hash_buckets, "Hash ids into N buckets, with no vocabulary"},
    {"Columns", "cross", "A*B,C*D", &c.cross, "Feature crosses: an embedding for each combination of values"},
    {"Columns", "share", "A+B,C+D", &c.share, "Columns that share one embedding table"},
    {"Columns", "date-parts", "[COL=]A+B", &c.date_parts, "The parts of a date to use: time, month, day, weekday, hour"},
    {"Columns", "split-by", "COL", &c.split_by, "Hold out the latest rows of a date or number, or whole groups of an id"},

    {"Model", "preset", "NAME", &o.preset, "How much time the defaults spend: fast, standard or best"},
    {"Model", "model", "NAME", &o.model, "wide-deep (default), mlp, linear, fm, deepfm, dcn or dlrm"},
    {"Model", "embedding-size", "[COL=]N", &o.embedding_size, "The embedding dimension, for all columns or for one"},
    {"Model", "hidden", "256,128", &o.hidden, "The hidden layers' sizes, or 'none'"},
    {"Model", "bottom", "512,256", &o.bottom, "dlrm: the bottom MLP's layers, on the numeric columns"},
    {"Model", "cross-layers", "N", &o.cross_layers, "dcn: the number of cross layers (2)"},
    {"Model", "number-pieces", "N", &o.number_pieces, "Bins in the piecewise-linear encoding of numeric columns; 0 for none"},
    {"Model", "init-embeddings", "COL=FILE", &o.init_embeddings, "Start a table from saved vectors"},
    {"Model", "freeze", "A,B", &o.freeze, "Columns whose embeddings are not trained"},
    {"Model", "auto-cross", "N", &o.auto_cross, "Search for up to N feature crosses, unless --cross names some"},
    {"Model", "statistics", "A,A*B", &o.statistics, "Ids and combinations whose count and mean target are inputs, or 'none'"},
    {"Model", "in-range-only", "COL.PART", &o.in_range_only, "Date parts to leave out for dates outside the training range, or 'none'"},
    {"Model", "ensemble", "N", &o.ensemble, "Train N networks and average their predictions"},

    {"Training", "validation", "FILE|FRACTION", &o.validation, "Validation rows, for early stopping (0.1); 0 for none"},
    {"Training", "batch-size", "N", &o.batch_size, "Rows in each step"},
    {"Training", "epochs", "N", &o.epochs, "The most passes over the data"},
    {"Training", "patience", "N", &o.patience, "Stop after N epochs with no lower validation loss; 0 never stops"},
    {"Training", "extra-patience", "X", &o.extra_patience, "Wait for X times the best epoch's number, if that is more than --patience"},
    {"Training", "refit", "", &o.refit, "Find the number of epochs on the validation rows, then train on all rows"},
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
    {"Training", "table-precision", "NAME", &o.table_precision, "Of the embedding tables: fp32 (default), or fp16 for half the memory"},
    {"Training", "forget-after", "N", &o.forget_after, "With --from: drop ids that N such runs in a row have not seen; 0 never does"},
    {"Training", "seed", "N", &o.seed, "Seeds the split, shuffling, initial weights and dropout (0)"},

    {"Ranking", "user", "COL", &o.ranking.user, "The column that says who"},
    {"Ranking", "item", "COL", &o.ranking.item, "The column that says what they chose"},
    {"Ranking", "users", "FILE", &o.ranking.users, "More columns about the users, a row for each"},
    {"Ranking", "items", "FILE", &o.ranking.items, "More columns about the items, a row for each"},
    {"Ranking", "negatives", "N", &o.ranking.negatives, "The random items that a batch is set against"},
    {"Ranking", "temperature", "X", &o.ranking.temperature, "What cosines are divided by in the softmax"},
    {"Ranking", "recency", "X", &o.ranking.recency, "With --split-by, a user's nth latest item has the weight n^-X"},

    {"Run", "out", "MODEL", &o.out, "Where to save the model"},
    {"Run", "from", "MODEL", &o.from, "Go on from this model, with new rows"},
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

}  // namespace weft
