#include "cards/card_table.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <set>

#include "cards/names.hpp"
#include "gpubench/configs.hpp"
#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/json.hpp"
#include "io/text.hpp"

namespace gpubench::cards {
namespace {

constexpr std::size_t kMaxFileBytes = 1 << 20;

// Reads the fields of one object. Null counts as absent.
class TableRow {
 public:
  TableRow(const io::Json& object, std::string where) : object_(object), where_(std::move(where)) {
    if (!object.is_object()) fail("expected an object");
  }

  [[noreturn]] void fail(std::string_view problem) const { throw BadInput(fmt::format("{}: {}", where_, problem)); }

  const io::Json* find(std::string_view key) {
    known_.emplace(key);
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }

  bool mentions(std::string_view key) const { return object_.contains(key); }

  TableRow child(std::string_view key) {
    static const io::Json empty = io::Json::object();
    const io::Json* value = find(key);
    return {value != nullptr ? *value : empty, fmt::format("{}, {}", where_, key)};
  }

  std::vector<std::string> keys() const {
    std::vector<std::string> names;
    for (const auto& item : object_.items()) names.push_back(item.key());
    return names;
  }

  std::string text(std::string_view key) {
    const io::Json* value = find(key);
    if (value != nullptr && !value->is_string()) fail(fmt::format("\"{}\" must be text", key));
    return value != nullptr ? value->get<std::string>() : "";
  }

  double number(std::string_view key) {
    const io::Json* value = find(key);
    if (value == nullptr) return 0;
    if (!value->is_number() || value->get<double>() < 1e-6 || value->get<double>() > 1e9) {
      fail(fmt::format("\"{}\" must be a number from 1e-6 to 1e9", key));
    }
    return value->get<double>();
  }

  int count(std::string_view key) {
    const double value = number(key);
    if (value != std::floor(value)) fail(fmt::format("\"{}\" must be a whole number", key));
    return static_cast<int>(value);
  }

  bool flag(std::string_view key) {
    const io::Json* value = find(key);
    if (value != nullptr && !value->is_boolean()) fail(fmt::format("\"{}\" must be true or false", key));
    return value != nullptr && value->get<bool>();
  }

  const io::Json& list(std::string_view key) {
    static const io::Json empty = io::Json::array();
    const io::Json* value = find(key);
    if (value != nullptr && !value->is_array()) fail(fmt::format("\"{}\" must be a list", key));
    return value != nullptr ? *value : empty;
  }

  std::vector<std::string> texts(std::string_view key) {
    std::vector<std::string> values;
    for (const io::Json& value : list(key)) {
      if (!value.is_string()) fail(fmt::format("\"{}\" must be a list of text", key));
      values.push_back(value.get<std::string>());
    }
    return values;
  }

  // Once every field has been read. `unused` are fields of the format that nothing here needs.
  void check_fields(std::initializer_list<std::string_view> required, std::initializer_list<std::string_view> unused) {
    for (const std::string_view key : unused) known_.emplace(key);
    for (const std::string& key : keys()) {
      if (!known_.contains(key)) {
        fail(fmt::format("unknown field \"{}\": {}", key, io::suggestion(key, {known_.begin(), known_.end()})));
      }
    }
    for (const std::string_view key : required) {
      if (find(key) == nullptr) fail(fmt::format("\"{}\" is missing", key));
    }
  }

 private:
  const io::Json& object_;
  std::string where_;
  std::set<std::string, std::less<>> known_;
};

std::string_view embedded(std::string_view name) {
  const auto files = config_files();
  return std::ranges::find_if(files, [&](const ConfigFile& f) { return f.folder == "cards" && f.name == name; })->text;
}

int read_capability(TableRow& row) {
  const io::Json* value = row.find("compute_capability");
  if (value == nullptr) return 0;
  double version = value->is_number() ? value->get<double>() : 0;
  if (value->is_string()) version = io::parse_number(value->get<std::string>()).value_or(0);
  if (version < 1 || version >= 30) row.fail(R"("compute_capability" must be a version such as "8.6")");
  return static_cast<int>(std::lround(version * 10));
}

UnitRates read_rates(TableRow row) {
  UnitRates rates;
  for (const std::string_view unit : kComputeUnits) {
    if (const double rate = row.number(unit); rate > 0) rates.emplace(unit, rate);
  }
  row.check_fields({}, {});
  return rates;
}

// A peak that a row does not mention follows from its SM count and clock or, failing those, from its fp32 peak.
void derive_peaks(Card& card, const TableRow& given) {
  const Architecture* architecture = find_architecture(card.compute_capability);
  if (architecture == nullptr) return;
  const UnitRates& rates = architecture->rates_for(card.rate_variant);
  const double clocks = card.sm_count * card.boost_mhz / 1e6;
  const double scale = clocks > 0 ? clocks : card.peak("fp32") / rates.at("fp32");
  for (const auto& [unit, rate] : rates) {
    if (scale == 0 || given.mentions(unit)) continue;
    card.peak_tflops[unit] = scale * rate;
    card.unconfirmed.push_back("peak_tflops." + unit);
  }
}

Card read_card(TableRow row) {
  Card card{.id = row.text("id"),
            .name = row.text("name"),
            .vendor = row.text("vendor"),
            .spec_only = row.flag("spec_only"),
            .commonest = row.flag("commonest"),
            .driver_names = row.texts("driver_names"),
            .pci_device_ids = row.texts("pci_device_ids"),
            .compute_capability = read_capability(row),
            .rate_variant = row.text("rate_variant"),
            .form_factor = row.text("form_factor"),
            .cooling = row.text("cooling"),
            .memory_type = row.text("memory_type"),
            .gpus_per_board = std::max(1, row.count("gpus_per_board")),
            .sm_count = row.count("sm_count"),
            .bus_width_bits = row.count("bus_width_bits"),
            .pcie_gen = row.count("pcie_gen"),
            .pcie_lanes = row.count("pcie_lanes"),
            .boost_mhz = row.number("boost_mhz"),
            .memory_gib = row.number("memory_gib"),
            .bandwidth_gbs = row.number("bandwidth_gbs"),
            .tdp_w = row.number("tdp_w"),
            .peak_tflops = read_rates(row.child("peak_tflops")),
            .sources = row.texts("sources"),
            .notes = row.texts("notes"),
            .unconfirmed = row.texts("unconfirmed"),
            .unknown = row.texts("unknown"),
            .architecture = row.text("architecture"),
            .power_plug = row.text("power_plug"),
            .idle = row.text("idle"),
            .variant_of = row.text("variant_of"),
            .modified = row.flag("modified"),
            .restricted = row.flag("restricted")};
  for (const io::Json& size : row.list("memory_options_gib")) {
    if (!size.is_number() || size < 1 || size > 1e6) row.fail(R"("memory_options_gib" must be a list of sizes)");
    card.memory_options_gib.push_back(size.get<double>());
  }
  std::ranges::sort(card.memory_options_gib);
  index_names(card, row.texts("aliases"));
  row.check_fields({"id", "memory_gib", "bandwidth_gbs"}, {"pci_vendor_id", "tensor_clock_mhz", "reported_memory_mib"});
  if (name_words(card.id).empty()) row.fail("\"id\" needs a letter or a digit");
  if (card.name.empty()) card.name = card.id;
  if (!row.mentions("rate_variant")) card.rate_variant = rate_variant_for(card.name);
  if (!row.mentions("spec_only")) card.spec_only = !card.vendor.empty() && !has_word(card.vendor, "nvidia");
  derive_peaks(card, row.child("peak_tflops"));
  return card;
}

Params read_conditions(TableRow row) {
  Params conditions;
  for (const std::string& key : row.keys()) {
    const io::Json* value = row.find(key);
    if (value == nullptr) continue;
    if (value->is_boolean()) {
      conditions.set(key, value->get<bool>());
    } else if (value->is_number_integer()) {
      conditions.set(key, value->get<std::int64_t>());
    } else if (value->is_number()) {
      conditions.set(key, value->get<double>());
    } else {
      conditions.set(key, row.text(key));
    }
  }
  return conditions;
}

Published read_published(TableRow row, const CardTable& table) {
  Published result{.card = row.text("device"),
                   .metric = row.text("metric"),
                   .unit = row.text("unit"),
                   .source = row.text("source"),
                   .note = row.text("note"),
                   .value = row.number("value"),
                   .conditions = read_conditions(row.child("conditions")),
                   .assumed = row.text("device_match") == "assumed",
                   .suspect = row.flag("suspect")};
  row.check_fields({"device", "metric", "value", "unit", "source"}, {"published_as"});
  if (table.find(result.card) == nullptr) row.fail(fmt::format("no card has the id \"{}\"", result.card));
  return result;
}

std::vector<Architecture> read_architectures() {
  const io::Json file = io::parse_json(embedded("architectures"));
  std::vector<Architecture> architectures;
  for (const io::Json& entry : file.at("architectures")) {
    TableRow row(entry, "architectures.json");
    Architecture architecture{.compute_capability = read_capability(row),
                              .name = row.text("name"),
                              .rates = read_rates(row.child("ops_per_sm_per_clock")),
                              .unconfirmed = row.texts("unconfirmed")};
    TableRow variants = row.child("variants");
    for (const std::string& name : variants.keys()) {
      architecture.variants[name] = read_rates(variants.child(name).child("ops_per_sm_per_clock"));
    }
    architectures.push_back(std::move(architecture));
  }
  return architectures;
}

// The whole form is {"devices": [...]}; a list of cards, or one card, stands for it.
io::Json parse_table(std::string_view text, std::string_view origin) {
  io::Json file;
  try {
    file = io::parse_json(text);
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("{}: {}", origin, error.what()));
  }
  if (!file.is_array() && !file.contains("id")) return file;
  io::Json whole;
  if (file.is_array()) {
    whole["devices"] = std::move(file);
  } else {
    whole["devices"].push_back(std::move(file));
  }
  return whole;
}

}  // namespace

std::string Published::origin() const {
  const std::string software = condition(conditions.has("software") ? "software" : "framework");
  return fmt::format("{} ({}{})", software.empty() ? "unnamed software" : software, source,
                     assumed ? ", which may be another variant" : "");
}

const Card* CardTable::find(std::string_view id) const {
  const auto found = std::ranges::find(cards, id, &Card::id);
  return found == cards.end() ? nullptr : &*found;
}

void CardTable::add(std::string_view text, std::string_view origin) {
  const io::Json parsed = parse_table(text, origin);
  TableRow file(parsed, std::string(origin));
  const io::Json& devices = file.list("devices");
  const io::Json& results = file.list("results");
  TableRow credits = file.child("sources"), shapes = file.child("models");
  file.check_fields({}, {"schema_version"});
  if (devices.empty() && results.empty()) file.fail(R"(it has neither "devices" nor "results")");

  std::set<std::string> seen;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    Card card = read_card({devices[i], fmt::format("{}, device {}", origin, i + 1)});
    if (!seen.insert(card.id).second) file.fail(fmt::format("two devices have the id \"{}\"", card.id));
    std::erase_if(cards, [&](const Card& old) { return old.id == card.id; });
    cards.push_back(std::move(card));
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    published.push_back(read_published({results[i], fmt::format("{}, result {}", origin, i + 1)}, *this));
  }
  for (const std::string& name : shapes.keys()) {
    try {
      models.push_back(size_from_config(name, io::json_line(parsed.at("models").at(name))));
    } catch (const BadInput& error) {
      shapes.fail(fmt::format("{}: {}", name, error.what()));
    }
  }
  for (const std::string& key : credits.keys()) {
    TableRow source = credits.child(key);
    sources[key] = {.title = source.text("title"), .url = source.text("url")};
  }
}

const CardTable& builtin_cards() {
  static const CardTable table = [] {
    CardTable rows;
    for (const std::string_view name : {"devices", "published", "second_hand", "market", "published_llm"})
      rows.add(embedded(name), name);
    return rows;
  }();
  return table;
}

CardTable load_cards(const std::vector<std::string>& paths) {
  CardTable table = builtin_cards();
  for (const std::string& path : paths) table.add(io::read_text_file(path, kMaxFileBytes), path);
  return table;
}

const Architecture* find_architecture(int compute_capability) {
  static const std::vector<Architecture> architectures = read_architectures();
  if (compute_capability == 121) compute_capability = 120;  // The GB10 has the SMs of the RTX 50 series.
  const auto found = std::ranges::find(architectures, compute_capability, &Architecture::compute_capability);
  return found == architectures.end() ? nullptr : &*found;
}

std::string_view rate_variant_for(std::string_view name) {
  for (const std::string_view word :
       {"gtx", "mx450", "mx550", "t400", "t500", "t550", "t600", "t1000", "t1200", "t2000"}) {
    if (has_word(name, word)) return "no_tensor";
  }
  // "RTX 3070" is a GeForce, and "RTX 4000" is not.
  const auto geforce_number = [](const std::string& word) {
    return word.size() == 4 && word[1] == '0' && word[2] >= '5';
  };
  const bool numbered = has_word(name, "rtx") && std::ranges::any_of(name_words(name), geforce_number);
  if (numbered || has_word(name, "geforce") || has_word(name, "a10g")) return "geforce";
  return has_word(name, "l40") ? "l40" : "";
}

std::vector<const Card*> cards_with_driver_name(std::string_view name) {
  // Drivers differ on the leading vendor.
  const auto bare = [](std::string_view text) { return text.starts_with("NVIDIA ") ? text.substr(7) : text; };
  std::vector<const Card*> matches;
  for (const Card& card : builtin_cards().cards) {
    if (std::ranges::any_of(card.driver_names, [&](const std::string& known) { return bare(known) == bare(name); })) {
      matches.push_back(&card);
    }
  }
  return matches;
}

std::vector<const Card*> cards_with_pci_id(std::string_view id, std::string_view vendor) {
  std::vector<const Card*> rows;
  for (const Card& row : builtin_cards().cards) {
    if (row.vendor == vendor && lists(row.pci_device_ids, id)) rows.push_back(&row);
  }
  return rows;
}

}  // namespace gpubench::cards
