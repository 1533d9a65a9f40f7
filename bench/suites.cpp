#include "weft/bench/suites.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "weft/bench/suite_file.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft::bench {
namespace {

using FieldValues = std::vector<std::string>;

CaseGrid grid_from(std::string_view text) {
  CaseGrid grid;
  for (const std::string& field : split_text(text, " ")) {
    const FieldValues halves = split_text(field, "=");
    grid.emplace_back(halves[0], split_text(halves[1], ","));
  }
  return grid;
}

/// A layer's three products in a step: its output, its input's gradient and its weights' gradient.
CaseGrid layer_products(u64 batch, u64 inputs, u64 units) {
  return grid_from(fmt::format("workload=gemm shape={0}x{2}x{1}:NN,{0}x{1}x{2}:NT,{1}x{2}x{0}:TN",
                               batch, inputs, units));
}

std::vector<Suite> built_in_suites() {
  return {
      {.name = "quick",
       .grids = {grid_from("workload=wide batch_size=32,256,1024,4096"),
                 grid_from("workload=wide embedding_size=10,100"),
                 grid_from("workload=wide mode=predict batch_size=1"),
                 grid_from("workload=dlrm batch_size=512 table_scale=0.1 samples=65536"),
                 grid_from("workload=lookup batch_size=512 table_scale=0.1 samples=16384"),
                 grid_from("workload=tabular batch_size=32,1024 samples=1000000")},
       .timing = {.seconds = 0.06}},
      {.name = "card",
       .grids = {grid_from("workload=wide batch_size=128,1024,8192,65536"),
                 grid_from("workload=dlrm,lookup,tabular,cnn,lstm,attention"),
                 grid_from("workload=wide batch_size=8192 precision=tf32,fp16,bf16"),
                 grid_from("workload=wide batch_size=1024 jobs=8 sustained=10"),
                 grid_from("workload=wide mode=quality batch_size=1024"),
                 grid_from("workload=wide mode=predict batch_size=1,8192"),
                 grid_from("workload=gemm shape=8192x256x400:NN precision=fp32,tf32,fp16,bf16"),
                 grid_from("workload=copy,upload")},
       .timing = {.seconds = 0.15},
       .selftest = true},
      {.name = "quality",
       .grids = {grid_from("workload=wide mode=quality batch_size=128,1024,8192 "
                           "precision=fp32,tf32,fp16,bf16")}},
      {.name = "embedding",
       .grids = {grid_from("workload=wide embedding_size=10,50,100,200 "
                           "batch_size=32,64,128,256,512,1024,2048,4096,8192")}},
      {.name = "ops",
       .grids = {layer_products(1024, 400, 256), layer_products(8192, 400, 256),
                 layer_products(1024, 256, 128), layer_products(2048, 512, 256),
                 layer_products(2048, 415, 512), grid_from("workload=lookup mode=predict,update"),
                 grid_from("workload=copy,upload,launch")},
       .timing = {.seconds = 0.15}},
      {.name = "scaling",
       .grids = {grid_from("workload=wide threads=1 batch_size=256,4096 "
                           "strategy=allreduce,parameter-server")},
       .timing = {.seconds = 0.15}},
      {.name = "inference",
       .grids = {grid_from("workload=wide,dlrm,tabular mode=predict batch_size=1,32,1024,8192")}},
      // Fixed steps, so that every precision ends on the same one and the losses compare.
      {.name = "precision",
       .grids = {grid_from("workload=cnn,wide,lstm,attention precision=fp32,tf32,fp16,bf16")},
       .timing = {.steps = 40}},
  };
}

void parse_field(const std::string&, const std::string& text, std::string& value) { value = text; }

template <class Number>
void parse_field(const std::string& name, const std::string& text, Number& value) {
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value);
  const bool may_be_zero = is_one_of(name, "seed threads sustained");
  require(parsed.ec == std::errc() && parsed.ptr == end && (value > 0 || may_be_zero),
          "{} must be a {}number{}, not {}", name, std::is_integral_v<Number> ? "whole " : "",
          may_be_zero ? "" : " above 0", shown(text));
}

void set_field(Case& spec, const std::string& name, const std::string& text) {
  FieldValues known;
  visit_case(spec, [&](const char* field, auto& value) {
    known.emplace_back(field);
    if (name == field) parse_field(name, text, value);
  });
  require(std::ranges::count(known, name) > 0, "a case has no field {}; its fields are {}",
          shown(name), listed(known));
}

std::vector<Case> combinations(const CaseGrid& grid) {
  constexpr std::size_t kMostCases = 10000;
  std::vector<Case> cases(1);
  for (const auto& [name, values] : grid) {
    require(!values.empty(), "{} has no values", shown(name));
    require(cases.size() * values.size() <= kMostCases, "that is over {} cases", kMostCases);
    std::vector<Case> longer;
    for (const Case& spec : cases) {
      for (const std::string& value : values) set_field(longer.emplace_back(spec), name, value);
    }
    cases = std::move(longer);
  }
  return cases;
}

}  // namespace

std::vector<std::string> suite_names() {
  std::vector<std::string> names;
  for (const Suite& suite : built_in_suites()) names.push_back(suite.name);
  return names;
}

Suite find_suite(const std::string& name) {
  for (Suite& suite : built_in_suites()) {
    if (suite.name == name) return std::move(suite);
  }
  std::error_code ignored;
  require(std::filesystem::exists(name, ignored),
          "there is no suite or file named {}; the suites are {}", name, listed(suite_names()));
  Suite suite = read_suite(name);
  for (std::size_t index = 0; index < suite.grids.size(); ++index) {
    try {
      combinations(suite.grids[index]);
    } catch (const Error& error) {
      fail(ErrorCode::bad_input, "{}: case {}: {}", name, index + 1, error.what());
    }
  }
  return suite;
}

std::vector<Case> expand(const Suite& suite, const CaseGrid& overrides) {
  std::vector<Case> cases;
  for (CaseGrid grid : suite.grids) {
    bool chosen = true;
    for (const auto& field : overrides) {
      const auto own = std::ranges::find(grid, field.first, &CaseGrid::value_type::first);
      if (own == grid.end()) {
        grid.push_back(field);
      } else if (field.first == "workload") {
        std::erase_if(own->second, [&](const std::string& workload) {
          return std::ranges::count(field.second, workload) == 0;
        });
        chosen = !own->second.empty();
      } else {
        own->second = field.second;
      }
    }
    if (chosen) std::ranges::move(combinations(grid), std::back_inserter(cases));
  }
  require(!cases.empty(), "suite {} has no case of that workload", suite.name);
  return cases;
}

}  // namespace weft::bench
