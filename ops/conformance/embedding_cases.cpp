#include <algorithm>
#include <limits>

#include "weft/ops/conformance/cases.h"
#include "weft/ops/conformance/embedding_scenarios.h"
#include "weft/ops/conformance/fp16_checks.h"
#include "weft/ops/conformance/queues.h"
#include "weft/ops/dense/dense.h"
#include "weft/ops/embedding/row_codec.h"

namespace weft::conformance {
namespace {

/// Runs `step` on two batches: directly, and then on a batch with other counts from a recording
/// made during the first. `prepare` and `verify` surround each run.
void run_and_replay(Trial& trial, EmbeddingRig& rig, Draw last,
                    FunctionRef<void(u32 round)> prepare, const std::function<void()>& step,
                    FunctionRef<void(u32 round)> verify) {
  rig.draw(Draw::few);
  prepare(0);
  const std::function<void()> recorded = trial.device().record(step);
  step();
  verify(0);
  rig.draw(last);
  prepare(1);
  recorded();
  verify(1);
}

void poison(Trial& trial, const Tensor& tensor) {
  trial.set(tensor,
            Matrix(tensor.rows(), tensor.columns(), std::numeric_limits<double>::quiet_NaN()));
}

void check_lookup(Trial& trial, const Scenario& scenario, Draw draw) {
  EmbeddingRig rig(trial, scenario);
  const Tensor output = trial.poisoned(scenario.samples, rig.embedding().width());
  const auto prepare = [&](u32) { poison(trial, output); };
  const auto step = [&] { rig.embedding().lookup(output); };
  const auto verify = [&](u32) { trial.expect("output", output, rig.lookup()); };
  run_and_replay(trial, rig, draw, prepare, step, verify);
  rig.draw(draw, false);
  on_each_queue(trial, rig.batch(), Launch::on_samples, 0, [&](OpQueue& queue) {
    prepare(2);
    queue.lookup(rig.embedding(), output);
    queue.flush();
    verify(2);
  });
}

void check_gradient_sums(Trial& trial, const Scenario& scenario, Draw draw) {
  EmbeddingRig rig(trial, scenario);
  const Tensor gradient = trial.poisoned(scenario.samples, rig.embedding().width());
  Matrix values;
  run_and_replay(
      trial, rig, draw,
      [&](u32) { trial.set(gradient, values = trial.random(gradient.rows(), gradient.columns())); },
      [&] { rig.embedding().sum_gradients(gradient); },
      [&](u32) { rig.expect_row_gradients(values); });
}

void check_table_square_sums(Trial& trial, const Scenario& scenario, Draw draw) {
  EmbeddingRig rig(trial, scenario);
  const Matrix values = trial.random(scenario.samples, rig.embedding().width());
  const Tensor gradient = trial.place(values);
  const Tensor partials = trial.poisoned(1, kNormPartials);
  const auto step = [&] {
    rig.embedding().sum_gradients(gradient);
    rig.embedding().square_sums(partials);
  };
  // The first batch leaves gradients in slots that the second does not use.
  rig.draw(draw);
  rig.embedding().sum_gradients(gradient);
  const std::function<void()> recorded = trial.device().record(step);
  rig.draw(Draw::few);
  recorded();
  double total = 0;
  for (u32 table = 0; table < scenario.tables.size(); ++table) {
    if (!scenario.tables[table].frozen) total += sum_of_squares(rig.gradient(table, values).values);
  }
  trial.expect("sum", Matrix(1, 1, sum_of(trial.read(partials))), Matrix(1, 1, total));
}

/// Rows that were used are near the dense rule's result, and the others have not moved at all.
void expect_rows(Trial& trial, const std::string& what, Matrix actual, const Matrix& reference,
                 const TableGradient& gradient) {
  trial.expect(what, actual, reference, for_sum(gradient.most_uses));
  if (actual.rows == 0) return;
  for (const u64 row : gradient.used_rows) {
    for (u64 j = 0; j < actual.columns; ++j) actual(row, j) = reference(row, j);
  }
  trial.expect("unused " + what, actual, reference, kExact);
}

void check_update(Trial& trial, const Scenario& scenario, Draw draw, OptimizerKind kind,
                  bool fused) {
  EmbeddingRig rig(trial, scenario);
  Device& device = trial.device();
  TableState state;
  if (state_count(kind) > 0) {
    state.first = rig.tables().zeros_like(device, kind == OptimizerKind::rowwise_adagrad);
  }
  if (state_count(kind) > 1) state.second = rig.tables().zeros_like(device);
  rig.randomise(state.first, 0.25F);
  rig.randomise(state.second, 0.25F);
  state.step = trial.place_control(u32{0});
  state.overflows = trial.place_contiguous(Matrix(1, scenario.tables.size()));
  const UpdateRule rule = telling_rule(kind);
  const Tensor control = trial.place_control(UpdateControl{});
  const Tensor gradient = trial.poisoned(scenario.samples, rig.embedding().width());
  Matrix values;
  std::vector<Learner> learners(scenario.tables.size());
  const auto read = [&](u32 table) {
    return Learner{rig.read(rig.tables(), table), rig.read(state.first, table),
                   rig.read(state.second, table)};
  };

  const auto prepare = [&](u32 round) {
    const UpdateControl settings = telling_control(round);
    trial.set_words(control, &settings);
    trial.set_words(state.step, &round);
    trial.set(gradient, values = trial.random(gradient.rows(), gradient.columns()));
    for (u32 table = 0; table < learners.size(); ++table) learners[table] = read(table);
  };
  const auto step = [&] {
    if (!fused) rig.embedding().sum_gradients(gradient);
    rig.embedding().update(rule, control, state, fused ? gradient : Tensor());
  };
  const auto verify = [&](u32 round) {
    for (u32 table = 0; table < learners.size(); ++table) {
      TableGradient whole = rig.gradient(table, values);
      if (scenario.tables[table].frozen) whole.used_rows.clear();
      Learner& expected = learners[table];
      const Learner actual = read(table);
      for (const u64 row : whole.used_rows) {
        update_row(rule, telling_control(round), whole.values, row, expected);
        if (scenario.type != ElementType::fp16) continue;
        const Tolerance sum = for_sum(whole.most_uses);
        round_like(expected.weights, actual.weights, row,
                   rounding_key(round, table, static_cast<u32>(row)), sum.limit * sum.scale);
      }
      const std::string of_table = " of table " + std::to_string(table);
      expect_rows(trial, "weights" + of_table, actual.weights, expected.weights, whole);
      expect_rows(trial, "first state" + of_table, actual.first, expected.first, whole);
      expect_rows(trial, "second state" + of_table, actual.second, expected.second, whole);
    }
  };
  run_and_replay(trial, rig, draw, prepare, step, verify);
  if (!fused || !scenario.in_a_step) return;
  // There the dense weights share the launch, and hot ids are summed beside their gradients.
  constexpr u64 kDense = 23;
  const UpdateRule dense_rule =
      telling_rule(kind == OptimizerKind::rowwise_adagrad ? OptimizerKind::adagrad : kind);
  on_each_queue(trial, rig.batch(), Launch::of_gradients, kDense, [&](OpQueue& queue) {
    prepare(2);
    const Matrix dense_gradient = trial.random(1, kDense);
    copy(device, trial.place(dense_gradient), queue.dense_gradient());
    Learner dense{trial.random(1, kDense), trial.random(1, kDense, 0.25F),
                  trial.random(1, kDense, 0.25F)};
    const Tensor weights = trial.place(dense.weights);
    const Tensor first = trial.place(dense.first);
    const Tensor second = trial.place(dense.second);
    queue.update({dense_rule, control, {}, weights, first, second}, rule, control,
                 std::array{TableUpdate{&rig.embedding(), &state, gradient}});
    verify(2);
    update_row(dense_rule, telling_control(2), dense_gradient, 0, dense);
    trial.expect("dense weights", weights, dense.weights);
    trial.expect("first dense state", first, dense.first);
    trial.expect("second dense state", second, dense.second);
  });
}

/// A first layer, by projection or by lookup and matmuls, against one reference.
void check_first_layer(Trial& trial, const Scenario& scenario, Draw draw, bool projected,
                       bool finish) {
  EmbeddingRig rig(trial, scenario);
  Device& device = trial.device();
  Embedding& embedding = rig.embedding();
  const u64 samples = scenario.samples;
  const u64 inputs = embedding.width();
  const u64 outputs = scenario.options.projected_width;
  const Matrix w = trial.random(inputs, outputs);
  const Matrix b = trial.random(finish ? 1 : 0, outputs);
  const Matrix old = trial.random(finish ? samples : 0, outputs);
  const Matrix dy = trial.random(samples, outputs);
  const Tensor weights = trial.place_contiguous(w);
  const Tensor bias = trial.place(b);
  const Tensor output_gradient = trial.place(dy);
  const Tensor output = trial.poisoned(samples, outputs);
  const Tensor weight_gradient = trial.poisoned_contiguous(inputs, outputs);
  const Tensor joined = trial.poisoned(samples, inputs);
  trial.allow_writes(joined);

  const auto prepare = [&](u32) {
    finish ? trial.set(output, old) : poison(trial, output);
    poison(trial, weight_gradient);
  };
  const auto step = [&] {
    if (projected) {
      embedding.project(weights, bias, finish, finish, output);
      return embedding.project_backward(output_gradient, weights, weight_gradient);
    }
    embedding.lookup(joined);
    matmul(device, joined, weights, output, {.accumulate = finish, .bias = bias, .relu = finish});
    matmul(device, joined, output_gradient, weight_gradient, {.transpose_a = true});
    matmul(device, output_gradient, weights, joined, {.transpose_b = true});
    embedding.sum_gradients(joined);
  };
  const auto verify = [&](u32) {
    const Matrix x = rig.lookup();
    const u64 bag = scenario.longest_bag;
    trial.expect("output", output, finished(product(x, w), old, b, finish),
                 trial.for_product(inputs * bag));
    trial.expect("weight gradient", weight_gradient, product(transposed(x), dy),
                 trial.for_product(samples * bag * bag));
    rig.expect_row_gradients(product(dy, transposed(w)), trial.for_product(outputs));
  };
  run_and_replay(trial, rig, draw, prepare, step, verify);
  if (!projected || !finish) return;
  on_each_queue(trial, rig.batch(), Launch::of_gradients, weights.size(), [&](OpQueue& queue) {
    prepare(2);
    const Tensor queued = queue.dense_gradient().view(0, inputs, outputs);
    embedding.project(weights, bias, finish, finish, output);
    queue.project_backward(embedding, output_gradient, weights, queued);
    queue.finish_gradients();
    copy(device, queued, weight_gradient);
    verify(2);
  });
}

void check_both_forms(Trial& trial, const Scenario& scenario, Draw draw) {
  check_first_layer(trial, scenario, draw, true, true);
  check_first_layer(trial, scenario, draw, false, true);
  if (!trial.small()) check_first_layer(trial, scenario, draw, true, false);
}

using ScenarioCheck = FunctionRef<void(Trial&, const Scenario&, Draw)>;

void on_all_scenarios(Trial& trial, ScenarioCheck check) {
  const bool small = trial.small();
  check(trial, mixed_scenario(small), Draw::even);
  check(trial, in_shards(mixed_scenario(small), small), Draw::hot);
  check(trial, in_shards(added_scenario(small, 1), small), Draw::even);
  check(trial, broad_scenario(small), Draw::even);
  if (small) return;
  check(trial, added_scenario(small, 16), Draw::hot);
  check(trial, large_scenario(), Draw::even);
}

void check_updates(Trial& trial, OptimizerKind kind) {
  const auto fused = [&](Trial& t, const Scenario& scenario, Draw draw) {
    check_update(t, scenario, draw, kind, true);
  };
  const Scenario sharded = in_shards(mixed_scenario(trial.small()), trial.small());
  check_update(trial, sharded, Draw::even, kind, false);
  // The other rules differ from Adagrad only in their arithmetic.
  if (kind == OptimizerKind::adagrad || kind == OptimizerKind::rowwise_adagrad) {
    on_all_scenarios(trial, fused);
  } else if (!trial.small()) {
    fused(trial, mixed_scenario(false), Draw::hot);
  }
}

void check_first_layers(Trial& trial) {
  const bool small = trial.small();
  check_both_forms(trial, in_shards(projected_scenario(small), small), Draw::even);
  Scenario shared = in_shards(mixed_scenario(small), small);
  shared.options.projected_width = small ? 5 : 37;
  check_first_layer(trial, shared, Draw::hot, true, true);
  if (small) return;
  check_first_layer(trial, projected_scenario(/*small=*/true), Draw::even, true, true);
  check_first_layer(trial, shared, Draw::even, true, false);
  check_both_forms(trial, projected_scenario(small), Draw::hot);
  check_both_forms(trial, broad_scenario(small), Draw::even);
  check_both_forms(trial, large_scenario(), Draw::even);
}

void check_hot_id(Trial& trial) {
  const Scenario scenario = hot_scenario(trial.small());
  check_gradient_sums(trial, scenario, Draw::hot);
  check_update(trial, scenario, Draw::hot, OptimizerKind::sgd, true);
  check_update(trial, scenario, Draw::hot, OptimizerKind::rowwise_adagrad, true);
  check_first_layer(trial, scenario, Draw::hot, true, false);
  if (trial.small()) return;
  Scenario few = alignments_scenario(false);
  few.samples = 16;
  few.longest_bag = 40;
  check_update(trial, few, Draw::hot, OptimizerKind::sgd, true);
}

void check_stored_lookups(Trial& trial, ElementType type) {
  const bool small = trial.small();
  check_lookup(trial, stored_as(in_shards(mixed_scenario(small), small), type), Draw::even);
  check_lookup(trial, stored_as(in_shards(added_scenario(small, 1), small), type), Draw::even);
  check_lookup(trial, stored_as(long_bags_scenario(small), type), Draw::even);
  check_first_layer(trial, stored_as(projected_scenario(small), type), Draw::even, true, true);
}

void check_alignments(Trial& trial, ElementType type) {
  const bool small = trial.small();
  const Scenario whole = stored_as(alignments_scenario(small), type);
  check_lookup(trial, whole, Draw::even);
  for (const u32 width : {4, 6, 7}) {
    check_lookup(trial, stored_as(added_scenario(/*small=*/true, width), type), Draw::even);
  }
  if (type == ElementType::int8) return;  // Such tables are not trained.
  // Two shards share a launch, and each has code of its own there.
  Scenario halves = whole;
  halves.max_buffer_bytes = 1500 * element_bytes(type);
  for (const NamedOptimizer optimizer : kOptimizers) {
    check_update(trial, small ? whole : halves, Draw::even, optimizer.kind, false);
    if (!small) check_update(trial, halves, Draw::hot, optimizer.kind, true);
  }
  if (small) return;
  // Row-wise Adagrad fetches the gradient of a row again where an item has several fours of it.
  for (const bool fused : {false, true}) {
    check_update(trial, broad_shards_scenario(type), Draw::hot, OptimizerKind::rowwise_adagrad,
                 fused);
  }
}

void check_rounded_updates(Trial& trial) {
  const bool small = trial.small();
  const Scenario mixed = stored_as(in_shards(mixed_scenario(small), small), ElementType::fp16);
  const Scenario bags = stored_as(long_bags_scenario(small), ElementType::fp16);
  check_update(trial, mixed, Draw::even, OptimizerKind::adam, true);
  check_update(trial, mixed, Draw::hot, OptimizerKind::rowwise_adagrad, false);
  check_update(trial, bags, Draw::even, OptimizerKind::rowwise_adagrad, true);
  if (small) return;
  check_update(trial, stored_as(broad_scenario(small), ElementType::fp16), Draw::even,
               OptimizerKind::rowwise_adagrad, true);
  for (const NamedOptimizer optimizer : kOptimizers)
    check_update(trial, bags, Draw::hot, optimizer.kind, true);
}

}  // namespace

void add_embedding_cases(Cases& cases) {
  cases.push_back({"embedding lookup", [](Trial& t) { on_all_scenarios(t, &check_lookup); }});
  cases.push_back(
      {"embedding gradient sums", [](Trial& t) { on_all_scenarios(t, &check_gradient_sums); }});
  cases.push_back({"embedding square sums", [](Trial& t) {
                     check_table_square_sums(t, mixed_scenario(t.small()), Draw::even);
                     if (!t.small()) check_table_square_sums(t, large_scenario(), Draw::even);
                   }});
  for (const NamedOptimizer optimizer : kOptimizers) {
    cases.push_back({"embedding " + std::string(optimizer.name),
                     [optimizer](Trial& t) { check_updates(t, optimizer.kind); }});
  }
  cases.push_back({"embedding first layer in both forms", check_first_layers});
  cases.push_back({"embedding hot id", check_hot_id});
  for (const ElementType type : {ElementType::fp16, ElementType::int8}) {
    cases.push_back({"embedding rows of " + std::string(to_string(type)),
                     [type](Trial& t) { check_stored_lookups(t, type); }});
  }
  for (const ElementType type : {ElementType::fp32, ElementType::fp16, ElementType::int8}) {
    cases.push_back({"embedding alignments of " + std::string(to_string(type)),
                     [type](Trial& t) { check_alignments(t, type); }});
  }
  cases.push_back({"embedding updates in fp16", [](Trial& t) {
                     check_rounded_updates(t);
                     check_fp16_range(t);
                     check_fp16_average(t);
                   }});
}

}  // namespace weft::conformance
