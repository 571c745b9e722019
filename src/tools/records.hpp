// JSON among the lines of a log.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpubench::tools {

inline constexpr std::size_t kMaxRecords = 10'000;

void require_few_results(std::size_t count);  // Throws BadInput past kMaxRecords.

// A JSON object or the row of a table. A nested key is spelled "stats/samples_per_minute", and true is "1".
struct Record {
  std::map<std::string, std::string, std::less<>> fields;
  std::size_t parent = 0;  // Tells apart the objects that they were nested in. 0 for one that stood alone.

  bool has(std::string_view key) const { return fields.contains(key); }
  std::string text(std::string_view key) const;  // "" if it is absent.
  std::optional<double> number(std::string_view key) const;
};

struct Records {
  std::vector<Record> rows;
  bool cut_off = false;  // One more was begun or is damaged, or their list was never closed.

  void add(Record row);  // Throws BadInput past kMaxRecords.
};

// The objects that have this key, whether they stand alone, one to a line, in a list or under "data". Throws
// BadInput for one that is whole but not valid JSON.
Records records_with(std::string_view text, std::string_view key);

// Throws BadInput for what is not a JSON pointer.
void require_pointer(const std::string& pointer);
// What the pointer names in the last JSON document that has it, as text.
std::optional<std::string> pointed_at(std::string_view text, const std::string& pointer);

}  // namespace gpubench::tools
