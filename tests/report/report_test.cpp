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

results::ResultFile on_one_host(const DeviceInfo& device, std::vector<Result> results) {
  for (Result& result : results) result.device = device.id;
  results::ResultFile file = sample_file(device, std::move(results));
  file.host = {.cpu = "Xeon", .cores = 8};
  return file;
}

Result sample_burn(std::int64_t errors) {
  Result burn = sample_result("burn", {{"dtype", "fp32"}}, "tflops", 10);
  burn.metrics.insert({{"memory_rounds", 3}, {"memory_tested_bytes", 0x1p30}});
  burn.telemetry = {.temperature_c = 71, .series = {{.time_s = 1, .errors = 0}, {.time_s = 9, .errors = errors}}};
  if (errors > 0) burn.fail(Cause::bad_memory, "7 wrong words");
  return burn;
}

TEST(Report, ABurnInIsHeadlinedByItsOutcome) {
  const TemporaryFolder folder;
  const std::string bad = report_of(folder, {on_one_host(device_of("tesla-p40"), {sample_burn(7)})});
  for (const char* part : {"<h1>FAULT, bad memory: Tesla P40</h1>", "7 wrong words", "Wrong words so far"})
    EXPECT_CONTAINS(bad, part);
  EXPECT_FALSE(contains(bad, "Nothing was measured") || contains(bad, "PASS"));
  results::ResultFile file = on_one_host(device_of("tesla-p40"), {sample_burn(0)});
  const std::string good = report_of(folder, {file});
  for (const char* part : {"<h1>PASS: burn-in of Tesla P40</h1>", "3 rounds over 1.00 GiB"})
    EXPECT_CONTAINS(good, part);
  file.complete = false;
  EXPECT_CONTAINS(report_of(folder, {file}), "<h1>PASS SO FAR");
}

TEST(Report, AnInspectionLeadsWithItsVerdictAndItsEvidence) {
  const TemporaryFolder folder;
  results::ResultFile file = on_one_host(device_of("tesla-p40"), {sample_burn(7), sample_copy(270)});
  file.devices.push_back({.id = "cpu", .name = "Xeon"});
  file.verdict = file.verdicts["cuda:0"] = results::Verdict::return_card;
  file.reasons = {"Its memory is bad.", std::string(kMarkup)};
  file.expected = kMarkup;
  file.diagnosis = {.facts = {{"host", {}}}, .passed = {{"identity", "cuda:0", "it is what it says"}}};
  const std::string page = report_of(folder, {file});
  EXPECT_CONTAINS(page,
                  R"(<header><div class="panel banner fault"><h1>RETURN: Tesla P40</h1><ul><li>Its memory is bad.)");
  for (const char* part : {"PASS</span> it is what it says", "FAULT</span> 7 wrong words", "Listed as", "NOT TESTED"})
    EXPECT_CONTAINS(page, part);
  EXPECT_FALSE(contains(page, "<script") || contains(page, "Nothing was measured"));
}

TEST(Report, OneMachinesFilesAreNoRivals) {
  const TemporaryFolder folder;
  const results::ResultFile gpu = on_one_host(device_of("tesla-p40"), {sample_copy(270)});
  results::ResultFile cpu = on_one_host({.id = "cpu", .name = "Xeon"}, {sample_copy(30)}), doctor = gpu;
  doctor.diagnosis.facts["host"] = {};
  const std::string page = report_of(folder, {gpu, cpu, doctor, on_one_host(gpu.devices[0], {sample_burn(0)})});
  EXPECT_CONTAINS(page, "<h1>Tesla P40 and Xeon</h1>");
  EXPECT_FALSE(contains(page, "class=\"track\"") || contains(page, "Trend"));  // Not one bar.

  cpu.host.cpu = "another";
  const std::string rivals = report_of(folder, {gpu, cpu});
  for (const char* part : {"<h1>Tesla P40 vs Xeon</h1>", "class=\"track\""}) EXPECT_CONTAINS(rivals, part);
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
