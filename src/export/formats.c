/* SPDX-License-Identifier: BSD-2-Clause */
#include "formats.h"

const struct lg_export_format lg_export_formats[] = {
    {"callgrind",
     {"callgrind.out*", "*.callgrind"},
     "for KCachegrind and callgrind_annotate",
     lg_write_callgrind,
     false},
    {"pprof", {"*.pb.gz"}, "for go tool pprof", lg_write_pprof, false},
    {"folded", {"*.folded"}, "folded stacks, for flame graph tools", lg_write_folded, false},
    {"speedscope", {"*.speedscope.json"}, "for speedscope", lg_write_speedscope, false},
    {"perfetto", {"*.trace.json"}, "a timeline of --trace, for Perfetto", lg_write_perfetto, false},
    {"dot", {"*.dot"}, "a call graph, for Graphviz", lg_write_dot, false},
    {"svg", {"*.svg"}, "a flame graph", lg_write_svg, false},
    {"html", {"*.html"}, "an offline page with a flame graph and tables", lg_write_html, false},
    {"profgen", {"*.profgen"}, "the counts of --blocks, for llvm-profgen", lg_write_profgen, true},
    {"fdata", {"*.fdata"}, "the counts of --blocks, for BOLT", lg_write_fdata, true},
    {nullptr, {nullptr}, nullptr, nullptr, false},
};
