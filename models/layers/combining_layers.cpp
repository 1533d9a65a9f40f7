#include <algorithm>

#include "weft/models/layers.h"
#include "weft/models/workspace.h"
#include "weft/ops/dense/dense.h"
#include "weft/ops/interaction/interaction.h"
#include "weft/ops/step/op_queue.h"
#include "weft/support/fail.h"

namespace weft::layers {
namespace {

/// Does nothing for a part that the workspace has laid inside its concatenation or its sum.
void copy_or_add(Workspace& space, const Tensor& source, bool accumulate, const Tensor& target) {
  if (&source.buffer() == &target.buffer() && source.offset() == target.offset()) return;
  space.ops().scale_add(1, source, accumulate ? 1 : 0, target);
}

/// Passes a gradient down unchanged.
void pass_gradient(Workspace& space, const Tensor& above, Value input) {
  const Workspace::Gradient below = space.claim_gradient(input);
  if (below.tensor) copy_or_add(space, above, below.accumulate, below.tensor);
}

void check_same_width(const char* layer, const std::vector<Value>& values) {
  for (const Value value : values) {
    require(value.width == values[0].width, "layer {}: inputs of width {} and {} do not match",
            layer, values[0].width, value.width);
  }
}

using Interaction = void (*)(Device&, const Tensor&, u32, const Tensor&);
using InteractionGradient = void (*)(Device&, const Tensor&, u32, const Tensor&, const Tensor&,
                                     bool);

Value add_interaction(Network& network, const char* kind, Value x, u32 width, Value y,
                      Interaction forward, InteractionGradient backward) {
  return network.add_layer({
      .kind = kind,
      .inputs = {x},
      .output = y,
      .forward =
          [=](Workspace& space) { forward(space.device(), space.value(x), width, space.value(y)); },
      .backward =
          [=](Workspace& space) {
            const Workspace::Gradient below = space.claim_gradient(x);
            if (!below.tensor) return;
            backward(space.device(), space.value(x), width, space.gradient(y), below.tensor,
                     below.accumulate);
          },
      .takes_strides = true,
  });
}

u64 vector_count(const char* layer, Value x, u32 width) {
  require(width > 0 && x.width % width == 0 && x.width / width >= 2,
          "layer {}: {} columns are not two or more vectors of {}", layer, x.width, width);
  return x.width / width;
}

}  // namespace

Value concatenate(Network& network, std::vector<Value> parts) {
  std::erase_if(parts, [](Value part) { return !part; });
  if (parts.size() < 2) return parts.empty() ? Value() : parts[0];
  u64 width = 0;
  for (const Value part : parts) width += part.width;
  const Value y = network.add_value(width);
  const auto for_parts = [parts](const Tensor& whole, const auto& visit) {
    u64 column = 0;
    for (const Value part : parts) {
      visit(part, whole.slice_columns(column, part.width));
      column += part.width;
    }
  };
  return network.add_layer({
      .kind = "concatenate",
      .inputs = parts,
      .output = y,
      .forward =
          [=](Workspace& space) {
            for_parts(space.value(y), [&](Value part, const Tensor& columns) {
              copy_or_add(space, space.value(part), false, columns);
            });
          },
      .backward =
          [=](Workspace& space) {
            for_parts(space.gradient(y), [&](Value part, const Tensor& columns) {
              pass_gradient(space, columns, part);
            });
          },
      .queues_ops = true,
      .takes_strides = true,
  });
}

Value add(Network& network, std::vector<Value> terms) {
  std::erase_if(terms, [](Value term) { return !term; });
  if (terms.size() < 2) return terms.empty() ? Value() : terms[0];
  check_same_width("add", terms);
  const Value y = network.add_value(terms[0].width);
  return network.add_layer({
      .kind = "add",
      .inputs = terms,
      .output = y,
      .forward =
          [=](Workspace& space) {
            for (std::size_t i = 0; i < terms.size(); ++i) {
              copy_or_add(space, space.value(terms[i]), i > 0, space.value(y));
            }
          },
      .backward =
          [=](Workspace& space) {
            for (const Value term : terms) pass_gradient(space, space.gradient(y), term);
          },
      .queues_ops = true,
      .takes_strides = true,
  });
}

Value columns(Network& network, Value x, u64 first, u64 count) {
  require(first <= x.width && count <= x.width - first,
          "layer columns: cannot take {} from column {} of {}", count, first, x.width);
  if (count == 0 || count == x.width) return count == 0 ? Value() : x;
  const Value y = network.add_value(count, network.values().at(x.index).needs_gradient);
  return network.add_layer({
      .kind = "columns",
      .inputs = {x},
      .output = y,
      .first_column = first,
      .forward =
          [=](Workspace& space) {
            space.ops().scale_add(1, space.value(x).slice_columns(first, count), 0, space.value(y));
          },
      .backward =
          [=](Workspace& space) {
            const Workspace::Gradient below = space.claim_gradient(x);
            if (!below.accumulate) space.ops().scale_add(0, space.value(x), 0, below.tensor);
            space.ops().scale_add(1, space.gradient(y), 1,
                                  below.tensor.slice_columns(first, count));
          },
      .queues_ops = true,
      .takes_strides = true,
  });
}

Value multiply_add(Network& network, Value a, Value b, Value c) {
  check_same_width("multiply_add", {a, b, c});
  const Value y = network.add_value(a.width);
  return network.add_layer({
      .kind = "multiply_add",
      .inputs = {a, b, c},
      .output = y,
      .forward =
          [=](Workspace& space) {
            space.ops().multiply_add(space.value(a), space.value(b), space.value(c),
                                     space.value(y));
          },
      .backward =
          [=](Workspace& space) {
            for (const auto& [factor, other] : {std::pair(a, b), std::pair(b, a)}) {
              const Workspace::Gradient below = space.claim_gradient(factor);
              if (!below.tensor) continue;
              space.ops().multiply_add(space.gradient(y), space.value(other),
                                       below.accumulate ? below.tensor : Tensor(), below.tensor);
            }
            pass_gradient(space, space.gradient(y), c);
          },
      .queues_ops = true,
      .takes_strides = true,
  });
}

Value sum(Network& network, Value x) {
  const Value y = network.add_value(1);
  const auto ones = [width = x.width](Workspace& space) {
    Tensor column = space.scratch().view(0, width, 1);
    fill(space.device(), column, 1);
    return column;
  };
  return network.add_layer({
      .kind = "sum",
      .inputs = {x},
      .output = y,
      .scratch = [width = x.width](u64) { return width; },
      .forward =
          [=](Workspace& space) {
            matmul(space.device(), space.value(x), ones(space), space.value(y));
          },
      .backward =
          [=](Workspace& space) {
            const Workspace::Gradient below = space.claim_gradient(x);
            if (!below.tensor) return;
            matmul(space.device(), space.gradient(y), ones(space), below.tensor,
                   {.transpose_b = true, .accumulate = below.accumulate});
          },
      .takes_strides = true,
  });
}

Value piecewise_numbers(Network& network, u32 pieces) {
  return piecewise_linear(network, network.numbers(), pieces);
}

Value piecewise_linear(Network& network, Value x, u32 pieces) {
  if (!x || pieces == 0) return x;
  require(
      !network.values().at(x.index).needs_gradient,
      "layer piecewise_linear: it passes no gradient, so its input must be the input's numbers");
  const Value y = network.add_value(x.width * pieces, /*needs_gradient=*/false);
  return network.add_layer({
      .kind = "piecewise_linear",
      .inputs = {x},
      .output = y,
      .forward =
          [=](Workspace& space) { space.ops().piecewise_linear(space.value(x), space.value(y)); },
      .queues_ops = true,
      .takes_strides = true,
  });
}

Value pair_products(Network& network, Value x, u32 width) {
  vector_count("pair_products", x, width);
  return add_interaction(network, "pair_products", x, width, network.add_value(width),
                         weft::pair_products, pair_products_backward);
}

Value pair_dots(Network& network, Value x, u32 width) {
  const u64 count = vector_count("pair_dots", x, width);
  return add_interaction(network, "pair_dots", x, width, network.add_value(count * (count - 1) / 2),
                         weft::pair_dots, pair_dots_backward);
}

}  // namespace weft::layers
