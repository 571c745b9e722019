#include "cards/names.hpp"

#include <cctype>

#include "cards/card.hpp"

namespace gpubench {

std::vector<std::string> name_words(std::string_view name) {
  std::vector<std::string> words(1);
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) {
      words.back() += static_cast<char>(std::tolower(letter));
    } else {
      words.emplace_back();
    }
  }
  std::erase(words, "");
  return words;
}

bool has_word(std::string_view name, std::string_view word) { return lists(name_words(name), word); }

}  // namespace gpubench
