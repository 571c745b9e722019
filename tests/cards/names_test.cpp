#include "cards/names.hpp"

#include <gtest/gtest.h>

#include "cards/rig.hpp"
#include "gpubench/errors.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

std::string read_as(std::string_view text) {
  try {
    cards::CardLookup names(cards::builtin_cards());
    const cards::Rig rig = cards::rig_named(names, text);
    names.require_all_found();
    return rig.name();
  } catch (const BadInput& error) {
    return error.what();
  }
}

TEST(Names, AreReadAsSellersAndDriversWriteThem) {
  const std::pair<const char*, const char*> names[] = {
      {"NVIDIA Tesla P40 24GB GDDR5", "tesla-p40"},
      {"EVGA GeForce RTX 3090 FTW3 Ultra 24GB", "rtx-3090"},
      {"RTX 3090 FE", "rtx-3090"},
      {"ZOTAC RTX3090Ti AMP Extreme 24 GB 384-bit", "rtx-3090-ti"},
      {"MSI GeForce RTX 4070 Ti SUPER 16G VENTUS 3X OC", "rtx-4070-ti-super"},
      {"ASUS Dual RTX 3060 8GB", "rtx-3060-8gb"},
      {"PNY RTX 5070 SFF-Ready", "rtx-5070"},
      {"Inno3D RTX 4090 X3", "rtx-4090"},
      {"Tesla K80 24GB", "tesla-k80"},
      {"Dell Tesla V100 SXM2 32GB with PCIe adapter", "tesla-v100-sxm2-32gb"},
      {"HP Tesla V100 32GB HBM2 PCIe", "tesla-v100-pcie-32gb"},
      {"Tesla PG500-216", "tesla-pg500-216"},
      {"NVIDIA Tesla PG500-216 V100 32GB", "tesla-pg500-216"},
      {"NVIDIA H100 NVL", "h100-nvl"},
      {"NVIDIA RTX PRO 6000 Blackwell Workstation Edition", "rtx-pro-6000"},
      {"NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "rtx-pro-6000-max-q"},
      {"PNY RTX PRO 6000 Blackwell 96GB", "rtx-pro-6000"},
      {"NVIDIA CMP 170HX", "cmp-170hx-8gb"},
      {"NVIDIA GeForce RTX 4090 D", "rtx-4090-d"},
      {"RTX 5000 Ada", "rtx-5000-ada"},
      {"2080 Ti", "rtx-2080-ti"},
      {"RTX 2080 Ti 22GB modded blower", "rtx-2080-ti-22gb"},
      {"5060 Ti", "rtx-5060-ti-16gb"},
      {"NVIDIA GB10", "dgx-spark"},
      {"AMD Instinct MI50 32GB HBM2", "mi50-32gb"},
      {"Sapphire NITRO+ AMD Radeon RX 7900 XTX Vapor-X 24GB", "rx-7900-xtx"},
      {"7900xt", "rx-7900-xt"},
      {"RX 580 XFX GTS 8GB", "rx-580"},
      {"AMD Radeon (TM) Pro VII", "radeon-pro-vii"},
      {"AMD Radeon AI PRO R9700", "r9700"},
      {"Radeon 8060S Graphics", "ryzen-ai-max-395"},
      {"Framework Desktop Ryzen AI Max+ 395 128GB", "ryzen-ai-max-395 128GB"},
      {"Intel(R) Arc(tm) B580 Graphics", "arc-b580"},
      {"Mac mini M4", "apple-m4-10"},
      {"Apple Mac mini M4 Pro 14-core CPU 16-core GPU 48GB 512GB SSD", "apple-m4-pro-16 48GB"},
      {"MacBook Pro 14 M4 24GB", "apple-m4-10 24GB"},
      {"M4 Max 36GB", "apple-m4-max-32 36GB"},
      {"m2 max 30", "apple-m2-max-30"},
      {"Mac Studio M3 Ultra 512GB", "apple-m3-ultra-80 512GB"},
      {"2xp40", "2x tesla-p40"},
      {"2x Tesla P40 24GB", "2x tesla-p40"},
      {"EVGA GeForce RTX 2080 Ti XC Ultra 11G-P4-2383-KR", "rtx-2080-ti"},
      {"RTX 4070 TiS", "rtx-4070-ti-super"},
      {"Sapphire Nitro RX 6800 16 GB", "rx-6800"},
      {"HP Omen RTX 3080 PCIe x16", "rtx-3080-10gb"},
      {"Alienware Aurora R13 RTX 3090", "rtx-3090"},
      {"RTX 3090 ROG Strix OC 18 months warranty", "rtx-3090"},
      {"Sapphire RX 6800 XT Nitro+ 16 Go", "rx-6800-xt"},
      {"Lenovo Legion 7i Tower RTX 4080 Super", "rtx-4080-super"},
      {"Tesla P40 24GB 1000h", "tesla-p40"},
      {"two P40s", "2x tesla-p40"},
      {"P40 x2", "2x tesla-p40"},
      {"2\u00d73090 + p40", "2x rtx-3090 + tesla-p40"},
      {"p40+rtx-3090+p40", "2x tesla-p40 + rtx-3090"}};
  for (const auto& [name, rig] : names) EXPECT_EQ(read_as(name), rig) << name;
}

TEST(Names, NeverTakeARelativeForTheCard) {
  for (const char* name :
       {"RTX 4090 Laptop GPU", "RTX 3080 Mobile", "RTX 2070 with Max-Q Design", "Razer Blade 16 RTX 4080",
        "Lenovo Legion 5 RTX 4060", "HP Omen 16 RTX 4070", "Alienware m18 RTX 4090", "MSI Katana RTX 4060 8GB",
        "Acer Nitro V 15.6\" RTX 4060", "i7-13700HX RTX 4070", "NVIDIA RTX 5000 Ada Generation Laptop GPU"}) {
    EXPECT_CONTAINS(read_as(name), "laptop part");
  }
  for (const char* name :
       {"RTX 4080 Ti", "RTX 3060 6GB", "RTX 3080M", "RX 6800M", "RX 7600S", "GTX 580", "Tesla M4", "Radeon HD 7700",
        "AMD Ryzen 5 7600", "RTX PRO 8000", "M4 Ultra", "M4 64GB", "NVIDIA A40-12Q", "p40+bogus", "3090 or 4090",
        "NVIDIA A100-SXM4-40GB MIG 1g.5gb", "Titan Z"}) {
    EXPECT_CONTAINS(read_as(name), "no card is named") << name;
  }
  EXPECT_FALSE(contains(read_as("RTX 8000 Ada"), "quadro"));
  EXPECT_CONTAINS(read_as("RTX 6000 48GB"), "rtx-6000-ada");
  EXPECT_CONTAINS(cards::card_named(cards::builtin_cards(), "RTX 6000").remark, "rtx-6000-ada");
  EXPECT_CONTAINS(cards::card_named(cards::builtin_cards(), "MI50").remark, "mi50-32gb");
  EXPECT_CONTAINS(read_as("0xp40"), "1 to 16 cards");
  EXPECT_CONTAINS(read_as("2x Mac mini M4"), "whole computer");
}

TEST(Names, OfEveryRigReadBack) {
  for (const cards::Card& row : cards::builtin_cards().cards) {
    const cards::Rig::Board board{&row, row.memory_options_gib.empty() ? 0 : row.memory_options_gib.front()};
    const cards::Rig rig{{row.shares_memory() ? 1U : 2U, board}};
    EXPECT_EQ(read_as(rig.name()), rig.name());
    EXPECT_EQ(read_as(rig.short_name()), rig.name());
  }
}

TEST(Amounts, AreReadAsSpreadsheetsWriteThem) {
  for (const char* text : {"1200.5", "$1,200.50", "1.200,50 \u20ac", "1\u00a0200,5", "EUR 1'200.50", "\x80 1200,50"})
    EXPECT_EQ(cards::parse_amount(text).value_or(cards::Amount{}).value, 1200.5) << text;
  for (const char* text : {"1,200", "1.200", "1200"}) EXPECT_EQ(cards::parse_amount(text)->value, 1200) << text;
  for (const char* text : {"", "free", "0", "-5", "-$5", "1.2k", "180-200", "1.2.3", "1e400", "nan", "12,34,5"})
    EXPECT_FALSE(cards::parse_amount(text)) << text;
}

}  // namespace
}  // namespace gpubench::testing
