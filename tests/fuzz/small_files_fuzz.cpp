#include "weft/bench/report/report.h"
#include "weft/bench/results/files.h"
#include "weft/bench/suite_file.h"
#include "weft/data/idx.h"
#include "weft/models/tuning/settings.h"
#include "weft/models/vector_files.h"
#include "weft/tests/fuzz/fuzz.h"
#include "weft/tests/fuzz/scratch.h"

namespace weft::fuzz {

/// What is accepted must come back the same from what it prints.
void read_config(std::string_view json) {
  TrainOptions options;
  options.merge_json(json);
  check_options(options);
  TrainOptions again;
  try {
    again.merge_json(options.to_json());
  } catch (const Error&) {
    expect(false);
  }
  expect(again.to_json() == options.to_json());
}

/// The ids, a byte 0xff, then the numbers.
void read_vector_file(std::string_view bytes, const std::string& name) {
  const auto [ids, numbers] = cut_at(bytes, '\xff');
  scratch_file(ids_path(name), ids);
  const Vectors vectors = read_vectors(scratch_file(name, numbers));
  expect(vectors.width > 0 && vectors.values.size() == vectors.ids.size() * vectors.width);
}

void read_bench_results(std::string_view json) {
  const bench::ResultFile file = bench::read_results(scratch_file("results.json", json));
  bench::results_csv(file);
  bench::results_json(file);
  bench::report_html(bench::result_sets_of({{"results.json", file}}));
}

/// The labels, a byte 0xff, then the images.
void read_images(std::string_view bytes) {
  const auto [labels, images] = cut_at(bytes, '\xff');
  scratch_file("train-labels-idx1-ubyte", labels);
  scratch_file("train-images-idx3-ubyte", images);
  const LabelledImages read = read_idx_folder(scratch_folder());
  expect(read.train.numbers.size() == read.train.rows * read.shape.size());
  for (const float label : read.train.targets) expect(label < static_cast<float>(read.classes));
}

/// The first letter picks the parser.
void read_small_file(std::string_view bytes) {
  if (bytes.empty()) return;
  const std::string_view rest = bytes.substr(1);
  if (bytes[0] == 'c') read_config(rest);
  if (bytes[0] == 'w') read_vector_file(rest, "vectors.txt");
  if (bytes[0] == 't') read_vector_file(rest, "vectors.tsv");
  if (bytes[0] == 'r') read_bench_results(rest);
  if (bytes[0] == 's') bench::expand(bench::read_suite(scratch_file("suite.json", rest)));
  if (bytes[0] == 'i') read_images(rest);
}

}  // namespace weft::fuzz

WEFT_FUZZ_TARGET(weft::fuzz::read_small_file)
