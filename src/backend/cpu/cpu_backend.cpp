#include "backend/cpu/cpu_backend.hpp"

#include <fmt/core.h>
#include <omp.h>
#include <oneapi/dnnl/dnnl.h>

#include <cstdlib>

#include "backend/cpu/program.hpp"
#include "system/host.hpp"

namespace gpubench::cpu {
namespace {

// OpenMP's own default counts hyperthreads and ignores a container's quota, so it holds only if the user set it up.
int choose_threads(const Platform& platform) {
  const bool configured = std::getenv("OMP_NUM_THREADS") != nullptr || omp_get_proc_bind() != omp_proc_bind_false;
  return configured ? omp_get_max_threads() : system::usable_cores(platform);
}

DeviceInfo device_info(const Platform& platform) {
  const results::HostInfo host = system::host_info(platform);
  return {.id = "cpu",
          .name = host.cpu.empty() ? "CPU" : host.cpu,
          .memory_bytes = host.memory_bytes,
          .cache_bytes = system::last_level_cache_bytes(platform),
          .threads = choose_threads(platform)};
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Platform& platform, const Share& share)
      : platform_(platform), device_(device_info(platform)), sharers_(share.sharers) {
    if (share.threads > 0) device_.threads = share.threads;
  }

  const DeviceInfo& device() const override { return device_; }
  Layout image_layout(Precision /*precision*/) const override { return Layout::channels_last; }

  // The rest is left for the harness and for the machine's other work.
  std::int64_t available_bytes() const override {
    return system::available_memory_bytes(platform_) / 10 * 9 / sharers_;
  }

  std::unique_ptr<Program> compile(const Graph& graph, const CompileOptions& options) override {
    omp_set_num_threads(device_.threads);  // A setting of the calling thread, which oneDNN plans by.
    return std::make_unique<CpuProgram>(graph, options, *this, platform_.now);
  }

 private:
  Platform platform_;
  DeviceInfo device_;
  int sharers_;
};

class CpuDriver final : public Driver {
  std::string_view scheme() const override { return "cpu"; }

  Survey survey(const Platform& platform) const override {
    const dnnl_version_t* version = dnnl_version();
    return {.devices = {{.info = device_info(platform), .named_only = true}},
            .libraries = {{"onednn", fmt::format("{}.{}.{}", version->major, version->minor, version->patch)}}};
  }

  std::unique_ptr<Backend> open(const Platform& platform, const DeviceInfo& device, int sharers) const override {
    return open_backend(platform, {.threads = device.threads, .sharers = sharers});
  }
};

}  // namespace

std::unique_ptr<Backend> open_backend(const Platform& platform, const Share& share) {
  return std::make_unique<CpuBackend>(platform, share);
}

const Driver& driver() {
  static const CpuDriver cpu;
  return cpu;
}

}  // namespace gpubench::cpu
