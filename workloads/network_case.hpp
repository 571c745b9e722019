// What `train` and `infer` share: the choice of a model, its parameters and its forward pass.
#pragma once

#include <cstdint>
#include <vector>

#include "gpubench/workload.hpp"
#include "workloads/models/network.hpp"
#include "workloads/parameters.hpp"

namespace gpubench::workloads {

// Here, so that they exist before any file registers a workload with them.
inline const auto kNetworkBatch = integer_parameter("batch", 64, "Examples in each step", 1 << 16);
inline const auto kNetworkDtype =
    dtype_parameter({"fp32", "tf32", "fp16", "bf16"}, "Type of activations and of the weights in use");
inline const auto kNetworkImage =
    integer_parameter("image", 224, "Height and width in pixels: a multiple of 16 for vit_b_16; vae ignores it", 8192)
        .as_implied();
inline const auto kNetworkClasses =
    integer_parameter("classes", 1000, "Outputs of the last layer; vae ignores it", 1 << 20, 2).as_implied();

std::vector<Parameter> network_parameters();
// Drops the parameters that mean nothing to the model, and throws BadInput for sizes that it cannot take.
void resolve_network(Case& benchmark, bool training);

struct Model {
  Network network;
  Network::Outputs outputs;
};

// Fills in what the job knows of the model; its FLOPs are left to the caller. The batch starts at `first_example` of
// the seeded inputs.
Model add_model(Job& job, const Case& benchmark, const Target& target, bool training, const Network::Routines& routines,
                std::int64_t first_example = 0);

}  // namespace gpubench::workloads
