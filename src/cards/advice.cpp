#include "cards/advice.hpp"

#include <fmt/format.h>

#include "cards/card_table.hpp"
#include "cards/names.hpp"

namespace gpubench::cards {
namespace {

bool is_older_than(const Card& card, int capability) {
  return card.compute_capability > 0 && card.compute_capability < capability;
}

std::string on_running(const Card& card) {
  if (is_runnable(card)) return "";
  return card.spec_only ? "Not runnable here: gpubench has no backend for it, so its row is for comparison only."
                        : "Not runnable here: gpubench needs CUDA 12, which does not support it.";
}

std::string on_dies(const Card& card) {
  if (card.gpus_per_board == 1 || card.spec_only) return "";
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

std::string on_drivers(const Card& card) {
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

bool is_runnable(const Card& card) { return !card.spec_only && !is_older_than(card, 50); }

std::string why_too_old(int pci_device_id) {
  const std::vector<const Card*> rows = cards_with_pci_id(fmt::format("{:04x}", pci_device_id));
  if (rows.empty() || !is_older_than(*rows.front(), 50)) return "";
  const Card& card = *rows.front();
  return fmt::format(
      "a {} has compute capability {}.{}, which ends at CUDA 11, driver R470 and cuDNN 8, and gpubench needs CUDA 12. "
      "A newer driver will not help, as it drops this card; use a Maxwell card (M40, GTX 900) or newer",
      card.name, card.compute_capability / 10, card.compute_capability % 10);
}

std::vector<std::string> buyer_advice(const Card& card) {
  std::vector<std::string> advice{on_running(card), on_dies(card),    on_16_bit_types(card),
                                  on_cooling(card), on_drivers(card), on_licence(card)};
  std::erase(advice, "");
  return advice;
}

}  // namespace gpubench::cards
