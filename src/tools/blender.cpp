// Blender's benchmark launcher and Open Data, and a scene of our own that plain Blender renders and reports in the same
// form.
#include <fmt/format.h>

#include <algorithm>

#include "io/text.hpp"
#include "tools/records.hpp"
#include "tools/tool.hpp"

namespace gpubench::tools {
namespace {

const Metric kSamplesPerMinute{"samples_per_min", "samples/min"};

constexpr std::string_view kScoredScenes[] = {"monster", "junkshop", "classroom"};

// The number in the label changes whenever the work does.
constexpr std::string_view kScript = R"(import argparse, json, sys, time
import bpy

parser = argparse.ArgumentParser(prog="blender")
parser.add_argument("--device-type", type=str.upper)
parser.add_argument("--size", type=int, default=512)
parser.add_argument("--seconds", type=float, default=10)
options = parser.parse_args(sys.argv[sys.argv.index("--") + 1:])

scene = bpy.context.scene
scene.render.engine = "CYCLES"
scene.render.resolution_x = scene.render.resolution_y = options.size
scene.render.resolution_percentage = 100
scene.cycles.use_adaptive_sampling = scene.cycles.use_denoising = False

preferences = bpy.context.preferences.addons["cycles"].preferences
devices = [d for d in preferences.get_devices_for_type(options.device_type) if d.type == options.device_type]
if options.device_type != "CPU":
    if not devices:
        raise RuntimeError("this Blender finds no %s device" % options.device_type)
    preferences.compute_device_type = options.device_type
    for device in preferences.devices:
        device.use = device.type == options.device_type
    scene.cycles.device = "GPU"

bpy.data.objects.remove(bpy.data.objects["Cube"])
bpy.ops.mesh.primitive_plane_add(size=40, location=(0, 0, -0.5))
for i in range(49):
    bpy.ops.mesh.primitive_uv_sphere_add(radius=0.45, location=(i % 7 - 3, i // 7 - 3, 0))
    bpy.ops.object.shade_smooth()
    material = bpy.data.materials.new("sphere")
    material.use_nodes = True
    kind = ("ShaderNodeBsdfGlass", "ShaderNodeBsdfDiffuse", "ShaderNodeBsdfPrincipled")[i % 3]
    shader = material.node_tree.nodes.new(kind)
    shader.inputs[0].default_value = (0.3 + i % 7 / 10, 0.3 + i // 7 / 10, 0.6, 1)
    output = material.node_tree.get_output_node("CYCLES")
    material.node_tree.links.new(shader.outputs[0], output.inputs[0])
    bpy.context.object.data.materials.append(material)

def render(samples):
    scene.cycles.samples = samples
    if scene.cycles.samples != samples:
        raise RuntimeError("too many samples are needed; raise --size")
    start = time.perf_counter()
    if bpy.ops.render.render() != {"FINISHED"}:
        raise RuntimeError("the render did not finish")
    return time.perf_counter() - start

render(1)  # Loads the kernels.
overhead = min(render(1), render(1))
samples, seconds = 1, 0
while seconds < options.seconds:
    growth = 1.2 * options.seconds / seconds if seconds > options.seconds / 10 else 8
    samples = int(samples * growth) + 1
    seconds = render(samples) - overhead

print("\n" + json.dumps({
    "blender_version": {"version": "%d.%d.%d" % tuple(bpy.app.version)},
    "scene": {"label": "spheres1-%dpx" % options.size},
    "device_info": {"device_type": options.device_type, "compute_devices": [{"name": d.name} for d in devices]},
    "stats": {"number_of_samples": samples - 1, "time_for_samples": seconds,
              "samples_per_minute": 60 * (samples - 1) / seconds}}), flush=True)
)";

std::string device_of(const Record& row, std::size_t index) {
  const std::string key = fmt::format("device_info/compute_devices/{}", index);
  const std::string name = row.text(row.has(key) ? key : key + "/name");
  return name.substr(0, name.find(" (Display)"));
}

// Open Data's first records hold a list of scenes.
std::vector<Record> scenes_in(const std::vector<Record>& rows) {
  std::vector<Record> scenes;
  for (const Record& row : rows) {
    if (!row.has("scenes/0/name")) scenes.push_back(row);
    for (int i = 0; row.has(fmt::format("scenes/{}/name", i)); ++i) {
      require_few_results(scenes.size() + 1);
      Record& scene = scenes.emplace_back(row);
      scene.fields["scene/label"] = row.text(fmt::format("scenes/{}/name", i));
      for (const char* key : {"stats/total_render_time", "stats/device_peak_memory", "stats/result"})
        scene.fields[key] = row.text(fmt::format("scenes/{}/{}", i, key));
    }
  }
  return scenes;
}

// `system_info.devices` also lists those that did nothing.
Reading reading_for(const Record& row, std::string_view test) {
  Reading reading{.on_cpu = row.text("device_info/device_type") == "CPU"};
  reading.set("test", test);
  reading.set("backend", row.text("device_info/device_type"));
  Words names;
  while (!device_of(row, names.size()).empty()) names.push_back(device_of(row, names.size()));
  reading.name_devices(names);
  if (!reading.on_cpu) reading.count_cards(names.size());
  reading.set("version", row.text("blender_version/version"));
  return reading;
}

Reading scene_of(const Record& row) {
  Reading reading = reading_for(row, row.text("scene/label"));
  if (row.has("stats/samples_per_minute") || row.has("stats/number_of_samples")) {
    reading.add_headline(kSamplesPerMinute, row.number("stats/samples_per_minute"));
  } else {
    reading.add_headline({"render_time_s", "s", Better::lower},
                         row.number("stats/total_render_time"));  // Launcher 2 has only times.
  }
  if (row.text("stats/result") == "CRASH") reading.fail("Blender crashed");
  reading.add("peak_memory_mb", row.number("stats/device_peak_memory"));
  return reading;
}

// Of the scenes that ran with one version on one device.
Readings with_score(const std::vector<const Record*>& rows) {
  Readings readings;
  for (const Record* row : rows) readings.push_back(scene_of(*row));
  Reading score = reading_for(*rows.front(), "score");
  Words missing;
  double sum = 0;
  for (const std::string_view scene : kScoredScenes) {
    const auto row = std::ranges::find(rows, scene, [](const Record* one) { return one->text("scene/label"); });
    const double rate = row == rows.end() ? 0 : (*row)->number("stats/samples_per_minute").value_or(0);
    if (rate <= 0) missing.emplace_back(scene);
    sum += rate;
  }
  if (missing.size() == std::size(kScoredScenes)) return readings;
  if (missing.empty()) {
    score.add_headline(kSamplesPerMinute, sum);
  } else {
    score.status = Status::skipped;
    score.reason = fmt::format("partial: there is no score without {}", io::joined(missing, " and "));
    for (Reading& reading : readings) reading.warnings.push_back(score.reason);
  }
  readings.insert(readings.begin(), std::move(score));
  return readings;
}

Readings read_blender(const Output& output) {
  const Records records = records_with(output.text(), "blender_version");
  std::vector<std::vector<const Record*>> runs;
  const std::vector<Record> scenes = scenes_in(records.rows);
  for (const Record& row : scenes) {
    const auto goes_with = [&](const Record* earlier) {
      const auto same = [&](const char* key) { return earlier->text(key) == row.text(key); };
      return !same("scene/label") && same("blender_version/version") && same("device_info/device_type") &&
             device_of(*earlier, 0) == device_of(row, 0) && earlier->parent == row.parent;
    };
    if (runs.empty() || !std::ranges::all_of(runs.back(), goes_with)) runs.emplace_back();
    runs.back().push_back(&row);
  }
  Readings readings;
  for (const auto& run : runs) {
    for (Reading& reading : with_score(run)) readings.push_back(std::move(reading));
  }
  if (records.cut_off) mark_stopped_early(readings, "it stopped before its last scene, or its output is cut off");
  return readings;
}

Words arguments(const Words& args, bool on_gpu) {
  return with_defaults({"--background", "--factory-startup", "--python-exit-code", "1", "--python",
                        fmt::format("{}/script.py", kScratch), "--"},
                       {{"--device-type", on_gpu ? kApi : "CPU"}}, args);
}

}  // namespace

Tool blender() {
  return {.name = "blender",
          .markers =
              {
                  .signs = {"\"blender_version\""},
                  .hints = {"benchmark-launcher", "Blender", "blender"},
              },
          .read = read_blender,
          .arguments = arguments,
          .programs = {"blender"},
          .source = "https://www.blender.org/download, or Debian's blender",
          .script = std::string(kScript)};
}

}  // namespace gpubench::tools
