#include <numeric>

#include "weft/cli/commands.h"
#include "weft/cli/csv_output.h"
#include "weft/cli/scoring.h"
#include "weft/cli/terminal.h"
#include "weft/models/ranking/ranking_file.h"
#include "weft/models/ranking/ranking_settings.h"
#include "weft/models/ranking/user_set.h"
#include "weft/models/store/vector_rows.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/registry.h"
#include "weft/support/command_files.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"
#include "weft/support/units.h"

namespace weft::cli {
namespace {

Flag column_argument() { return {"COLUMN", Takes::argument, "", "One of its id columns"}; }

std::string info_text(const ModelDescription& model) {
  const u64 weights =
      network_for(model.architecture, model.schema).weight_count() * model.members.size();
  std::string text = fmt::format("model: {} with {} weights", model.architecture.name, weights);
  // A network of the user's own was trained by their program, of which the file knows nothing.
  const bool is_own = !model.architecture.layers.empty();
  text += is_own ? ", built in C++\n" : fmt::format(", trained on {} rows\n", model.train_rows);
  if (model.architecture.table_precision != ElementType::fp32)
    text += fmt::format("tables: {}\n", to_string(model.architecture.table_precision));
  for (const std::string& line : model.schema.describe()) text += "  " + escaped(line) + '\n';
  if (is_own) return text + "layers: " + escaped(model.architecture.layers);
  for (const MemberSummary& member : model.members) {
    text += fmt::format("training: {} epochs, {} steps", member.epochs, member.steps);
    if (member.best_epoch > 0)
      text += fmt::format("; kept epoch {}, validation", member.best_epoch);
    for (const auto& [name, value] : member.validation.named())
      text += fmt::format(" {} {}", escaped(name), as_figure(value, 4));
    text += '\n';
  }
  return text + "config: " + escaped(model.options.to_json(), "\n");
}

std::string info_text(const RankingModel& model) {
  const Catalogue& catalogue = *model.catalogue;
  std::string text = fmt::format(
      "model: {}, trained on {} of {} with {}\ntables: {}\ntraining: {}",
      describe_model(model.options),
      counted(std::reduce(model.popularity.begin(), model.popularity.end(), u64{0}), "interaction"),
      counted(model.population, "user"), counted(catalogue.items.size(), "item"),
      to_string(model.vectors.items.type()), counted(model.training.steps, "step"));
  if (const Metrics& validation = model.training.validation; !validation.others.empty()) {
    text += fmt::format("; validation recall@{0} {1:.4f} ndcg@{0} {2:.4f}", kValidationTop,
                        validation.find("recall").value_or(0), validation.find("ndcg").value_or(0));
  }
  if (model.trend) {
    text +=
        fmt::format("\ntrend: popularity halves in {:.3g} units of {}, which are seconds for dates",
                    model.trend.half_life, shown(model.options.columns.split_by));
  }
  text += catalogue.users.size() == 0
              ? "\npersonal data: none; it is a copy with no users and no histories"
              : "\npersonal data: the file holds every user's id and history; `weft edit "
                "--no-histories` makes a copy for sharing";
  if (!catalogue.retired.empty()) text += "\nretired: " + counted(catalogue.retired.size(), "item");
  return text + "\nconfig: " + escaped(model.options.to_json(), "\n");
}

int run_info(const Arguments& arguments) {
  const std::string path = arguments.text("MODEL");
  CommandFiles().reads({path}).check();
  const auto tell = [&](const auto& model, const std::string& json) {
    print((arguments.has("config") ? model.options.to_json()
           : arguments.has("json") ? json
                                   : info_text(model)) +
          "\n");
    return 0;
  };
  if (is_ranking_file(path)) {
    const Recommender model = Recommender::load(path, open_device("cpu"));
    return tell(model.state(), model.to_json());
  }
  const ModelDescription model = Model::describe(path);
  return tell(model, to_json(model));
}

VectorRows column_vectors(const Arguments& arguments) {
  const std::string path = arguments.text("MODEL");
  const std::string column = arguments.text("COLUMN");
  return is_ranking_file(path) ? vector_rows(Recommender::load(path, open_device("cpu")), column)
                               : VectorRows::of(path, column);
}

int run_embeddings(const Arguments& arguments) {
  const std::string out = arguments.text("out");
  require(!out.empty(), "name the file for the vectors with --out");
  VectorFormat format = vector_format_of(out);
  if (arguments.has("format")) {
    format = static_cast<VectorFormat>(
        parse_choice("--format", arguments.text("format"), {"tsv", "word2vec", "npy"}));
  }
  const bool ids_apart = format != VectorFormat::word2vec;
  const OutputClaims claims = CommandFiles()
                                  .reads(arguments.all("MODEL"))
                                  .writes("the vectors", out)
                                  .writes("their ids", ids_apart ? ids_path(out) : "")
                                  .claim();
  const VectorRows vectors = column_vectors(arguments);
  write_vectors(out, format, vectors);
  say(fmt::format("saved {} vectors of size {} to {}{}", vectors.count, vectors.width, out,
                  ids_apart ? ", and their ids to " + ids_path(out) : ""));
  return 0;
}

std::vector<Neighbor> neighbors_of(const Arguments& arguments) {
  const std::string path = arguments.text("MODEL");
  const RecommendOptions options{.top = arguments.whole("count", 10),
                                 .where = arguments.all("where")};
  if (is_ranking_file(path)) {
    return Recommender::load(path, open_device("cpu"))
        .neighbors(arguments.text("COLUMN"), arguments.text("ID"), options);
  }
  require(options.where.empty(), "--where is for a model of --task ranking");
  return nearest_neighbors(column_vectors(arguments), arguments.text("ID"), options.top);
}

int run_neighbors(const Arguments& arguments) {
  CommandFiles().reads(arguments.all("MODEL")).check();
  const std::vector<Neighbor> nearest = neighbors_of(arguments);
  const auto cell = cell_writer(arguments);
  print("id,similarity\n");
  for (const Neighbor& neighbor : nearest)
    print(fmt::format("{},{:.6f}\n", cell(neighbor.id), neighbor.similarity));
  return 0;
}

}  // namespace

Command info_command() {
  return {
      "info",
      "Describe a model, and print the config that reproduces it",
      {model_argument(),
       {"config", Takes::nothing, "", "Print the config alone, as `weft train --config` takes it"},
       {"json", Takes::nothing, "", "Print JSON"}},
      run_info};
}

Command embeddings_command() {
  return {"embeddings",
          "Save a column's vectors with their ids",
          {model_argument(),
           column_argument(),
           {"out", Takes::value, "FILE", "Where to save them"},
           {"format", Takes::value, "NAME", "tsv, word2vec or npy (by the file's ending)"}},
          run_embeddings};
}

Command neighbors_command() {
  return {"neighbors",
          "List the ids whose vectors are nearest to one id's, as CSV",
          {model_argument(),
           column_argument(),
           {"ID", Takes::argument, "", "The id to start from"},
           {"count", Takes::value, "N", "How many to list (10)"},
           {"where", Takes::values, "COL=X", "Of a recommender's items: filter on a side column"},
           spreadsheet_flag()},
          run_neighbors};
}

}  // namespace weft::cli
