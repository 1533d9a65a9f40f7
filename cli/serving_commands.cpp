// The commands that turn a model into a file for serving.
#include "weft/cli/commands.h"
#include "weft/cli/scoring.h"
#include "weft/cli/terminal.h"
#include "weft/models/model.h"
#include "weft/models/onnx.h"
#include "weft/models/ranking/ranking_file.h"
#include "weft/models/tuning/option_values.h"
#include "weft/runtime/registry.h"
#include "weft/support/command_files.h"
#include "weft/support/fail.h"

namespace weft::cli {
namespace {

int run_quantize(const Arguments& arguments) {
  const std::string out = arguments.text("out");
  require(!out.empty(), "name the file for the smaller model with --out");
  require(arguments.has("to"), "name the tables' type with --to int8 or --to fp16");
  const ElementType type = parse_quantized("--to", arguments.text("to"));
  const OutputClaims claims =
      CommandFiles().reads(arguments.all("MODEL")).writes("the smaller model", out).claim();
  if (is_ranking_file(arguments.text("MODEL"))) {
    Recommender::load(arguments.text("MODEL"), open_device("cpu")).quantized(type).save(out);
    say(fmt::format("saved {}, with vectors of {}", out, to_string(type)));
    return 0;
  }
  const Model model = Model::load(arguments.text("MODEL"), open_device("cpu"));
  const Model smaller = model.quantized(type);
  smaller.save(out);
  const auto size = [](const Model& of) {
    return format_bytes(of.network().weight_bytes() * of.members().size());
  };
  if (model.network().table_sets().empty()) say("the model has no tables, so it is unchanged");
  say(fmt::format("saved {}: its weights take {}, and took {}", out, size(smaller), size(model)));
  return 0;
}

int run_export(const Arguments& arguments) {
  const std::string out = arguments.text("out");
  require(!out.empty(), "name the ONNX file with --out");
  const OnnxOptions options{.separate_weights = arguments.has("separate-weights"),
                            .thresholds = arguments.list("threshold")};
  const OutputClaims claims = CommandFiles()
                                  .reads(arguments.all("MODEL"))
                                  .writes("the ONNX model", out)
                                  .may_write("its weights", out + ".data")
                                  .claim();
  const OnnxSummary summary =
      is_ranking_file(arguments.text("MODEL"))
          ? export_onnx(Recommender::load(arguments.text("MODEL"), open_device("cpu")), out,
                        arguments.whole("top", RecommendOptions().top), options)
          : export_onnx(Model::load(arguments.text("MODEL"), open_device("cpu")), out, options);
  for (const std::string& line : summary.inputs) say("input  " + line);
  for (const std::string& line : summary.outputs) say("output " + line);
  say("saved " + out + (summary.weights_path.empty() ? "" : " and " + summary.weights_path));
  return 0;
}

}  // namespace

Command quantize_command() {
  return {"quantize",
          "Make a smaller model for serving, with tables of 8 or 16 bits",
          {model_argument(),
           {"to", Takes::value, "TYPE", "int8, with a scale for each row, or fp16"},
           {"out", Takes::value, "MODEL", "Where to save it"}},
          run_quantize};
}

Command export_command() {
  return {"export",
          "Save a model as ONNX, to serve it without Weft",
          {model_argument(),
           {"out", Takes::value, "FILE", "Where to save it"},
           {"top", Takes::value, "K", "Of a ranking model: how many items each user gets (10)"},
           {"separate-weights", Takes::nothing, "", "Put the weights in FILE.data, as past 2 GiB"},
           threshold_flag()},
          run_export};
}

}  // namespace weft::cli
