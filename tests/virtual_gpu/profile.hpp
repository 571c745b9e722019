// Which virtual cards are installed and what is wrong with them, as GPUBENCH_VIRTUAL says (docs/testing.md):
// "hopper,pascal+overheat+crash=96" is two cards in PCI order, the second with two faults.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpubench::virtual_gpu {

// Spelled with hyphens in the variable. N is the number after "=".
enum class Fault : std::uint8_t {
  // Of the whole machine, whichever card they are written on.
  no_driver,
  old_driver,
  driver_mismatch,  // The driver's libraries are not those of the kernel module.
  no_cublas,
  no_cudnn,
  no_nccl,
  no_nvml,
  reverse,  // No fault: blocks and threads run last to first.
  wsl,      // No card is on the PCI bus, asking for more than is free breaks a rule, and 16 MiB cannot be pinned.

  // Of a card.
  memory,           // No fault: it has N MiB.
  mig,              // No fault: CUDA sees a slice of it, with one SM.
  integrated,       // No fault: it shares the host's memory, nearly all of which CUDA takes to be in use.
  no_image,         // The binary has no code for it.
  out_of_memory,    // An allocation of N MiB or more fails, though there seems to be room.
  missing_sync,     // Events are stamped without waiting for the work before them.
  lossy_graph,      // A replayed graph leaves out the library's work.
  refuse_capture,   // The libraries make an illegal call during capture.
  impossible_rate,  // It reports clocks of 1 MHz.
  stuck_bit,        // In the middle of the largest allocation.
  aliased_memory,   // Two pages of each allocation of 1 MiB or more are one.
  throttle,
  overheat,      // After N seconds of work.
  narrow_link,   // x1
  lost_card,     // After N seconds of work.
  ecc_error,     // Uncorrectable, after N seconds of work.
  busy,          // Another process is on it, and holds most of its memory.
  desktop,       // No fault: it draws a desktop, some of whose programs are also listed as computing.
  no_threshold,  // It names no temperature at which it slows down.
  retired,       // N pages or rows of memory have been set aside.
  xid,           // The driver sends Xid N.

  // Where a card sits. Only the first is a fault.
  no_peer_access,
  nvlink,       // It has two links to card N, which needs the same setting.
  nvswitch,     // It has twelve links to switches.
  pcie_switch,  // Cards with the same N share one.
  board,        // Cards with the same N share a board, and the switch on it.
  numa,         // Its socket is N.

  // Of products and convolutions: of all, or only of those that have a dimension of N.
  wrong_stream,     // The answer arrives, but the time is spent on the default stream.
  racing_stream,    // The whole of the work goes to the default stream.
  wrong_algorithm,  // The fastest algorithm or engine is wrong.
  wrong_output,     // All of them are.
  refuse_engine,    // The fastest one is listed, and then declines to run.
  nan,
  sticky_error,
  crash,
  hang,
  faulty_algorithm,  // No fault: the three above, and `sticky_later`, strike only the fastest algorithm or engine.

  // Of our own kernels: of those whose blocks have N threads.
  faulty_kernel,  // A sticky error.
  hung_kernel,

  // Of products and convolutions, once N of them have run.
  wrong_later,
  nan_later,
  sticky_later,
  flipped_bit,  // Once only: the lowest bit of one element.

  // Of what a card sends to card N, counted from 0 in PCI order.
  hung_link,       // It never arrives.
  corrupt_link,    // It arrives changed.
  link_error,      // It never arrives, and NCCL reports an asynchronous error.
  good_transfers,  // No fault: the card's link faults show only once the link has carried N transfers.
};

struct Card {
  std::string name;
  int compute_capability = 0;
  int pci_bus = 0;
  std::map<Fault, std::int64_t> faults;
  int pci_index = 0;

  static constexpr int kSms = 2;
  static constexpr int kCacheBytes = 64 << 10;
  static constexpr int kBusBits = 64;

  bool has(Fault fault) const { return faults.contains(fault); }
  std::optional<std::int64_t> number(Fault fault) const;
  // Whether the next transfer to `peer` suffers that link fault, after this many before it.
  bool link_has(Fault fault, const Card& peer, std::int64_t earlier_transfers) const;
  std::int64_t memory_bytes() const { return number(Fault::memory).value_or(2048) << 20; }
  int reported_clock_mhz() const { return has(Fault::impossible_rate) ? 1 : 1500; }
  int link_width() const { return has(Fault::narrow_link) ? 1 : 16; }
  std::int64_t socket() const { return number(Fault::numa).value_or(0); }
  std::string pci_address() const;
};

struct Profile {
  std::vector<Card> cards;

  bool has(Fault fault) const;
  // Before Turing, a card needs CUDA 12 and cuDNN 9.10.
  bool needs_cuda_12() const;
};

// Throws std::invalid_argument.
Profile parse_profile(std::string_view text);
// From the environment: one Hopper card unless it says otherwise.
Profile& profile();

}  // namespace gpubench::virtual_gpu
