#include "weft/data/idx.h"

#include "weft/tests/data/idx_files.h"
#include "weft/tests/data/loading.h"

namespace weft::test {
namespace {

struct ImageFolder {
  ImageFolder() {
    dir.write("train-images-idx3-ubyte", images);
    dir.write("train-labels-idx1-ubyte", labels);
  }

  /// The error once one file is replaced.
  std::string error_with(std::string_view name, std::string_view bytes) const {
    dir.write(name, bytes);
    return error_of([&] { read_idx_folder(dir.path()); });
  }

  TempDir dir;
  std::string images = idx_bytes({2, 1, 3}, {0, 51, '\xff', 102, 0, 0});
  std::string labels = idx_bytes({2}, {3, 0});
};

}  // namespace

TEST_CASE_FIXTURE(ImageFolder, "IDX images are read under each of their usual names") {
  CHECK(read_idx_folder(dir.path()).test.rows == 0);
  const TempDir other;
  other.write("emnist-train-images.idx3-ubyte.gz", gzipped(images));
  other.write("emnist-train-labels-idx1-ubyte", labels);
  other.write("emnist-train-labels-idx1-ubyte.gz", gzipped(labels));
  other.write("emnist-test-images-idx3-ubyte", idx_bytes({1, 1, 3}, "abc"));
  other.write("emnist-test-labels-idx1-ubyte", idx_bytes({1}, "\2"));
  for (const TempDir* folder : {&std::as_const(dir), &other}) {
    const LabelledImages read = read_idx_folder(folder->path());
    CHECK(read.shape.height == 1);
    CHECK(read.shape.width == 3);
    CHECK(read.classes == 4);
    CHECK(std::ranges::equal(read.train.numbers, std::vector{0.F, .2F, 1.F, .4F, 0.F, 0.F}));
    CHECK(std::ranges::equal(read.train.targets, std::vector{3.F, 0.F}));
  }
  const LabelledImages with_test = read_idx_folder(other.path());
  CHECK(std::ranges::equal(with_test.test.targets, std::vector{2.F}));
}

TEST_CASE_FIXTURE(ImageFolder, "a damaged IDX file is named, with its fault") {
  const char* name = "train-images-idx3-ubyte";
  for (const std::string& whole : {images, gzipped(images)}) {
    for (std::size_t size = 0; size < whole.size(); ++size)
      CHECK_CONTAINS(error_with(name, whole.substr(0, size)), name);
  }
  CHECK_CONTAINS(error_with(name, images.substr(0, 20)), "holds 4 of the 6 bytes that 2x1x3 needs");
  CHECK_CONTAINS(error_with(name, images + "x"), "goes on after the 6 bytes");
  CHECK_CONTAINS(error_with(name, "<html>"), "is not an IDX file");
  CHECK_CONTAINS(error_with(name, std::string{0, 0, 0x0d, 1}), "type 0x0d");
  CHECK_CONTAINS(error_with(name, idx_bytes({~0U, ~0U, ~0U}, "")), "is empty or damaged");
  CHECK_CONTAINS(error_with(name, idx_bytes({~0U, 200, 200}, "x")), "holds 1 of the");
  CHECK_CONTAINS(error_with(name, idx_bytes({0, 2, 2}, "")), "its header says 0x2x2");
  CHECK_CONTAINS(error_with(name, labels), "does not hold images: it has 1 dimension, not 3");
}

TEST_CASE_FIXTURE(ImageFolder, "IDX files that do not belong together are refused") {
  CHECK_FAILS_WITH(read_idx_folder(dir.path("absent")), "cannot read the folder");
  CHECK_FAILS_WITH(read_idx_folder(TempDir().path()), "no file named train-images-idx3-ubyte");
  CHECK_CONTAINS(error_with("t10k-images-idx3-ubyte", images), "no file named t10k-labels");
  CHECK_CONTAINS(error_with("t10k-labels-idx1-ubyte", idx_bytes({1}, "\1")), "has 2 images, but");
  CHECK_CONTAINS(error_with("t10k-labels-idx1-ubyte", idx_bytes({2}, "\1\4")), "has the label 4");
  CHECK_CONTAINS(error_with("t10k-images-idx3-ubyte", idx_bytes({2, 3, 1}, "abcdef")), "of 3x1");
  CHECK_CONTAINS(error_with("train-labels-idx1-ubyte", idx_bytes({2}, {0, 0})), "every label");
  CHECK_CONTAINS(error_with("more-train-images-idx3-ubyte", images), "several data sets");
}

}  // namespace weft::test
