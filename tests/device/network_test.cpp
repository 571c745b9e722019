// The whole models of `train` and `infer` on the test device, against PyTorch in fp64.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "gpubench/errors.hpp"
#include "reference/device_tensor.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/op_check.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/test_device.hpp"
#include "workloads/models/network.hpp"

namespace gpubench::testing {
namespace {

using nlohmann::json;

// Those of one model. A virtual card has time for the first only.
std::vector<json> goldens_of(const std::string& workload, const std::string& model) {
  const json all = json::parse(std::ifstream(data_path("goldens.json")));
  std::vector<json> goldens;
  for (const json& golden : all.at(workload)) {
    if (golden["args"]["model"] == model && (goldens.empty() || !device_is_virtual())) goldens.push_back(golden);
  }
  return goldens;
}

std::string words_of(const std::string& workload, const json& args, const std::string& dtype) {
  std::string words = fmt::format("{} model={} dtype={}", workload, args["model"].get<std::string>(), dtype);
  for (const char* key : {"batch", "image", "classes", "seed"}) {
    if (args.contains(key)) words += fmt::format(" {}={}", key, args[key].dump());
  }
  return words;
}

class Running {
 public:
  Running(const std::string& workload, const json& args, const std::string& dtype)
      : job_(job_of(words_of(workload, args, dtype), &test_backend())),
        program_(test_backend().compile(job_.graph, {})) {
    job_.load(*program_, [] {});
    for (const Sequence& sequence : {job_.setup, job_.reset}) {
      for (const RoutineId routine : sequence) program_->run(routine);
    }
  }

  const Job& job() const { return job_; }
  reference::DeviceTensor read(TensorId tensor) const { return {job_.graph, *program_, tensor}; }
  void step() { program_->run(job_.steps[0][0]); }

  // Runs the first step op by op, to see the gradients before the optimiser has them.
  std::map<std::string, double> first_step_gradient_norms(float loss_scale) {
    program_->write(job_.training->loss_scale, 0, std::as_bytes(std::span(&loss_scale, 1)));
    const RoutineId routine = job_.steps[0][0];
    const std::vector<Op>& ops = job_.graph.routines[routine].ops;
    for (std::size_t index = 0; index + 1 < ops.size(); ++index) program_->run(OpRef{routine, index});
    std::map<std::string, double> norms;
    for (const Sgd::Parameter& parameter : std::get<Sgd>(ops.back()).parameters) {
      norms[job_.graph[parameter.weight].name] = norm_of(parameter.gradient) / loss_scale;
    }
    program_->run(OpRef{routine, ops.size() - 1});
    return norms;
  }

 private:
  double norm_of(TensorId tensor) const {
    const Tensor& stored = job_.graph[tensor];
    std::vector<std::byte> bytes(static_cast<std::size_t>(stored.bytes()));
    program_->read(tensor, 0, bytes);
    double squares = 0;
    for (const std::byte *at = bytes.data(), *end = at + bytes.size(); at != end; at += size_of(stored.dtype)) {
      const double value = reference::decode(stored.dtype, at);
      squares += value * value;
    }
    return std::sqrt(squares);
  }

  Job job_;
  std::unique_ptr<Program> program_;
};

struct Tolerances {
  double first_loss, later_losses, gradient_norm;
  std::optional<double> tensor_norm;
};

void expect_training_matches(const json& golden, const std::string& dtype, const Tolerances& allowed) {
  SCOPED_TRACE(golden["name"].get<std::string>() + " in " + dtype);
  Running run("train", golden["args"], dtype);
  EXPECT_EQ(run.job().work.parameters, golden["parameters"].get<double>());

  const std::map<std::string, double> norms = run.first_step_gradient_norms(dtype == "fp16" ? 64 : 1);
  const double wanted_norm = golden["grad_norm"];
  double squares = 0;
  for (const auto& [name, norm] : norms) {
    squares += norm * norm;
    if (!allowed.tensor_norm || !golden.contains("tensor_grad_norms")) continue;
    const double wanted = golden["tensor_grad_norms"].at(name);
    EXPECT_NEAR(norm, wanted, *allowed.tensor_norm * std::max(wanted, 1e-4 * wanted_norm)) << name;
  }
  EXPECT_NEAR(std::sqrt(squares), wanted_norm, allowed.gradient_norm * wanted_norm);

  for (std::size_t step = 0; step < golden["losses"].size(); ++step) {
    if (step > 0) run.step();
    const double wanted = golden["losses"][step];
    EXPECT_NEAR(run.read(run.job().training->loss)[0], wanted,
                (step == 0 ? allowed.first_loss : allowed.later_losses) * std::max(wanted, 1.0));
  }
  EXPECT_EQ(run.read(run.job().training->overflow)[0], 0);
}

class NetworkModelTest : public ::testing::TestWithParam<std::string> {
  void SetUp() override {
    if (device_is_virtual() && GetParam() == "vit_b_16") GTEST_SKIP() << "too slow on a virtual card";
    if (device_is_vulkan() && (GetParam() == "vit_b_16" || GetParam() == "vae")) GTEST_SKIP() << "not for Vulkan";
  }
};

TEST_P(NetworkModelTest, TrainsAsPyTorchDoesInFp32) {
  const std::vector<json> goldens = goldens_of("train", GetParam());
  ASSERT_FALSE(goldens.empty());
  for (const json& golden : goldens) expect_training_matches(golden, "fp32", {1e-5, 1e-3, 1e-3, 1e-2});
}

TEST_P(NetworkModelTest, TrainsAsPyTorchDoesIn16Bits) {
  if (device_is_virtual() && GetParam() == "resnet50") GTEST_SKIP() << "too slow on a virtual card";
  for (const char* dtype : {"fp16", "bf16"}) {
    try {
      expect_training_matches(goldens_of("train", GetParam()).at(0), dtype, {3e-2, 3e-2, 2e-2});
    } catch (const Unsupported& reason) {
      GTEST_SKIP() << reason.what();
    }
  }
}

TEST_P(NetworkModelTest, InfersAsPyTorchDoes) {
  const json golden = goldens_of("infer", GetParam()).at(0);
  Running run("infer", golden["args"], "fp32");
  run.step();
  reference::DeviceTensor logits = run.read(run.job().answers.at(0));
  std::int64_t index = 0;
  for (const json& wanted : golden["logits"]) EXPECT_NEAR(logits[index++], wanted.get<double>(), 1e-4);
}

INSTANTIATE_TEST_SUITE_P(, NetworkModelTest, ::testing::Values("resnet50", "mobilenet_v2", "vit_b_16", "vae"),
                         [](const auto& model) { return model.param; });

// A residual block of each kind of convolution, on batch statistics or on given ones.
class SmallBlock {
 public:
  SmallBlock(Precision precision, bool training, const workloads::Network::StatisticsOf& statistics_of) {
    const graph::Builder ops(graph_, "ops");
    workloads::Network net(
        {ops, ops, ops},
        {.precision = precision, .layout = test_backend().image_layout(precision), .training = training, .batch = 2});
    const TensorId x = net.conv_norm("conv0", "norm0", net.images(7), {8, 3}, {Activation::relu, {}, 3, 2});
    out_ = net.conv_norm("conv1", "norm1", x, {8, 3, 1, true}, {Activation::relu6, {}, 1.5, 3});
    out_ = net.conv_norm("conv2", "norm2", out_, {8}, {.add = x});
    for (Tensor& tensor : graph_.tensors) tensor.storage = Storage::persistent;
    program_ = test_backend().compile(graph_, {});
    net.loader(statistics_of)(*program_, [] {});
    program_->run(ops.routine());
  }

  reference::DeviceTensor out() const { return {graph_, *program_, out_}; }
  std::int64_t elements() const { return graph_[out_].elements(); }

  workloads::RunningStatistics batch_statistics(const std::string& norm, std::int64_t channels) const {
    const auto found = std::ranges::find(graph_.tensors, norm + ".saved", &Tensor::name);
    reference::DeviceTensor saved(graph_, *program_, {static_cast<std::int32_t>(found - graph_.tensors.begin())});
    workloads::RunningStatistics statistics;
    for (std::int64_t c = 0; c < channels; ++c) {
      statistics.means.push_back(static_cast<float>(saved(0, c)));
      statistics.variances.push_back(static_cast<float>(std::pow(saved(1, c), -2) - BatchNorm::kEpsilon));
    }
    return statistics;
  }

 private:
  Graph graph_;
  TensorId out_;
  std::unique_ptr<Program> program_;
};

// The goldens have only means of 0 and variances of 1.
TEST(NetworkOpTest, FoldingABatchsOwnStatisticsGivesWhatTrainingDoes) {
  const SmallBlock trained(Precision::fp32, true, [](const std::string&, std::int64_t channels) {
    return workloads::RunningStatistics{std::vector(channels, 0.0F), std::vector(channels, 1.0F)};
  });
  const workloads::RunningStatistics second = trained.batch_statistics("norm1", 8);
  ASSERT_GT(std::ranges::max(second.means), 1);
  ASSERT_GT(std::ranges::max(second.variances), 2);
  reference::DeviceTensor wanted = trained.out();
  for (const DType type : real_types()) {
    if (type != DType::f32 && !test_backend().device().is_gpu()) continue;  // It may multiply, yet not convolve.
    const SmallBlock folded(
        *precision_named(name_of(type)), false,
        [&](const std::string& norm, std::int64_t channels) { return trained.batch_statistics(norm, channels); });
    reference::DeviceTensor got = folded.out();
    const double tolerance = std::max(1e-4, 64 * reference::unit_roundoff(type));  // Values reach 12.
    for (std::int64_t i = 0; i < folded.elements(); ++i) ASSERT_NEAR(got[i], wanted[i], tolerance) << name_of(type);
  }
}

// ViT's layers at a size that a virtual card has time for, each op of both passes against the reference.
TEST(NetworkOpTest, ATinyTransformerRunsBothWaysInEveryPrecision) {
  for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::fp16, Precision::bf16}) {
    OpCheck check;
    const graph::Builder& ops = check.builder();
    workloads::Network net({ops, ops, ops},
                           {.precision = precision, .layout = Layout::row_major, .training = true, .batch = 3});
    TensorId x = net.add_positions("token", "positions", net.linear("patches", net.patches(net.images(8), 4), 16));
    x = net.linear("out", net.self_attention("attention", net.layer_norm("norm", x, 1e-6F), 2), 16, {.add = x});
    x = net.linear("head", net.first_tokens(net.linear("mlp", x, 24, {Activation::gelu})), 5);
    std::vector<TensorId> weights;
    for (const workloads::Network::Parameter& parameter : net.parameters()) weights.push_back(parameter.used);
    graph::append_backward(ops, {{x, check.input(storage_of(precision), {3, 5})}}, weights);
    EXPECT_TRUE(check.run());
  }
}

}  // namespace
}  // namespace gpubench::testing
