#include <fmt/format.h>

#include "weft/bench/profile/device_idle.h"
#include "weft/bench/request.h"
#include "weft/bench/results/describe.h"
#include "weft/bench/results/files.h"
#include "weft/bench/results/printout.h"
#include "weft/bench/results/verdict.h"
#include "weft/bench/scaling.h"
#include "weft/cli/commands.h"
#include "weft/cli/option_flags.h"
#include "weft/cli/ranks.h"
#include "weft/cli/terminal.h"
#include "weft/models/training/run_output.h"
#include "weft/support/atomic_file.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft::cli {
namespace {

/// The training options that apply to the user's own file.
std::vector<Flag> own_file_flags() {
  std::vector<Flag> flags{{"config", Takes::values, "FILE", "A JSON object of training options"}};
  add_option_flags(flags, {"Files", "Columns", "Model", "Training"});
  std::erase_if(flags, [](const Flag& flag) {
    return is_one_of(
        flag.name,
        "embedding-size batch-size precision table-precision seed epochs patience max-steps "
        "schedule warmup ensemble auto-cross init-embeddings");
  });
  for (Flag& flag : flags) flag.group = "With a FILE of your own, as for `weft train`";
  return flags;
}

bench::Request bench_request(const Arguments& arguments) {
  std::map<std::string, std::vector<std::string>> for_training;
  for (const Flag& flag : own_file_flags()) {
    if (arguments.has(flag.name)) for_training[flag.name] = arguments.all(flag.name);
  }
  bench::Request request{.options = apply_option_flags(Arguments(std::move(for_training)))};
  for (const OptionInfo& option : bench::request_options()) {
    const std::string name(option.name);
    if (!arguments.has(name)) continue;
    request.set(name, option.is_list ? fmt::format("{}", fmt::join(arguments.all(name), ","))
                                     : arguments.text(name));
  }
  if (arguments.has("trace")) request.profile = true;
  if (arguments.has("FILE"))
    request.source = Source{.paths = arguments.all("FILE"), .read = request.options.read};
  return request;
}

std::string case_on_device(const bench::Result& result) {
  return printable(bench::describe(result.spec)) + " on " + result.device_id();
}

std::string results_text(const bench::ResultFile& file, bool as_markdown) {
  const std::vector<bench::Result>& results = file.results;
  const std::vector<bench::ResultSet> runs = bench::result_sets_of({{"", file}});
  std::vector<std::string> devices;
  for (const bench::ResultSet& run : runs) {
    const bench::Result& first = run.results.front();
    std::vector<std::string> facts{first.device, memory_text(run),
                                   counted(first.spec.threads, "host thread")};
    // Whoever reads an issue does not know the machine.
    if (as_markdown) {
      facts.insert(facts.end(), {first.driver, first.libraries, first.gpu ? first.host_cpu : "",
                                 "Weft " + first.weft_version + " " + first.commit});
    }
    std::erase(facts, "");
    devices.push_back(first.device_id() + ": " + listed(facts));
  }
  bench::Printout out(as_markdown);
  out.lines(devices);
  const TextTable scaling = bench::scaling_table(results);
  out.table(scaling.rows.empty() ? bench::results_table(results) : scaling);
  out.lines(scaling.rows.empty() ? bench::results_notes(results) : bench::scaling_notes(results));
  out.table(score_table(runs));
  for (const bench::Result& result : results) {
    if (!result.profile) continue;
    out.lines({case_on_device(result)});
    out.verbatim(profile_text(*result.profile) +
                 (result.device_idle_share ? queue_text(result) + "\n" : ""));
  }
  return out.text();
}

/// A case that does not fit a device is an answer. A wrong one, or none at all, is a failure.
int bench_status(const bench::ResultFile& file) {
  bool failed = std::ranges::none_of(file.results, &bench::Result::timed);
  for (const bench::Result& result : file.results) {
    if (!result.timed()) say(fmt::format("{}: {}", case_on_device(result), result.message));
    if (result.disturbed)
      say(fmt::format("warning: {} is disturbed: {}", case_on_device(result), result.disturbance));
    failed = failed || result.status == bench::kWrong || result.status == bench::kFailed;
  }
  if (file.complete) return failed ? 1 : 0;
  say("weft: interrupted after " + counted(file.results.size(), "result"));
  return interrupt_status();
}

int run_bench(const Arguments& arguments, Communicator* job) {
  const bench::Request request = bench_request(arguments);
  if (job != nullptr && job->rank() > 0) {
    bench::run_benchmark(request, {.job = job});
    return 0;
  }
  require(arguments.has("json") + arguments.has("csv") + arguments.has("markdown") <= 1,
          "choose one of --json, --csv and --markdown");
  CommandFiles files =
      files_of_run({.paths = arguments.all("FILE")}, without_outputs(request.options));
  files.reads(arguments.all("config")).reads({request.suite, request.like});
  for (const std::string flag : {"out", "trace", "write-data", "write-suite"}) {
    require(!arguments.has(flag) || !arguments.text(flag).empty(), "--{} needs a path", flag);
    files.writes("--" + flag, arguments.text(flag));
  }
  const OutputClaims claims = files.claim();
  const auto note = [](const std::string& line) { say(printable(line)); };
  if (arguments.has("write-suite")) {
    bench::write_suite(request, arguments.text("write-suite"), {.note = note});
    say("saved " + arguments.text("write-suite"));
    return 0;
  }
  if (arguments.has("write-data")) {
    bench::write_workload_rows(request, arguments.text("write-data"));
    return 0;
  }

  if (const u32 ranks = bench::ranks_needed(request); ranks > 1 && job == nullptr)
    restart_as_ranks(ranks);

  const std::string out = arguments.text("out");
  const auto save = [&](const bench::ResultFile& file) {
    if (out.empty() || (file.results.empty() && !file.diagnosis)) return;
    write_text_file(out, out.ends_with(".csv") ? results_csv(file) : results_json(file));
  };
  bench::Trace trace;
  bench::RunHooks hooks{
      .interrupted = interrupted, .note = note, .program = "/proc/self/exe", .job = job};
  if (arguments.has("trace")) hooks.trace = &trace;
  hooks.progress = [&](const bench::ResultFile& file) {
    // A pipe or a terminal cannot take back what it was given.
    if (!out.starts_with("/dev/")) save(file);
  };
  hooks.status = [](const std::string& line) { show_status(printable(line)); };
  if (job == nullptr) catch_interrupts();
  const bench::ResultFile file = bench::run_benchmark(request, hooks);
  show_status("");
  save(file);
  if (arguments.has("trace")) write_text_file(arguments.text("trace"), trace_json(trace));
  if (arguments.has("json")) {
    print(results_json(file));
  } else {
    print(arguments.has("csv") ? results_csv(file) : results_text(file, arguments.has("markdown")));
  }
  flush_output();
  return bench_status(file);
}

}  // namespace

Command bench_command() {
  std::vector<Flag> flags{
      {"FILE", Takes::any_arguments, "", "Rows of your own, to measure in place of the workloads"}};
  for (const OptionInfo& option : bench::request_options()) flags.push_back(flag_for(option));
  flags.insert(
      flags.end(),
      {{"json", Takes::nothing, "", "Print JSON", "Output"},
       {"csv", Takes::nothing, "", "Print CSV", "Output"},
       {"markdown", Takes::nothing, "", "Print Markdown, for pasting into an issue", "Output"},
       {"out", Takes::value, "FILE", "Save the results as they come, as JSON or FILE.csv",
        "Output"},
       {"trace", Takes::value, "FILE", "Profile, and write a Chrome trace", "Output"},
       {"write-data", Takes::value, "FILE", "Only write the workload's rows, as CSV", "Output"},
       {"write-suite", Takes::value, "FILE",
        "Only save the cases, as a suite with no id, name or weight in it", "Output"}});
  std::ranges::move(own_file_flags(), std::back_inserter(flags));
  return {"bench", "Measure each device on identical, verified work", flags,
          as_rank_if_launched(run_bench)};
}

}  // namespace weft::cli
