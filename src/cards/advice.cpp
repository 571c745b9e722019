#include "cards/advice.hpp"

#include <fmt/format.h>

#include "cards/card_table.hpp"
#include "cards/rig.hpp"

namespace gpubench::cards {
namespace {

bool is_older_than(const Card& card, int capability) {
  return card.compute_capability > 0 && card.compute_capability < capability;
}

std::string on_running(const Card& card) {
  if (!is_runnable(card))
    return "Not runnable here: gpubench has no backend for it, so its row is for comparison only.";
  if (!card.spec_only && !is_older_than(card, 50)) return "";
  return fmt::format("gpubench runs on it through Vulkan{}, with its own shaders and no vendor's library.",
                     card.vendor == "Apple" ? " under Asahi Linux" : "");
}

std::string on_dies(const Card& card) {
  if (card.gpus_per_board == 1) return "";
  return fmt::format(
      "{0} GPUs share the board's advertised {1:g} GB: each has {2:g} GiB, and a model must fit in that or be split. "
      "Rates here are for one GPU; power and price are for the board.",
      card.gpus_per_board, card.gpus_per_board * card.memory_gib, card.memory_gib);
}

std::string on_16_bit_types(const Card& card) {
  if (card.spec_only || card.compute_capability == 0 || card.peak("bf16") > 0) return "";
  if (card.peak("fp16") > 0) return "No bf16, tf32 or fp8: models that expect bf16 must be run in fp16.";
  if (card.peak("fp16_acc16") > card.peak("fp32")) {
    return "No tensor cores and no bf16. fp16 is twice as fast as fp32 only where it also accumulates in fp16.";
  }
  return "No usable fp16, no bf16 and no tensor cores: 16-bit types save memory, but the arithmetic runs in fp32.";
}

std::string on_cooling(const Card& card) {
  if (card.form_factor.starts_with("SXM") || card.form_factor == "OAM") {
    return fmt::format("An {} module, not a PCIe card: it needs a matching baseboard and a server's cooling.",
                       card.form_factor);
  }
  if (card.cooling != "passive") return "";
  return "Passive cooling: it has no fan, and overheats without a server's airflow or a blower of your own.";
}

std::string on_power(const Card& card) {
  if (card.power_plug != "EPS") return "";
  return "Its power plug is a CPU's 8-pin EPS. A PCIe cable needs an adapter, and must never be forced in.";
}

std::string on_idling(const Card& card) { return card.idle.empty() ? "" : fmt::format("Idle power: {}.", card.idle); }

std::string on_origin(const Card& card) {
  if (card.modified) return "A workshop has changed its memory: it has no warranty, so burn it in on arrival.";
  return card.restricted ? "A mining card: NVIDIA cut down its arithmetic and its link, so it is far below its peaks."
                         : "";
}

std::string on_shared_memory(const Card& card) {
  if (!card.shares_memory()) return "";
  return fmt::format("A whole computer, whose GPU shares its memory: a model can have about {:.0f} of {:g} GiB.",
                     Rig::Board{&card}.usable_bytes() / (1 << 30), card.memory_gib);
}

bool lacks_rocm(const Card& card) { return card.architecture.starts_with("GCN") || card.architecture == "RDNA 1"; }

std::string on_drivers(const Card& card) {
  if (lacks_rocm(card)) return "Current ROCm does not support it: use Vulkan, or an old or patched ROCm.";
  if (is_older_than(card, 50)) return "Its last driver is R470, and its last CUDA is 11 (11.4 matches that driver).";
  if (!is_older_than(card, 75)) return "";
  return "Its last driver is R580, its last CUDA 12.9 and its last cuDNN 9.10. Software built for CUDA 13 will not "
         "run.";
}

std::string on_licence(const Card& card) {
  if (!has_word(card.name, "geforce") && !has_word(card.name, "titan") && card.rate_variant != "geforce") return "";
  return "NVIDIA's licence for the GeForce and TITAN driver does not allow deployment in data centres.";
}

}  // namespace

bool is_runnable(const Card& card) {
  // Linux has no Vulkan driver for the later Macs, nor for AMD's CDNA chips.
  if (card.vendor == "Apple") return card.architecture == "M1" || card.architecture == "M2";
  if (card.vendor == "AMD") return !card.architecture.starts_with("CDNA");
  return !card.spec_only || card.vendor == "Intel";
}

std::string why_too_old(int pci_device_id) {
  const std::vector<const Card*> rows = cards_with_pci_id(fmt::format("{:04x}", pci_device_id));
  if (rows.empty() || !is_older_than(*rows.front(), 50)) return "";
  const Card& card = *rows.front();
  return fmt::format(
      "a {} has compute capability {}.{}, which ends at CUDA 11, driver R470 and cuDNN 8, and gpubench needs CUDA 12. "
      "A newer driver will not help, as it drops this card; with R470 and libvulkan1 it runs as -d vulkan:N",
      card.name, card.compute_capability / 10, card.compute_capability % 10);
}

std::vector<std::string> cautions_of(const Card& card) {
  std::vector<std::string> cautions;
  const auto add = [&](bool applies, const std::string& caution) {
    if (applies) cautions.push_back(caution);
  };
  const bool is_module = card.form_factor.starts_with("SXM") || card.form_factor == "OAM";
  add(is_module, fmt::format("{} module, not a PCIe card", card.form_factor));
  add(is_module || card.cooling == "passive", "no fan");
  add(card.power_plug == "EPS", "EPS power plug");
  add(is_older_than(card, 75), is_older_than(card, 50) ? "last driver R470" : "last driver R580");
  add(lacks_rocm(card), "not in current ROCm");
  add(!card.idle.empty(), "high idle power");
  add(card.modified, "modified memory, no warranty");
  add(card.pcie_gen == 1, "mining card with a slow link");
  return cautions;
}

std::vector<std::string> buyer_advice(const Card& card) {
  std::vector<std::string> advice{on_cooling(card), on_power(card),         on_idling(card),       on_origin(card),
                                  on_dies(card),    on_shared_memory(card), on_16_bit_types(card), on_drivers(card),
                                  on_licence(card), on_running(card)};
  std::erase(advice, "");
  return advice;
}

}  // namespace gpubench::cards
