#include "tests/virtual_gpu/platform.hpp"

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "system/native_platform.hpp"
#include "tests/virtual_gpu/library.hpp"

namespace gpubench::virtual_gpu {
namespace {

namespace fs = std::filesystem;

// A real card's would take minutes here.
constexpr const char* kCardProbes = R"(
defaults: {max_time: 1.5, timeout: 60}
benchmarks:
  - {workload: bandwidth, kind: [h2d, d2h, copy], size: 1MiB}
  - {workload: latency, kind: launch, wait: false}
  - {workload: train, model: mobilenet_v2, batch: 2, image: 32, classes: 10, dtype: fp32, graph: [true, false]}
  - {workload: gemm, size: 128, dtype: [fp32, fp16]}
)";

constexpr const char* kQuick = R"(
defaults: {max_time: 1, timeout: 60}
benchmarks:
  - {workload: gemm, size: 64, dtype: [fp32, fp16]}
  - {workload: bandwidth, kind: read, size: 1MiB}
)";
constexpr const char* kSmoke = "benchmarks: [{workload: gemm, size: 64, dtype: fp32, max_time: 0.01}]";

const Symbols* installed_library(const std::string& soname) {
  const std::string major = std::to_string(CUDART_VERSION / 1000);
  const auto unless = [](Fault fault, const Symbols& symbols) { return profile().has(fault) ? nullptr : &symbols; };
  if (soname == "libcublasLt.so." + major) return unless(Fault::no_cublas, cublaslt_symbols());
  if (soname == "libcublas.so." + major) return unless(Fault::no_cublas, cublas_symbols());
  if (soname == "libcudnn.so.9") return unless(Fault::no_cudnn, cudnn_symbols());
#ifdef GPUBENCH_VIRTUAL_NCCL
  if (soname == "libnccl.so.2") return unless(Fault::no_nccl, nccl_symbols());
#endif
  if (soname == "libnvidia-ml.so.1" && !profile().has(Fault::no_driver)) return unless(Fault::no_nvml, nvml_symbols());
  return nullptr;
}

std::optional<SharedLibrary> open_library(const std::string& soname) {
  if (soname.ends_with("libmpi.so.40")) return system::native_platform().open_library(soname);  // Ranks are real.
  const Symbols* symbols = installed_library(soname);
  if (symbols == nullptr) return std::nullopt;
  return SharedLibrary{"virtual/" + soname, [symbols](const char* name) {
                         const auto found = symbols->find(name);
                         return found != symbols->end() ? found->second : nullptr;
                       }};
}

void write(const fs::path& path, const std::string& text) {
  fs::create_directories(path.parent_path());
  std::ofstream(path) << text << '\n';
}

void write_host(const fs::path& root) {
  write(root / "proc/cpuinfo", "processor\t: 0\nmodel name\t: Virtual CPU\nflags\t\t: fpu sse2 avx2");
  write(root / "proc/meminfo", "MemTotal: 8388608 kB\nMemAvailable: 4194304 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB");
  write(root / "proc/sys/kernel/osrelease",
        profile().has(Fault::wsl) ? "6.6.0-microsoft-standard-WSL2" : "6.1.0-virtual");
  write(root / "sys/devices/system/cpu/online", "0");
  const fs::path cache = root / "sys/devices/system/cpu/cpu0/cache/index3";
  write(cache / "level", "3");
  write(cache / "size", "1024K");
  write(cache / "shared_cpu_list", "0");
}

// From the host bridge down: a root port, the two ports of a switch if there is one, and the card.
fs::path place_in_tree(const Card& card) {
  const fs::path bridge = fmt::format("devices/pci0000:{:02x}", card.socket() * 0x80);
  const auto shared =
      card.has(Fault::board) ? std::optional(8 + *card.number(Fault::board)) : card.number(Fault::pcie_switch);
  const std::string port = fmt::format("0000:01:{:02x}.0", card.pci_index);
  if (!shared) return bridge / port / card.pci_address();
  return bridge / fmt::format("0000:00:{:02x}.0", *shared) / fmt::format("0000:02:{:02x}.0", *shared) / port /
         card.pci_address();
}

void write_cards(const fs::path& root) {
  const bool has_driver = !profile().has(Fault::no_driver);
  if (has_driver) write(root / "sys/module/nvidia/version", driver_version());
  for (const Card& card : profile().cards) {
    const fs::path device = root / "sys" / place_in_tree(card);
    fs::create_directories(root / "sys/bus/pci/devices");
    fs::create_directory_symlink("../../.." / place_in_tree(card), root / "sys/bus/pci/devices" / card.pci_address());
    write(device / "numa_node", std::to_string(card.number(Fault::numa).value_or(-1)));
    write(device / "current_link_width", std::to_string(card.link_width()));
    write(device / "max_link_width", "16");
    write(device / "vendor", "0x10de");
    write(device / "device", card.compute_capability == 37 ? "0x102d" : "0xffff");  // A K80, or no known card.
    write(device / "class", "0x030200");
    if (has_driver) fs::create_symlink("../../drivers/nvidia", device / "driver");
  }
}

struct TemporaryRoot {
  std::string path = fs::temp_directory_path() / "gpubench-virtual-XXXXXX";

  TemporaryRoot() {
    if (mkdtemp(path.data()) == nullptr) throw std::runtime_error("cannot create " + path);
    write_host(path);
    if (!profile().has(Fault::wsl)) write_cards(path);
  }
  TemporaryRoot(const TemporaryRoot&) = delete;
  TemporaryRoot& operator=(const TemporaryRoot&) = delete;
  ~TemporaryRoot() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
};

std::string system_root() {
  constexpr const char* kVariable = "GPUBENCH_VIRTUAL_ROOT";
  if (const char* inherited = std::getenv(kVariable)) return inherited;
  static const TemporaryRoot root;
  setenv(kVariable, root.path.c_str(), 1);
  return root.path;
}

}  // namespace

const char* driver_version() { return profile().has(Fault::old_driver) ? "470.256.02" : "580.65.06"; }

Platform virtual_platform() {
  return {.open_library = open_library,
          .now = [] { return machine().now(); },
          .system_root = system_root(),
          .suites = {{"card-probes", kCardProbes}, {"quick", kQuick}, {"smoke", kSmoke}}};
}

}  // namespace gpubench::virtual_gpu
