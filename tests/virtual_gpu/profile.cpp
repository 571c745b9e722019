#include "tests/virtual_gpu/profile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <stdexcept>

namespace gpubench::virtual_gpu {
namespace {

const std::map<std::string, Card> kCards = {
    {"maxwell", {"Virtual Maxwell", 52}}, {"pascal60", {"Virtual Pascal 6.0", 60}}, {"pascal", {"Virtual Pascal", 61}},
    {"volta", {"Virtual Volta", 70}},     {"turing", {"Virtual Turing", 75}},       {"ada", {"Virtual Ada", 89}},
    {"hopper", {"Virtual Hopper", 90}},   {"kepler", {"Virtual Kepler", 37}},
};

const std::map<std::string, Fault> kFaults = {
    {"no-driver", Fault::no_driver},
    {"old-driver", Fault::old_driver},
    {"driver-mismatch", Fault::driver_mismatch},
    {"no-cublas", Fault::no_cublas},
    {"no-cudnn", Fault::no_cudnn},
    {"no-nccl", Fault::no_nccl},
    {"no-nvml", Fault::no_nvml},
    {"reverse", Fault::reverse},
    {"wsl", Fault::wsl},
    {"memory", Fault::memory},
    {"mig", Fault::mig},
    {"integrated", Fault::integrated},
    {"no-image", Fault::no_image},
    {"out-of-memory", Fault::out_of_memory},
    {"missing-sync", Fault::missing_sync},
    {"lossy-graph", Fault::lossy_graph},
    {"refuse-capture", Fault::refuse_capture},
    {"impossible-rate", Fault::impossible_rate},
    {"stuck-bit", Fault::stuck_bit},
    {"aliased-memory", Fault::aliased_memory},
    {"throttle", Fault::throttle},
    {"overheat", Fault::overheat},
    {"narrow-link", Fault::narrow_link},
    {"lost-card", Fault::lost_card},
    {"ecc-error", Fault::ecc_error},
    {"busy", Fault::busy},
    {"desktop", Fault::desktop},
    {"no-threshold", Fault::no_threshold},
    {"retired", Fault::retired},
    {"xid", Fault::xid},
    {"no-peer-access", Fault::no_peer_access},
    {"nvlink", Fault::nvlink},
    {"nvswitch", Fault::nvswitch},
    {"pcie-switch", Fault::pcie_switch},
    {"board", Fault::board},
    {"numa", Fault::numa},
    {"wrong-stream", Fault::wrong_stream},
    {"racing-stream", Fault::racing_stream},
    {"wrong-algorithm", Fault::wrong_algorithm},
    {"wrong-output", Fault::wrong_output},
    {"refuse-engine", Fault::refuse_engine},
    {"nan", Fault::nan},
    {"sticky-error", Fault::sticky_error},
    {"crash", Fault::crash},
    {"hang", Fault::hang},
    {"faulty-algorithm", Fault::faulty_algorithm},
    {"faulty-kernel", Fault::faulty_kernel},
    {"hung-kernel", Fault::hung_kernel},
    {"sticky-later", Fault::sticky_later},
    {"wrong-later", Fault::wrong_later},
    {"nan-later", Fault::nan_later},
    {"flipped-bit", Fault::flipped_bit},
    {"hung-link", Fault::hung_link},
    {"corrupt-link", Fault::corrupt_link},
    {"link-error", Fault::link_error},
    {"good-transfers", Fault::good_transfers},
};

template <class Value>
const Value& named(const std::map<std::string, Value>& table, const std::string& name) {
  const auto found = table.find(name);
  if (found == table.end()) throw std::invalid_argument("GPUBENCH_VIRTUAL: no card or fault is called " + name);
  return found->second;
}

Card parse_card(const std::string& text) {
  std::istringstream words(text);
  std::string word;
  std::getline(words, word, '+');
  Card card = named(kCards, word);
  while (std::getline(words, word, '+')) {
    const std::size_t equals = word.find('=');
    card.faults[named(kFaults, word.substr(0, equals))] =
        equals == std::string::npos ? 0 : std::stoll(word.substr(equals + 1));
  }
  return card;
}

}  // namespace

std::optional<std::int64_t> Card::number(Fault fault) const {
  return has(fault) ? std::optional(faults.at(fault)) : std::nullopt;
}

bool Card::link_has(Fault fault, const Card& peer, std::int64_t earlier_transfers) const {
  return number(fault) == peer.pci_index && earlier_transfers >= number(Fault::good_transfers).value_or(0);
}

std::string Card::pci_address() const { return fmt::format("0000:{:02x}:00.0", pci_bus); }

bool Profile::has(Fault fault) const {
  return std::ranges::any_of(cards, [&](const Card& card) { return card.has(fault); });
}

bool Profile::needs_cuda_12() const {
  return std::ranges::any_of(cards, [](const Card& card) { return card.compute_capability < 75; });
}

Profile parse_profile(std::string_view text) {
  Profile parsed;
  std::istringstream cards{std::string(text)};
  for (std::string card; std::getline(cards, card, ',');) {
    parsed.cards.push_back(parse_card(card));
    parsed.cards.back().pci_index = static_cast<int>(parsed.cards.size()) - 1;
    parsed.cards.back().pci_bus = 0x1A * static_cast<int>(parsed.cards.size());
  }
  return parsed;
}

Profile& profile() {
  static Profile chosen = [] {
    const char* text = std::getenv("GPUBENCH_VIRTUAL");
    return parse_profile(text != nullptr ? text : "hopper");
  }();
  return chosen;
}

}  // namespace gpubench::virtual_gpu
