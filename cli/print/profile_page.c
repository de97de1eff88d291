// satu profile --html. The page has no script, and its policy forbids any, so text from a model can only be text.
#include <math.h>

#include "commands/profile.h"

enum { PAGE_COLOURS = 8 }; // For the slowest kernels. The rest are grey.

// The plot's place in the chart's own units.
enum { PAGE_WIDTH = 1100, PAGE_LEFT = 70, PAGE_PLOT_WIDTH = PAGE_WIDTH - PAGE_LEFT - 30, PAGE_PLOT_HEIGHT = 150 };
enum { PAGE_PEAK_BASE = 178, PAGE_STRIP_HEIGHT = 14, PAGE_MEMORY_BASE = 392, PAGE_HEIGHT = PAGE_MEMORY_BASE + 30 };

static const char page_head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n"
    "<style>\n"
    ":root { color-scheme: light dark; --ink: #1d2330; --soft: #5d6677; --line: #dde1e8; --paper: #fff; }\n"
    "@media (prefers-color-scheme: dark) { :root { --ink: #e6e9ef; --soft: #9aa3b4; --line: #343a46; --paper: #16191f; "
    "} }\n"
    "body { font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 1100px;\n"
    "       margin: 28px auto; padding: 0 20px; }\n"
    "h1 { font-size: 22px; margin: 0; overflow-wrap: anywhere; }\n"
    "h2 { font-size: 16px; margin: 28px 0 4px; }\n"
    "p, dt, th { color: var(--soft); font-weight: normal; margin: 2px 0; }\n"
    "dl { display: flex; flex-wrap: wrap; gap: 12px 44px; margin: 20px 0; }\n"
    "dd { font-size: 22px; margin: 0; }\n"
    "svg { width: 100%; }\n"
    "svg text { fill: var(--soft); font-size: 13px; }\n"
    "svg line { stroke: var(--line); }\n"
    "svg rect { fill: var(--c); }\n"
    "svg rect.memory { fill: #8091b0; shape-rendering: crispEdges; }\n"
    "svg rect.column { opacity: 0; fill: var(--ink); }\n"
    "svg a:hover rect.column { opacity: .15; }\n"
    ".scroll { overflow-x: auto; }\n"
    "table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }\n"
    "th, td { text-align: right; padding: 3px 8px; border-bottom: 1px solid var(--line); white-space: nowrap; }\n"
    ".text { text-align: left; }\n"
    ".wrap { white-space: normal; overflow-wrap: anywhere; min-width: 160px; }\n"
    "tr:target { background: #fd04; }\n"
    ".bar { width: 12%; min-width: 80px; }\n"
    ".bar div { height: 11px; min-width: 1px; background: var(--c); }\n"
    "i { display: inline-block; width: 10px; height: 10px; margin-right: 7px; background: var(--c); }\n"
    "mark { font-size: 12px; padding: 0 4px; }\n"
    ".c0 { --c: #3b7dd8; } .c1 { --c: #e8873a; } .c2 { --c: #3aa675; } .c3 { --c: #d6566b; } .c4 { --c: #9570d1; }\n"
    ".c5 { --c: #c9ab25; } .c6 { --c: #35b3c4; } .c7 { --c: #a8765a; } .c8 { --c: #9aa0aa; }\n"
    "</style>\n";

typedef struct {
  FILE *stream;
  const cli_profile *profile;
  size_t most_bytes;
} page_writer;

#define page_print(page, ...) (void)fprintf((page)->stream, __VA_ARGS__)

// Every text that is not satu's own goes through here.
static void page_escape(const page_writer *page, const char *text, const char *special) {
  while (text && *text) {
    const size_t plain = strcspn(text, special);
    cli_print_string(page->stream, (cli_string){text, plain});
    text += plain;
    if (*text == '+') page_print(page, "<wbr>");
    if (*text) page_print(page, "&#%d;", *text++);
  }
}

static void page_text(const page_writer *page, const char *text) { page_escape(page, text, "&<>\"'"); }

// A long list breaks between its names.
static void page_operators(const page_writer *page, const char *text) { page_escape(page, text, "&<>\"'+"); }

static size_t page_colour(const page_writer *page, const satu_step_profile *step) {
  return cli_min_size(cli_kernel_of(page->profile, step), PAGE_COLOURS);
}

static cli_text page_peak_text(cli_cost cost) {
  cli_text result = {"&ndash;"};
  if (cost.nanoseconds_at_peak > 0)
    (void)snprintf(result.text, sizeof result.text, "%.0f%%",
                   100 * cli_ratio(cost.nanoseconds_at_peak, cost.nanoseconds));
  return result;
}

static void page_summary(const page_writer *page, const cli_job *job) {
  const cli_profile *profile = page->profile;
  page_print(page, "%s<title>", page_head);
  page_text(page, job->options.model);
  page_print(page, " &ndash; satu profile</title>\n<h1>");
  page_text(page, job->options.model);
  page_print(page, "</h1>\n<p>");
  page_text(page, job->options.model_options.backends ? job->options.model_options.backends : "cpu");
  page_print(page, " backend, ");
  page_text(page, satu_model_isa(job->model));
  page_print(page, " kernels, %d thread%s. Each step counts with its best call in %zu runs.</p>\n",
             job->options.threads, job->options.threads == 1 ? "" : "s", profile->runs);

  double multiply_adds = 0;
  for (const satu_step_profile *step = profile->steps; step < profile->steps + profile->step_count; step++)
    multiply_adds += cli_step_calls(profile, step) * (double)step->multiply_adds;
  page_print(
      page,
      "<dl>\n<div><dt>One run<dd>%s</div>\n<div><dt>Share of peak<dd>%s</div>\n<div><dt>Multiply-adds<dd>%s</div>\n"
      "<div><dt>Steps<dd>%zu</div>\n<div><dt>Session memory<dd>%s</div>\n</dl>\n",
      cli_duration_text(profile->total.nanoseconds).text, page_peak_text(profile->total).text,
      cli_count_text(multiply_adds).text, profile->step_count,
      cli_bytes_text((double)satu_session_arena_bytes(job->session)).text);
}

// ---- The chart ----

// A step of which at most `most` fit in `range`.
static double page_tick(double range, int most) { return cli_tick_step(fmax(range / most, 1)); }

static void page_level(const page_writer *page, double y, const char *label) {
  page_print(
      page,
      "<line x1=\"%d\" x2=\"%d\" y1=\"%.1f\" y2=\"%.1f\"/><text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
      PAGE_LEFT, PAGE_LEFT + PAGE_PLOT_WIDTH, y, y, PAGE_LEFT - 8, y + 4, label);
}

static void page_axes(const page_writer *page) {
  page_print(page, "<text x=\"%d\" y=\"%d\">Share of the peak multiply-add rate</text>\n", PAGE_LEFT,
             PAGE_PEAK_BASE - PAGE_PLOT_HEIGHT - 10);
  page_print(page, "<text x=\"%d\" y=\"%d\">Memory in use: intermediate tensors and their scratch, at most %s</text>\n",
             PAGE_LEFT, PAGE_MEMORY_BASE - PAGE_PLOT_HEIGHT - 10, cli_bytes_text((double)page->most_bytes).text);
  const char *const shares[] = {"0%", "25%", "50%", "75%", "100%"};
  for (int i = 0; i < 5; i++) page_level(page, PAGE_PEAK_BASE - PAGE_PLOT_HEIGHT * i / 4.0, shares[i]);
  const double most = (double)page->most_bytes, bytes = page_tick(most, 5);
  for (int i = 0; i * bytes <= most; i++)
    page_level(page, PAGE_MEMORY_BASE - PAGE_PLOT_HEIGHT * cli_ratio(i * bytes, most), cli_bytes_text(i * bytes).text);
  const double total = page->profile->total.nanoseconds, time = page_tick(total, 10);
  for (int i = 0; i * time <= total; i++) {
    const double x = PAGE_LEFT + PAGE_PLOT_WIDTH * cli_ratio(i * time, total);
    page_print(page,
               "<line x1=\"%.1f\" x2=\"%.1f\" y1=\"%d\" y2=\"%d\"/><text x=\"%.1f\" y=\"%d\" "
               "text-anchor=\"middle\">%s</text>\n",
               x, x, PAGE_MEMORY_BASE, PAGE_MEMORY_BASE + 6, x, PAGE_MEMORY_BASE + 21,
               i ? cli_duration_text(i * time).text : "0");
  }
}

static void page_block(const page_writer *page, const char *kind, double x, double width, double base, double height) {
  page_print(page, "<rect class=\"%s\" x=\"%.2f\" width=\"%.2f\" y=\"%.2f\" height=\"%.2f\"/>", kind, x, width,
             base - height, height);
}

static void page_chart(const page_writer *page) {
  const cli_profile *profile = page->profile;
  page_print(page,
             "<h2>One run</h2>\n<p>Each step is as wide as its time and has its kernel's colour. Point at one for "
             "its figures, or click for its row.</p>\n<svg viewBox=\"0 0 %d %d\">\n",
             PAGE_WIDTH, PAGE_HEIGHT);
  page_axes(page);
  double x = PAGE_LEFT;
  for (size_t i = 0; i < profile->step_count; i++) {
    const satu_step_profile *step = &profile->steps[i];
    const cli_cost cost = cli_step_cost(profile, step);
    const double width = PAGE_PLOT_WIDTH * cli_ratio(cost.nanoseconds, profile->total.nanoseconds);
    const double inner = width - fmin(1, width / 4); // The gap tells steps apart.
    page_print(page, "<a href=\"#step%zu\" class=\"c%zu\"><title>Step %zu: ", i, page_colour(page, step), i);
    page_text(page, step->operators);
    page_print(page, " on ");
    page_text(page, step->kernel);
    page_print(page, "\nTime: %s\nShare of peak: %s\nMemory: %s</title>", cli_duration_text(cost.nanoseconds).text,
               page_peak_text(cost).text, cli_bytes_text((double)step->live_bytes).text);
    page_block(page, "peak", x, inner, PAGE_PEAK_BASE,
               PAGE_PLOT_HEIGHT * fmin(cli_ratio(cost.nanoseconds_at_peak, cost.nanoseconds), 1));
    page_block(page, "time", x, inner, PAGE_PEAK_BASE + 3 + PAGE_STRIP_HEIGHT, PAGE_STRIP_HEIGHT);
    page_block(page, "memory", x, width, PAGE_MEMORY_BASE,
               PAGE_PLOT_HEIGHT * cli_ratio((double)step->live_bytes, (double)page->most_bytes));
    page_block(page, "column", x, width, PAGE_MEMORY_BASE, PAGE_MEMORY_BASE - PAGE_PEAK_BASE + PAGE_PLOT_HEIGHT);
    page_print(page, "</a>\n");
    x += width;
  }
  page_print(page, "</svg>\n");
}

// ---- The tables ----

#define PAGE_COST_HEADINGS "<th>Time<th><th>Of the run<th>Of peak"

static void page_kernel_cell(const page_writer *page, const char *name, bool tuned) {
  page_print(page, "<td class=\"text\"><i></i>");
  page_text(page, name);
  if (!tuned) page_print(page, " <mark title=\"A reference kernel, which is not tuned\">plain</mark>");
}

static void page_cost_cells(const page_writer *page, cli_cost cost, double longest) {
  page_print(page, "<td>%s<td class=\"bar\"><div style=\"width:%.1f%%\"></div><td>%.1f%%<td>%s",
             cli_duration_text(cost.nanoseconds).text, 100 * cli_ratio(cost.nanoseconds, longest),
             100 * cli_ratio(cost.nanoseconds, page->profile->total.nanoseconds), page_peak_text(cost).text);
}

static void page_kernels(const page_writer *page) {
  const cli_profile *profile = page->profile;
  page_print(page, "<h2>Kernels</h2>\n<div class=\"scroll\"><table id=\"kernels\">\n"
                   "<thead><tr><th class=\"text\">Kernel<th>Steps" PAGE_COST_HEADINGS "\n<tbody>\n");
  for (size_t i = 0; i < profile->kernel_count; i++) {
    const cli_kernel_total *kernel = &profile->kernels[i];
    page_print(page, "<tr class=\"c%zu\">", cli_min_size(i, PAGE_COLOURS));
    page_kernel_cell(page, kernel->name, kernel->tuned);
    page_print(page, "<td>%zu", kernel->steps);
    page_cost_cells(page, kernel->cost, profile->kernels[0].cost.nanoseconds);
    page_print(page, "\n");
  }
  page_print(page, "</table></div>\n");
}

static void page_steps(const page_writer *page) {
  const cli_profile *profile = page->profile;
  double longest = 0;
  for (size_t i = 0; i < profile->step_count; i++)
    longest = fmax(longest, cli_step_cost(profile, &profile->steps[i]).nanoseconds);
  page_print(page, "<h2>Steps</h2>\n<div class=\"scroll\"><table id=\"steps\">\n<thead><tr><th>Step<th>Node"
                   "<th class=\"text\">Operators<th class=\"text\">Kernel<th class=\"text\">Output" PAGE_COST_HEADINGS
                   "<th>Memory\n<tbody>\n");
  for (size_t i = 0; i < profile->step_count; i++) {
    const satu_step_profile *step = &profile->steps[i];
    page_print(page, "<tr id=\"step%zu\" class=\"c%zu\"><td>%zu<td>%d:%d<td class=\"text wrap\">", i,
               page_colour(page, step), i, step->subgraph, step->operator_index);
    page_operators(page, step->operators);
    if (step->calls != profile->runs) page_print(page, " (%.4g calls)", cli_step_calls(profile, step));
    page_kernel_cell(page, step->kernel, step->tuned);
    page_print(page, "<td class=\"text\">%s %s", satu_type_name(step->type), cli_step_shape_text(step).text);
    page_cost_cells(page, cli_step_cost(profile, step), longest);
    page_print(page, "<td>%s\n", cli_bytes_text((double)step->live_bytes).text);
  }
  page_print(page, "</table></div>\n");
}

void cli_profile_write_page(FILE *stream, const cli_job *job, const cli_profile *profile) {
  page_writer page = {.stream = stream, .profile = profile};
  for (size_t i = 0; i < profile->step_count; i++)
    page.most_bytes = cli_max_size(page.most_bytes, profile->steps[i].live_bytes);
  page_summary(&page, job);
  page_chart(&page);
  page_kernels(&page);
  page_steps(&page);
  page_print(&page, "</html>\n");
}
