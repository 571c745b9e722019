#include "gate/history_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "io/json.hpp"
#include "io/text.hpp"
#include "results/other_tools.hpp"
#include "results/table.hpp"
#include "results/wording.hpp"

namespace gpubench::gate {
namespace {

constexpr std::size_t kFewestRunsForStep = 2 * (kShortestSegment - 1);

std::vector<std::string> texts_of(const std::vector<Change>& changes) {
  std::vector<std::string> texts;
  for (const Change& change : changes) texts.push_back(change.text());
  return texts;
}

std::string history_summary(const std::vector<CardHistory>& cards) {
  std::size_t steps = 0, drifts = 0, longest = 0;
  std::set<std::string_view> ids, dates;
  std::set<const results::ResultFile*> files;
  for (const CardHistory& card : cards) {
    for (const CardRun& run : card.runs) {
      files.insert(run.file);
      dates.insert(date_of(*run.file));
    }
    for (const CaseHistory& one : card.cases) {
      ids.insert(one.latest().id);
      steps += one.steps.size();
      drifts += one.drift_percent != 0 ? 1 : 0;
      longest = std::max(longest, one.points.size());
    }
  }
  const std::string found = longest < kFewestRunsForStep ? "Too few runs of any case to tell"
                            : steps + drifts == 0
                                ? "No step or drift"
                                : fmt::format("{}, {}", io::counted(steps, "step"), io::counted(drifts, "drift"));
  return fmt::format("{}: {} on {}, {} from {} to {}", found, io::counted(ids.size(), "case"),
                     io::counted(cards.size(), "device"), io::counted(files.size(), "run"), *dates.begin(),
                     *dates.rbegin());
}

// A step or a drift of one case, on all the cards of one model that showed it then.
struct Event {
  std::vector<std::string> devices;
  std::vector<double> percents;
  std::vector<Change> changes;
};
// By whether it is a drift, the time of the run, the case's title and the card's name.
using Events = std::map<std::tuple<bool, std::string, std::string, std::string>, Event>;

Events events_of(const std::vector<CardHistory>& cards) {
  Events events;
  for (const CardHistory& card : cards) {
    const DeviceInfo& device = *card.runs.back().device;
    for (const CaseHistory& one : card.cases) {
      const std::string title = results::marked(results::case_title(one.latest()), one.latest());
      const auto add = [&](bool is_drift, const std::string& started, double percent) -> Event& {
        Event& event = events[{is_drift, started, title, device.name}];
        event.devices.push_back(device.id);
        event.percents.push_back(percent);
        return event;
      };
      if (one.drift_percent != 0) add(true, "", one.drift_percent);
      for (const CaseHistory::Step& step : one.steps) {
        Event& event = add(false, card.runs[step.run].file->started, step.slowdown_percent);
        for (const Change& change : step.changes) {
          if (std::ranges::count(event.changes, change.what, &Change::what) == 0) event.changes.push_back(change);
        }
      }
    }
  }
  return events;
}

std::string history_as_text(const std::vector<CardHistory>& cards, std::string_view format) {
  const bool one_model = std::ranges::all_of(cards, [&](const CardHistory& card) {
    return card.runs.back().device->name == cards.front().runs.back().device->name;
  });
  results::Table table{.columns = {{"Date"}, {"Case"}, {"Device"}, {"Time", results::Align::right}},
                       .width = results::kScreenWidth};
  std::set<std::pair<std::string, std::string>> said;
  for (const auto& [key, event] : events_of(cards)) {
    const auto& [is_drift, started, title, model] = key;
    std::string devices = event.devices.size() == 1 ? event.devices[0] : io::counted(event.devices.size(), "card");
    if (!one_model) devices += ", " + model;
    const auto [least, most] = std::ranges::minmax(event.percents);
    const std::string time =
        most - least < 0.1 ? fmt::format("{:+.1f}%", most) : fmt::format("{:+.1f} to {:+.1f}%", least, most);
    results::Table::Row& row = table.rows.emplace_back(results::Table::Row{
        {is_drift ? "drift" : started.substr(0, 10), title, cards.size() > 1 ? devices : "", time}});
    for (const Change& change : event.changes) {
      if (said.emplace(started, change.text()).second) row.notes.push_back(change.text());
    }
    if (!is_drift && event.changes.empty() && said.emplace(started, "").second)
      row.notes.emplace_back("nothing that a result records changed");
  }
  results::drop_empty_columns(table);
  const std::string summary = results::render_line(history_summary(cards), format, results::kScreenWidth);
  return table.rows.empty() ? summary : summary + results::render(table, format);
}

// A row for each step, and one for a case that has none.
std::string history_as_csv(const std::vector<CardHistory>& cards) {
  results::Table table{{{"id"},
                        {"device"},
                        {"device_name"},
                        {"runs"},
                        {"drift_percent"},
                        {"started"},
                        {"slowdown_percent"},
                        {"changes"}}};
  for (const CardHistory& card : cards) {
    const DeviceInfo& device = *card.runs.back().device;
    for (const CaseHistory& one : card.cases) {
      const results::Table::Row row{{one.latest().id, device.id, device.name, std::to_string(one.points.size()),
                                     fmt::format("{}", one.drift_percent)}};
      if (one.steps.empty()) table.rows.push_back(row);
      for (const CaseHistory::Step& step : one.steps) {
        std::vector<std::string>& cells = table.rows.emplace_back(row).cells;
        cells.insert(cells.end(), {card.runs[step.run].file->started, fmt::format("{}", step.slowdown_percent),
                                   io::joined(texts_of(step.changes), "; ")});
      }
    }
  }
  return results::to_csv(table);
}

std::string history_as_json(const std::vector<CardHistory>& cards) {
  io::Json cases = io::Json::array();
  for (const CardHistory& card : cards) {
    const DeviceInfo& device = *card.runs.back().device;
    for (const CaseHistory& one : card.cases) {
      io::Json steps = io::Json::array();
      for (const CaseHistory::Step& step : one.steps) {
        steps.push_back({{"started", card.runs[step.run].file->started},
                         {"slowdown_percent", step.slowdown_percent},
                         {"changes", texts_of(step.changes)}});
      }
      cases.push_back({{"id", one.latest().id},
                       {"device", device.id},
                       {"device_name", device.name},
                       {"metric", one.latest().headline.key},
                       {"runs", one.points.size()},
                       {"noise_percent", io::json_number(one.noise_percent)},
                       {"drift_percent", io::json_number(one.drift_percent)},
                       {"steps", std::move(steps)}});
      if (results::is_unverified(one.latest())) cases.back()["notes"] = {results::kNotVerified};
    }
  }
  return io::json_text({{"summary", history_summary(cards)}, {"cases", std::move(cases)}});
}

}  // namespace

std::string format_history(const std::vector<CardHistory>& cards, std::string_view format) {
  if (format == "json") return history_as_json(cards);
  return format == "csv" ? history_as_csv(cards) : history_as_text(cards, format);
}

}  // namespace gpubench::gate
