#include "weft/models/architectures.h"

#include <fmt/format.h>

#include <array>

#include "weft/models/layers/parts.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

void build_wide_deep(Parts& parts) {
  layers::add(parts.network, {parts.head(parts.mlp_on_inputs()), parts.linear("linear")});
}

void build_mlp(Parts& parts) { parts.head(parts.mlp_on_inputs()); }

void build_linear(Parts& parts) { parts.linear("output"); }

void build_fm(Parts& parts) {
  layers::add(parts.network, {parts.linear("output"), parts.pair_term(parts.embeddings())});
}

void build_deepfm(Parts& parts) {
  const Value embeddings = parts.embeddings();
  const Value deep = parts.mlp(layers::concatenate(parts.network, {embeddings, parts.numbers}));
  layers::add(parts.network,
              {parts.head(deep), parts.linear("linear"), parts.pair_term(embeddings)});
}

/// DCN-V2, with the cross network beside the deep one.
void build_dcn(Parts& parts) {
  Network& network = parts.network;
  const Value input = layers::concatenate(network, {parts.embeddings(), parts.numbers});
  Value crossed = input;
  for (u64 index = 0; index < parts.architecture.cross_layers; ++index) {
    const Value mixed =
        layers::dense(network, fmt::format("cross{}", index), crossed, {.units = input.width});
    crossed = layers::multiply_add(network, input, mixed, crossed);
  }
  parts.head(layers::concatenate(network, {crossed, parts.mlp(input)}));
}

void build_dlrm(Parts& parts) {
  Network& network = parts.network;
  const u32 size = parts.common_size();
  Value bottom = parts.numbers;
  std::vector<u64> widths = parts.architecture.bottom;
  widths.push_back(size);
  for (std::size_t index = 0; bottom && index < widths.size(); ++index) {
    bottom = layers::dense(network, fmt::format("bottom{}", index), bottom,
                           {.units = widths[index], .relu = true});
  }
  const Value vectors = layers::concatenate(network, {bottom, parts.embeddings()});
  require(vectors.width >= 2 * u64{size},
          "the dlrm model needs two id columns, or one and a numeric column, to form pairs");
  parts.head(
      parts.mlp(layers::concatenate(network, {bottom, layers::pair_dots(network, vectors, size)})));
}

struct Recipe {
  std::string_view name;
  void (*build)(Parts&);
};

constexpr std::array kRecipes{
    Recipe{"wide-deep", build_wide_deep}, Recipe{"mlp", build_mlp},
    Recipe{"linear", build_linear},       Recipe{"fm", build_fm},
    Recipe{"deepfm", build_deepfm},       Recipe{"dcn", build_dcn},
    Recipe{"dlrm", build_dlrm},
};

}  // namespace

std::vector<std::string> architecture_names() {
  std::vector<std::string> names;
  names.reserve(kRecipes.size());
  for (const Recipe& recipe : kRecipes) names.emplace_back(recipe.name);
  return names;
}

Network build_network(const Architecture& architecture, InputShape input,
                      std::vector<std::string> table_names) {
  require(!input.ids.fields.empty() || input.numbers > 0, "the data has no columns to learn from");
  for (const Recipe& recipe : kRecipes) {
    if (recipe.name != architecture.name) continue;
    Network network(std::move(input), std::move(table_names));
    Parts parts(network, architecture);
    recipe.build(parts);
    network.store_tables_as(architecture.table_precision);
    return network;
  }
  fail(ErrorCode::invalid_argument, "unknown model '{}'; the models are {}", architecture.name,
       fmt::join(architecture_names(), ", "));
}

}  // namespace weft
