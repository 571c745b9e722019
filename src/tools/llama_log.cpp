#include "tools/llama_log.hpp"

#include <algorithm>
#include <map>

#include "io/text.hpp"

namespace gpubench::tools {
namespace {

using LoggedCards = std::vector<LoggedCard>;

constexpr std::size_t kMostCards = 256;

std::string api_of(std::string_view backend) {
  const std::string name = io::loose_name(backend);
  return name == "rocm" || name == "hip" || name == "musa" ? "cuda" : name == "mtl" ? "metal" : name;
}

int index_in(std::string_view digits) {
  return static_cast<int>(std::clamp(io::parse_number(digits).value_or(0), 0.0, 1e3));
}

// "Vulkan1", as `dev` and the log spell a card.
LoggedCard card_with_id(std::string_view id) {
  const std::size_t digits = id.find_last_not_of("0123456789") + 1;
  return {api_of(id.substr(0, digits)), index_in(id.substr(digits))};
}

// What the parenthesis that the text starts with holds, with any inside it.
std::string_view in_parentheses(std::string_view text) {
  int depth = 0;
  for (std::size_t at = 0; at < text.size() && text.front() == '('; ++at) {
    depth += text[at] == '(' ? 1 : text[at] == ')' ? -1 : 0;
    if (depth == 0) return text.substr(1, at - 1);
  }
  return "";
}

// "ggml_vulkan: 0 = NAME (DRIVER) | uma: 0 | ...", and "Vulkan0: NAME | uma: 0" before 2025.
LoggedCard vulkan_card(std::string_view line) {
  const std::string_view entry = before(line, "| uma:");
  const bool is_newer = has(entry, " = ");
  std::string_view name = after(entry, is_newer ? " = " : ": ");
  if (name.ends_with(')') && has(name, " (")) name = name.substr(0, name.rfind(" ("));
  return {"vulkan", is_newer ? index_in(after(before(entry, " = "), ":")) : card_with_id(before(entry, ":")).index,
          std::string(name), after(line, "| uma:").starts_with('1')};
}

LoggedCard card_in(std::string_view line) {
  if (has(line, "| uma:")) return vulkan_card(line);
  for (const std::string_view end : {", compute capability", ", gfx"}) {
    const std::string_view entry = before(after(line, "Device "), end);  // "0: NAME"
    const double mib = io::parse_number(before(after(line, "VRAM:"), "MiB")).value_or(0);
    if (has(entry, ": "))
      return {"cuda", index_in(before(entry, ":")), std::string(after(entry, ":")), false, mib / 1024};
  }
  if (has(line, "ggml_metal")) {
    std::string_view name = after(line, has(line, "GPU name:") ? "GPU name:" : "picking default device:");
    if (name.starts_with("MTL")) name = in_parentheses(after(name, " "));
    return {"metal", 0, std::string(name)};
  }
  if (has(line, ":gpu:")) {  // "| 0| [level_zero:gpu:0]| NAME| 1.3| 512| ..."
    const std::vector<std::string> cells = io::split(line, '|');
    return cells.size() > 6 ? LoggedCard{"sycl", index_in(cells[1]), cells[3]} : LoggedCard{};
  }
  const std::string_view used = after(line, ": using device ");  // "CUDA0 (NAME) (0000:01:00.0) - 23000 MiB free"
  LoggedCard card = card_with_id(before(used, " "));
  card.name = in_parentheses(after(used, " "));
  return card;
}

bool are_alike(const LoggedCard& one, const LoggedCard& other) {
  return has(one.name, other.name) || has(other.name, one.name);
}

// Builds that have no `backends` join the names with a slash, which a name may have too: "Instinct MI50/MI60".
std::vector<std::string> names_in(const Record& row) {
  const std::string listed = row.text("gpu_info");
  std::vector<std::string> names = io::split(listed, '/');
  const auto is_whole = [](const std::string& name) { return has(name, " ") && name.find_first_of("0123456789") != 0; };
  if (!row.has("backends") && !has(listed, " / ") && names.size() > 1 && std::ranges::all_of(names, is_whole))
    return names;
  names.assign(1, "");
  int depth = 0;
  for (const char letter : listed) {
    depth += letter == '(' ? 1 : letter == ')' ? -1 : 0;
    if (letter == ',' && depth == 0 && names.size() < kMostCards) {
      names.emplace_back();
    } else if (letter != ' ' || !names.back().empty()) {
      names.back() += letter;
    }
  }
  std::erase(names, "");
  return names;
}

// `gpu_info` lists each backend's cards in turn, and does not say where the next begins.
LoggedCards listed_cards(const Record& row, const std::vector<std::string>& apis) {
  LoggedCards cards;
  for (std::string& name : names_in(row))
    cards.push_back({apis.size() == 1 ? apis[0] : "", static_cast<int>(cards.size()), std::move(name)});
  if (apis.size() < 2 || cards.size() % apis.size() != 0) return cards;
  const std::size_t each = cards.size() / apis.size();
  for (std::size_t i = each; i < cards.size(); ++i) {
    if (!are_alike(cards[i], cards[i % each])) return cards;
  }
  for (std::size_t i = 0; i < cards.size(); ++i) cards[i] = {apis[i / each], static_cast<int>(i % each), cards[i].name};
  return cards;
}

// It takes a card through the first backend that has it, and an integrated one only if there is no other.
LoggedCards default_cards(const LoggedCards& all) {
  const bool has_discrete = std::ranges::count(all, false, &LoggedCard::integrated) > 0;
  LoggedCards cards;
  for (const LoggedCard& card : all) {
    const auto is_it = [&](const LoggedCard& other) { return other.api != card.api && are_alike(card, other); };
    if (!(card.integrated && has_discrete) && std::ranges::none_of(cards, is_it)) cards.push_back(card);
  }
  return cards;
}

LoggedCards named_cards(const std::string& ids, const LoggedCards& all) {
  LoggedCards cards;
  for (const std::string& id : io::split(ids.substr(0, 8 * kMostCards), '/')) {
    LoggedCard& card = cards.emplace_back(card_with_id(id));
    for (const LoggedCard& known : all) {
      if (known.api == card.api && known.index == card.index) card = known;
    }
  }
  return cards;
}

}  // namespace

CardLog card_log(const Output& run) {
  CardLog log;
  for (const char* marker : {"Device ", "| uma:", "ggml_metal", ":gpu:", ": using device "}) {
    for (const std::string_view line : run.lines(marker)) {
      LoggedCard card = card_in(line);
      const auto is_it = [&](const LoggedCard& other) { return other.api == card.api && other.index == card.index; };
      if (!card.name.empty() && log.cards.size() < kMostCards && std::ranges::none_of(log.cards, is_it))
        log.cards.push_back(std::move(card));
    }
  }
  log.found_none = log.cards.empty() && (run.has("ggml_cuda_init: failed to") || run.has("ggml_vulkan: No devices"));
  return log;
}

LoggedCards cards_of(const Record& row, const std::vector<std::string>& backends, const CardLog& log) {
  std::vector<std::string> apis(backends.size());
  std::ranges::transform(backends, apis.begin(), api_of);
  std::erase(apis, "rpc");
  LoggedCards all = listed_cards(row, apis);
  if (all.empty() || (all.front().api.empty() && !log.cards.empty() && !row.has("is_table"))) {
    all = log.cards;
    if (!backends.empty())
      std::erase_if(all, [&](const LoggedCard& card) { return std::ranges::count(apis, card.api) == 0; });
  } else if (row.has("is_table")) {
    return all;  // From a column that was added by hand.
  }
  const auto setting = [&](const char* key, const char* column) { return row.text(row.has(key) ? key : column); };
  const std::string ids = setting("devices", "dev");
  LoggedCards cards = ids.empty() || ids == "auto" ? default_cards(all) : named_cards(ids, all);
  if (setting("split_mode", "sm") == "none") {
    const auto main = static_cast<std::size_t>(index_in(setting("main_gpu", "mg")));
    return main < cards.size() ? LoggedCards{cards[main]} : LoggedCards{};
  }
  const std::vector<std::string> shares = io::split(setting("tensor_split", "ts"), '/');
  LoggedCards loaded;
  for (std::size_t i = 0; i < std::min(shares.size(), cards.size()); ++i) {
    if (figure_in(shares[i]) > 0) loaded.push_back(cards[i]);
  }
  return loaded.empty() ? cards : loaded;
}

std::string_view commit_in(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of("`*_ "), line.size()));
  if (!line.starts_with("build: ") && !line.starts_with("main: build = ")) return "";
  const std::string_view first = before(after(line, line.starts_with("main") ? "=" : ":"), "(");
  const std::string_view second = before(after(line, "("), ")");
  // The programs other than llama-bench put the number first.
  return first.size() < second.size() && io::parse_number(first) ? second : first;
}

}  // namespace gpubench::tools
