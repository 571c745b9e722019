#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "io/text.hpp"
#include "report/plot.hpp"
#include "tests/support/process.hpp"
#include "tests/support/sample_results.hpp"
#include "tests/support/table_devices.hpp"

namespace gpubench::testing {
namespace {

constexpr std::string_view kMarkup = R"("><img src=x onerror=alert(1)></svg><script>&)";

// Something for every section, with markup in every text that a file can hold.
results::ResultFile full_file(int day) {
  const std::string markup(kMarkup);
  results::ResultFile file =
      sample_file(device_of("rtx-3090"),
                  {sample_gemm(1024, "fp16", 40 + day), sample_gemm(8192, "fp16", 68), sample_copy(830),
                   sample_result(markup, {{markup, 1}}, markup, 1), sample_result(markup, {{markup, 2}}, markup, 2)});
  file.started = fmt::format("2026-01-{:02}T03:04:05Z", day);
  file.label = file.suite = file.host.cpu = file.build.libraries[markup] = file.results[1].id = markup;
  file.results[0].warnings = {markup};
  file.results[0].profile = {{.kind = "matmul", .op = markup, .plan = markup, .calls = 1, .seconds = 0.01}};
  file.results[0].telemetry = {.series = {{0, 1900, 9500, 200, 50}, {1, 1700, 9500, 350, 70}}};
  file.results.push_back({.id = "broken", .workload = "gemm", .device = "cuda:0", .reason = markup});
  file.diagnosis = {.facts = {{"host", {}}},
                    .findings = {{.id = "link", .summary = markup, .evidence = markup, .remedy = markup}},
                    .passed = {{markup, markup, markup}}};
  return file;
}

std::string report_of(const TemporaryFolder& folder, const std::vector<results::ResultFile>& files) {
  std::vector<std::string> words{"gpubench", "report", "-o", folder.path("report.html")};
  for (const results::ResultFile& file : files)
    words.push_back(folder.write(fmt::format("{}.json", words.size()), results::to_json_text(file)));
  const Outcome outcome = run_program(words);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return folder.read("report.html");
}

TEST(Report, HasEverySectionAndKeepsTextFromFilesText) {
  const TemporaryFolder folder;
  const std::string page = report_of(folder, {full_file(3), full_file(1), full_file(2)});
  for (const char* id : {"headline", "diagnosis", "cases", "trend", "sweeps", "roofline", "warnings", "samples",
                         "sensors", "profile", "setup", "results"}) {
    EXPECT_CONTAINS(page, fmt::format("<section id=\"{}\">", id));
  }
  for (const char* part : {"<script", "<img", "http:", "https:", "nan", "inf"})
    EXPECT_FALSE(contains(page, part)) << part;
  EXPECT_FALSE(contains(page, folder.path()));
  EXPECT_CONTAINS(page, "3 cases failed");
  EXPECT_CONTAINS(page, "gemm by m = n = k");
  EXPECT_CONTAINS(page, "fp16 peak 71.0");
  EXPECT_CONTAINS(page, "+4.9% from first to last");  // 41 to 43 by date, whatever the order of the files.
}

TEST(Report, LeavesOutWhatTheResultsDoNotHold) {
  const TemporaryFolder folder;
  const std::string page = report_of(folder, {sample_file({.id = "cpu"}, {})});
  EXPECT_CONTAINS(page, "Nothing was measured");
  EXPECT_FALSE(contains(page, "<svg"));
}

TEST(Report, RefusesBadInputAndLosesNothing) {
  const TemporaryFolder folder;
  const std::string text = results::to_json_text(full_file(1));
  const std::string result = folder.write("result", text);
  EXPECT_EQ(run_program({"gpubench", "report", result, "-o", result}).status, 2);
  EXPECT_EQ(folder.read("result"), text);
  const std::string page = folder.write("old.html", "old");
  EXPECT_EQ(run_program({"gpubench", "report", folder.write("cut.json", text.substr(0, 99)), "-o", page}).status, 2);
  EXPECT_EQ(folder.read("old.html"), "old");
}

TEST(Plot, PlacesPointsOnItsAxesAndDropsThoseItCannotShow) {
  const auto chart = [](std::vector<report::Plot::Point> points) {
    return report::draw({.x = {.logarithmic = true}, .series = {{.points = std::move(points)}}});
  };
  EXPECT_EQ(chart({{0, 1}, {1, 1e300}}), "");
  EXPECT_CONTAINS(chart({{1, 0}, {10, 5}, {100, 10}}), R"(cx="186.0" cy="103.0")");  // The middle of the plot.
  EXPECT_CONTAINS(chart({{7, 0}}), R"(cx="186.0" cy="103.0")");
}

std::string find_chromium() {
  const char* path = std::getenv("PATH");
  for (const std::string& folder : io::split(path != nullptr ? path : "", ':')) {
    if (std::filesystem::exists(folder + "/chromium")) return folder + "/chromium";
  }
  return "";
}

// The frames are a phone's width, and a frame's colour scheme is the one that its page is told to prefer.
constexpr std::string_view kProbe = R"(<!DOCTYPE html>
<iframe src="report.html" width="360" style="color-scheme:light"></iframe>
<iframe src="report.html" width="360" style="color-scheme:dark"></iframe>
<script>onload = () => {
  const found = [...document.querySelectorAll('iframe')].map(({contentDocument: page, contentWindow: view}) => {
    const charts = [...page.querySelectorAll('svg[role=img]')];
    return [view.getComputedStyle(page.body).backgroundColor,
            'overflows=' + (page.documentElement.scrollWidth > page.documentElement.clientWidth),
            'drawn=' + (charts.length > 5 && charts.every(chart => chart.getBBox().width > 100)),
            'foreign=' + page.querySelectorAll('img, script').length].join(' ');
  });
  document.body.textContent = found.join(' / ');
};</script>)";

TEST(Report, FitsAPhoneInLightAndDarkInChromium) {
  const std::string chromium = find_chromium();
  if (chromium.empty()) GTEST_SKIP() << "chromium is not installed";
  const TemporaryFolder folder;
  report_of(folder, {full_file(1), full_file(2), full_file(3)});
  // No host name resolves, so that the browser's own services stay off the network.
  const Outcome outcome = run_program(
      {chromium, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--no-proxy-server",
       "--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files",
       "--user-data-dir=" + folder.path("profile"), "--dump-dom", "file://" + folder.write("probe.html", kProbe)});
  EXPECT_CONTAINS(
      outcome.out,
      "rgb(245, 246, 248) overflows=false drawn=true foreign=0 / rgb(17, 21, 27) overflows=false drawn=true foreign=0");
}

}  // namespace
}  // namespace gpubench::testing
