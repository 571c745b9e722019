#include "tests/virtual_gpu/library.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "tests/virtual_gpu/runtime_call.hpp"

namespace gpubench::virtual_gpu {
namespace {

constexpr double kFlopsPerSecond = 10e9;  // Under the peak of every unit of every card.

bool strikes(const Card& card, Fault fault, const LibraryWork& work) {
  const std::optional<std::int64_t> dimension = card.number(fault);
  return dimension && (*dimension == 0 || std::ranges::count(work.output.extent, *dimension) > 0);
}

bool is_due(const Device& device, Fault fault) {
  return device.card.has(fault) && device.library_runs > *device.card.number(fault);
}

void spoil_output(const Device& device, const LibraryWork& work) {
  const Card& card = device.card;
  const View& out = work.output;
  if (strikes(card, Fault::wrong_output, work) || (strikes(card, Fault::wrong_algorithm, work) && work.rank == 0) ||
      is_due(device, Fault::wrong_later)) {
    for (std::int64_t i = 0; i < out.elements(); ++i) {
      store(out.data, out.type, out.offset_of(i), load(out.data, out.type, out.offset_of(i)) * 1.25);
    }
  }
  if (strikes(card, Fault::nan, work) || is_due(device, Fault::nan_later)) {
    store(out.data, out.type, out.offset_of(out.elements() - 1), NAN);
  }
  if (card.number(Fault::flipped_bit) == device.library_runs - 1) {
    static_cast<std::byte*>(out.data)[out.offset_of(out.elements() / 3) * bytes_of(out.type)] ^= std::byte{1};
  }
}

void crash() {
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  raise(SIGSEGV);
}

void run(Device& device, const LibraryWork& work) {
  const bool exposed = work.rank == 0 || !device.card.has(Fault::faulty_algorithm);
  if (exposed && strikes(device.card, Fault::crash, work)) crash();
  while (exposed && strikes(device.card, Fault::hang, work)) pause();
  if (exposed && (strikes(device.card, Fault::sticky_error, work) || is_due(device, Fault::sticky_later))) {
    device.sticky_error = cudaErrorIllegalAddress;
    return;
  }
  const auto is_allocated = [&](const View& view) { return device.memory.holds(view.data, view.span_bytes()); };
  if (!is_allocated(work.output) || !std::ranges::all_of(work.inputs, is_allocated) ||
      (work.workspace_bytes > 0 && !device.memory.holds(work.workspace, work.workspace_bytes))) {
    return device.fail(cudaErrorIllegalAddress, "a library's operand or workspace is not within an allocation");
  }
  device.memory.open_all();
  fill_with_garbage(work.workspace, work.workspace_bytes);
  work.compute();
  ++device.library_runs;
  spoil_output(device, work);
}

}  // namespace

Outcome queue_library_work(const Device* owner, cudaStream_t handle, const LibraryWork& work) {
  if (work.rank == 0 && strikes(owner->card, Fault::refuse_engine, work)) return Outcome::declined;
  if (strikes(owner->card, Fault::racing_stream, work)) handle = nullptr;
  const cudaError_t error = stream_call(handle, [&](Stream& stream) {
    Device& device = *stream.device;
    if (&device != owner) return refuse(cudaErrorInvalidDevice, "a library's handle belongs to another card");
    if (stream.capture && device.card.has(Fault::refuse_capture)) {
      stream.capture->invalid = true;
      return cudaErrorStreamCaptureUnsupported;
    }
    stream.enqueue({.run = [&device, work] { run(device, work); },
                    .seconds = (kLaunchSeconds + work.flops / kFlopsPerSecond) * (1 + 0.25 * work.rank),
                    .from_library = true,
                    .charged_to_default_stream = strikes(device.card, Fault::wrong_stream, work)});
    return cudaSuccess;
  });
  return error == cudaSuccess ? Outcome::queued : Outcome::failed;
}

const Device* device_for_new_handle() {
  const Device* owner = nullptr;
  uncapturable_call([&](Device& device) {
    owner = &device;
    return cudaSuccess;
  });
  return owner;
}

}  // namespace gpubench::virtual_gpu
