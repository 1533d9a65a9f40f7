#include "weft/cli/commands.h"
#include "weft/cli/scoring.h"
#include "weft/cli/terminal.h"
#include "weft/models/onnx.h"
#include "weft/models/ranking/ranking_file.h"
#include "weft/runtime/registry.h"
#include "weft/support/command_files.h"
#include "weft/support/fail.h"

namespace weft::cli {
namespace {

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

Command export_command() {
  return {"export",
          "Save a model as ONNX, to serve it without Weft",
          {{"MODEL", Takes::argument, "", "A model that `weft train` saved"},
           {"out", Takes::value, "FILE", "Where to save it"},
           {"top", Takes::value, "K", "Of a ranking model: how many items each user gets (10)"},
           {"separate-weights", Takes::nothing, "", "Put the weights in FILE.data, as past 2 GiB"},
           threshold_flag()},
          run_export};
}

}  // namespace weft::cli
