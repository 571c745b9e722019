#include "report/html.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/text.hpp"

namespace gpubench::report::html {
namespace {

constexpr std::string_view kStyle = R"(
:root{color-scheme:light dark;--page:#f5f6f8;--panel:#fff;--ink:#1b2028;--soft:#596373;--line:#dde1e7;--bad:#b3261e;
--c0:#2563c9;--c1:#cc5a0a;--c2:#14845b;--c3:#9345b8;--c4:#c22f62;--c5:#0b8199;--c6:#8a7100;--c7:#667085}
@media (prefers-color-scheme:dark){:root{--page:#11151b;--panel:#1b212a;--ink:#e8ebf0;--soft:#a0aab9;--line:#313a47;
--bad:#ff8f87;--c0:#6ea8ff;--c1:#ffa361;--c2:#52cf9c;--c3:#cf97ee;--c4:#ff86ae;--c5:#57cfe6;--c6:#dcc356;--c7:#a4adbd}}
*{box-sizing:border-box}
body{margin:0 auto;max-width:1180px;padding:24px 16px 48px;background:var(--page);color:var(--ink);
font:15px/1.45 system-ui,sans-serif;font-variant-numeric:tabular-nums;overflow-wrap:anywhere}
h1{font-size:26px;line-height:1.2;margin:0 0 6px}h2{font-size:19px;margin:32px 0 8px}h3{font-size:14px;margin:0 0 8px}
section>h3{font-size:15px;margin-top:16px}p{margin:6px 0}
nav{display:flex;flex-wrap:wrap;gap:4px 16px;margin-top:12px;font-size:14px}a{color:var(--c0)}
.note{color:var(--soft);font-size:13px}.bad{color:var(--bad);font-weight:600}
.fault{--tone:var(--bad)}.doubt{--tone:var(--c6)}.good{--tone:var(--c2)}
.outcome{display:block;color:var(--tone);font-weight:650}.panel.banner{border-left:8px solid var(--tone);margin:10px 0}
.banner>:first-child{color:var(--tone);margin:0}.banner ul{margin:6px 0 0;padding-left:20px}
.fit th{white-space:nowrap}
.grid,.tiles{display:grid;gap:12px;margin:10px 0;grid-template-columns:repeat(auto-fill,minmax(min(320px,100%),1fr))}
.wide{grid-template-columns:repeat(auto-fill,minmax(min(520px,100%),1fr))}
.fit{grid-template-columns:repeat(auto-fit,minmax(min(320px,100%),1fr))}
.pairs{grid-template-columns:repeat(auto-fill,minmax(min(420px,100%),1fr))}.answer{font-size:19px;font-weight:600}
.tiles{grid-template-columns:repeat(auto-fit,minmax(min(160px,100%),1fr))}
.panel{background:var(--panel);border:1px solid var(--line);border-radius:10px;padding:12px 14px;min-width:0}
.big{font-size:28px;font-weight:650;line-height:1.2}
.pair{display:flex;justify-content:space-between;gap:12px;font-size:13px;margin-top:6px}
.pair b{flex:none;max-width:65%;text-align:right}
svg{display:block;width:100%}svg text{fill:var(--soft);font-size:11px}
.track{fill:var(--line)}.rule{stroke:var(--line)}.fill{fill:currentColor}
.curve{fill:none;stroke:currentColor;stroke-width:2;stroke-linejoin:round;stroke-linecap:round}
.thin{stroke-width:1}.dashed{stroke-dasharray:5 4;stroke-width:1.5}.tick{stroke:currentColor;stroke-width:2;opacity:.5}
.legend{display:flex;flex-wrap:wrap;gap:2px 14px;font-size:12px}.legend i{font-style:normal;margin-right:4px}
.c0{color:var(--c0)}.c1{color:var(--c1)}.c2{color:var(--c2)}.c3{color:var(--c3)}
.c4{color:var(--c4)}.c5{color:var(--c5)}.c6{color:var(--c6)}.c7{color:var(--c7)}
.scroll{overflow-x:auto;margin:8px 0}table{border-collapse:collapse;font-size:13px;width:100%}
th,td{padding:5px 12px 5px 0;text-align:left;vertical-align:top;border-bottom:1px solid var(--line);min-width:7em}
th{color:var(--soft)}.number{text-align:right;white-space:nowrap;min-width:0}
summary{cursor:pointer;margin:8px 0;font-size:14px}ol{margin:8px 0 0;padding-left:26px}
)";

}  // namespace

std::string element(std::string_view tag, std::string_view classes, std::string_view inner_html) {
  if (classes.empty()) return fmt::format("<{0}>{1}</{0}>", tag, inner_html);
  return fmt::format(R"(<{0} class="{1}">{2}</{0}>)", tag, classes, inner_html);
}

std::string text(std::string_view tag, std::string_view classes, std::string_view content) {
  return element(tag, classes, io::xml_escaped(content));
}

std::string note(std::string_view content) { return text("p", "note", content); }

std::string table(const results::Table& rows) {
  const auto alignment = [&](std::size_t i) {
    return rows.columns.at(i).align == results::Align::right ? "number" : "";
  };
  std::string titles;
  for (std::size_t i = 0; i < rows.columns.size(); ++i) titles += text("th", alignment(i), rows.columns[i].title);
  std::string lines = element("tr", "", titles);
  for (const results::Table::Row& row : rows.rows) {
    std::string cells;
    for (std::size_t i = 0; i < row.cells.size(); ++i) cells += text("td", alignment(i), row.cells[i]);
    lines += element("tr", "", cells) + '\n';
  }
  return element("div", "scroll", element("table", "", lines));
}

std::string fields(const std::vector<Field>& rows) {
  std::string lines;
  for (auto [title, parts] : rows) {
    std::erase(parts, "");
    if (!parts.empty()) lines += element("tr", "", text("th", "", title) + text("td", "", io::joined(parts)));
  }
  return element("table", "", lines);
}

std::string panel(std::string_view title, std::string_view inner_html) {
  return element("div", "panel", text("h3", "", title).append(inner_html)) + '\n';
}

std::string grid(std::string_view panels_html) {
  return panels_html.empty() ? "" : element("div", "grid", panels_html);
}

std::string folded(std::string_view summary, std::string_view inner_html) {
  return element("details", "", text("summary", "", summary).append(inner_html));
}

std::string colour(std::size_t series) { return fmt::format("c{}", series % kColours); }

std::string bar(std::string_view label, std::string_view figure, double share, std::size_t series) {
  return element("div", "pair", text("span", "", label) + text("b", "", figure)) +
         fmt::format(
             R"(<svg height="8" class="{}" aria-hidden="true"><rect class="track" width="100%" height="8" rx="4"/>)"
             R"(<rect class="fill" width="{:.1f}%" height="8" rx="4"/></svg>)",
             colour(series), share > 0 ? 100 * std::min(share, 1.0) : 0);
}

std::string page(std::string_view title, std::string_view body_html) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{}
<style>{}</style>
</head>
<body>
{}
</body>
</html>
)",
                     text("title", "", title), kStyle, body_html);
}

}  // namespace gpubench::report::html
