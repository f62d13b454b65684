// The minimal test bench around an exported core under Verilator.
// It reads pixels from stdin, writes each result's label to stdout, and its seconds to stderr.
#include <chrono>
#include <cstdio>
#include <vector>

#include "Vramscan_core.h"

int main(int, char **arguments) {
  size_t width = atoi(arguments[1]), height = atoi(arguments[2]), result_count = atoi(arguments[3]);
  std::vector<uint8_t> pixels(width * height), labels(result_count);
  if (fread(pixels.data(), 1, pixels.size(), stdin) != pixels.size()) return 1;
  Vramscan_core core;
  core.aresetn = core.m_axis_tready = 1;

  auto start = std::chrono::steady_clock::now();
  for (size_t sent = 0, received = 0; received < result_count;) {
    core.s_axis_tvalid = sent < pixels.size();
    core.s_axis_tdata = core.s_axis_tvalid ? pixels[sent] : 0;
    core.s_axis_tuser = sent == 0;
    core.s_axis_tlast = sent % width == width - 1;
    core.aclk = 0;
    core.eval();
    sent += core.s_axis_tvalid && core.s_axis_tready;
    if (core.m_axis_tvalid) labels[received++] = *reinterpret_cast<uint8_t *>(&core.m_axis_tdata);
    core.aclk = 1;
    core.eval();
  }
  std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  fwrite(labels.data(), 1, result_count, stdout);
  fprintf(stderr, "%f\n", seconds.count());
}
