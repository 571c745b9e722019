#include "tests/virtual_gpu/machine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <ranges>
#include <sstream>
#include <string>
#include <utility>

namespace gpubench::virtual_gpu {
namespace {

thread_local int current_ordinal = 0;

std::unique_ptr<Machine>& installed_machine() {
  static auto* const installed = new std::unique_ptr(std::make_unique<Machine>(profile()));  // Outlives its users.
  return *installed;
}

std::string variable(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

// The list ends at its first entry that is not a device.
std::vector<Device*> chosen_from(const std::vector<Device*>& all, const std::string& list) {
  std::vector<Device*> chosen;
  std::istringstream entries(list);
  for (std::size_t index = 0; entries >> index && index < all.size(); entries.ignore()) chosen.push_back(all[index]);
  return chosen;
}

void charge(Stream& stream, double seconds) {
  stream.busy_until = std::max(stream.busy_until, machine().now()) + seconds;
  stream.device->busy_until = std::max<double>(stream.device->busy_until, stream.busy_until);
}

}  // namespace

void Stream::enqueue(Work work) {
  if (capture) {
    capture->nodes.push_back(std::move(work));
    if (this != capture->origin) capture->unjoined[this] = capture->nodes.size();
    return;
  }
  charge(work.charged_to_default_stream ? *device->streams.front() : *this, work.seconds);
  if (work.charged_to_default_stream) charge(*this, work.seconds / 20);
  ++queued;
  pending.emplace_back([this, work = std::move(work)] {
    if (device->has_developed(Fault::lost_card)) device->sticky_error = cudaErrorLaunchFailure;
    if (device->has_developed(Fault::ecc_error)) device->sticky_error = cudaErrorECCUncorrectable;
    if (device->sticky_error != cudaSuccess) return;
    work.run();
    device->seconds_worked += work.seconds;
  });
}

void Stream::run_through(std::uint64_t count) {
  while (queued - pending.size() < count) {
    std::function<void()> next = std::move(pending.front());
    pending.pop_front();
    try {
      next();
    } catch (const Stalled&) {
      pending.push_front(std::move(next));
      throw;
    }
  }
}

Device::Device(Card installed) : card(std::move(installed)), streams{std::make_shared<Stream>(Stream{this})} {}

std::shared_ptr<Stream> Device::stream(cudaStream_t handle) const {
  if (handle == nullptr) return streams.front();
  const auto found = std::ranges::find(streams, reinterpret_cast<Stream*>(handle), &std::shared_ptr<Stream>::get);
  return found != streams.end() ? *found : nullptr;
}

bool Device::has_developed(Fault fault) const { return card.has(fault) && seconds_worked >= *card.number(fault); }

void Device::fail(cudaError_t error, std::string_view why) { sticky_error = refuse(error, why); }

Machine::Machine(const Profile& installed) {
  for (const Card& card : installed.cards) devices.emplace_back(card);
}

const std::vector<Device*>& Machine::visible() {
  std::call_once(numbered_, [&] {
    for (Device& device : devices) visible_.push_back(&device);
    if (variable("CUDA_DEVICE_ORDER", "FASTEST_FIRST") != "PCI_BUS_ID") {
      std::ranges::sort(visible_, {},
                        [](Device* it) { return std::pair(-it->card.compute_capability, it->card.pci_bus); });
    }
    visible_ = chosen_from(visible_, variable("CUDA_VISIBLE_DEVICES", "0,1,2,3,4,5,6,7"));
  });
  return visible_;
}

Device& Machine::current() { return *visible().at(current_ordinal); }

void Machine::select(int ordinal) { current_ordinal = ordinal; }

double Machine::now() {
  if (virtual_now_ > 0) return virtual_now_ += 1e-7;
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

cudaError_t Machine::wait_for(Stream& stream, std::uint64_t count, double time) {
  cudaError_t status = cudaErrorNotReady;
  while (status == cudaErrorNotReady) status = poll(stream, count, time);
  return status;
}

cudaError_t Machine::poll(Stream& stream, std::uint64_t count, double time) {
  virtual_now_ = now();  // The real time that the work takes must not count.
  bool stalled = false;
  try {
    stream.run_through(count);
  } catch (const Stalled&) {
    stalled = true;
  }
  for (Device& device : devices) device.memory.close();
  if (stalled) return cudaErrorNotReady;
  virtual_now_ = std::max(now(), time);
  return stream.device->sticky_error;
}

// Newest first, the order least likely to suit streams that should have waited for each other.
cudaError_t Machine::wait_for(Device& device) {
  for (const auto& stream : device.streams | std::views::reverse) wait_for(*stream, stream->queued, stream->busy_until);
  return device.sticky_error;
}

Machine& machine() { return *installed_machine(); }

void install(std::string_view profile_text) {
  profile() = parse_profile(profile_text);
  installed_machine() = std::make_unique<Machine>(profile());
  current_ordinal = 0;
}

void complain(std::string_view why) { fmt::print(stderr, "virtual GPU: {}\n", why); }

}  // namespace gpubench::virtual_gpu
