#include "print/train_plot.h"

#include <math.h>

#include "io/save.h"
#include "print/output.h"

enum { PLOT_WIDTH = 440, PLOT_HEIGHT = 320, PLOT_LEFT = 64, PLOT_RIGHT = 420, PLOT_TOP = 44, PLOT_BOTTOM = 270 };

typedef struct {
  const satu_trainer *trainer;
  bool with_accuracy;
} plot_request;

typedef struct {
  FILE *out;
  const satu_trainer *trainer;
  size_t epochs;
  bool accuracy;
  double low, high;
} plot_panel;

static const struct { const char *name, *colour; } plot_series[] = {{"training", "#1f6fb2"}, {"validation", "#d9730d"}};

static double plot_value(const plot_panel *p, size_t epoch, size_t series) {
  const satu_epoch *e = satu_trainer_epoch(p->trainer, epoch);
  if (p->accuracy) return 100 * (series ? e->validation_accuracy : e->accuracy);
  return series ? e->validation_loss : e->loss;
}

static double plot_x(const plot_panel *p, size_t epoch) {
  return PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * ((double)epoch + 0.5) / (double)p->epochs;
}

static double plot_y(const plot_panel *p, double value) {
  return PLOT_BOTTOM - (PLOT_BOTTOM - PLOT_TOP) * (value - p->low) / (p->high - p->low);
}

// A step that cuts the span into at most six parts.
static double plot_step(double span) { return cli_tick_step(span / 6); }

static void plot_axes(plot_panel *p) {
  p->low = p->accuracy ? 99 : 0;
  p->high = p->accuracy ? 100 : 1e-30;
  for (size_t i = 0; i < 2 * p->epochs; i++) {
    const double value = plot_value(p, i / 2, i % 2);
    if (!(fabs(value) < 1e100)) continue;
    p->low = fmin(p->low, value);
    p->high = fmax(p->high, value);
  }
  const double step = plot_step(p->high - p->low);
  const long first = (long)floor(p->low / step), last = (long)ceil(p->high / step - 1e-9);
  p->low = (double)first * step;
  p->high = (double)last * step;
  for (long tick = first; tick <= last; tick++) {
    const double y = plot_y(p, (double)tick * step);
    (void)fprintf(p->out, "<path d='M%d %.1fH%d' stroke='#ddd'/><text x='%d' y='%.1f' text-anchor='end'>%g%s</text>\n",
                  PLOT_LEFT, y, PLOT_RIGHT, PLOT_LEFT - 8, y + 4, (double)tick * step, p->accuracy ? "%" : "");
  }
  const size_t stride = (size_t)fmax(round(plot_step((double)p->epochs)), 1);
  for (size_t epoch = stride; epoch <= p->epochs; epoch += stride)
    (void)fprintf(p->out, "<text x='%.1f' y='%d' text-anchor='middle'>%zu</text>\n", plot_x(p, epoch - 1),
                  PLOT_BOTTOM + 18, epoch);
  (void)fprintf(p->out, "<text x='%d' y='%d' text-anchor='middle'>epoch</text>\n", (PLOT_LEFT + PLOT_RIGHT) / 2,
                PLOT_BOTTOM + 38);
  (void)fprintf(p->out, "<text x='%d' y='26' font-size='15' font-weight='bold'>%s</text>\n", PLOT_LEFT,
                p->accuracy ? "Accuracy" : "Loss");
}

// The dot on the last point also shows a curve of one epoch.
static void plot_curve(const plot_panel *p, size_t series) {
  const char *colour = plot_series[series].colour;
  const double last = plot_value(p, p->epochs - 1, series);
  if (!isfinite(last)) return;
  (void)fprintf(p->out, "<polyline fill='none' stroke='%s' stroke-width='2' points='", colour);
  for (size_t i = 0; i < p->epochs; i++)
    if (isfinite(plot_value(p, i, series)))
      (void)fprintf(p->out, "%.1f,%.1f ", plot_x(p, i), plot_y(p, plot_value(p, i, series)));
  (void)fprintf(p->out, "'/>\n<circle cx='%.1f' cy='%.1f' r='3' fill='%s'/>\n", plot_x(p, p->epochs - 1),
                plot_y(p, last), colour);
  (void)fprintf(p->out, "<text x='%d' y='26' text-anchor='end' fill='%s'>%s %.4g%s</text>\n",
                PLOT_RIGHT - (series ? 0 : 130), colour, plot_series[series].name, last, p->accuracy ? "%" : "");
}

static satu_status plot_write(FILE *out, const void *context, satu_error *err) {
  const plot_request *request = context;
  const int panels = 1 + request->with_accuracy;
  (void)fprintf(out,
                "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' "
                "font-size='12' fill='#333'>\n<rect width='100%%' height='100%%' fill='#fff'/>\n",
                panels * PLOT_WIDTH, PLOT_HEIGHT);
  for (int i = 0; i < panels; i++) {
    plot_panel panel = {.out = out,
                        .trainer = request->trainer,
                        .epochs = satu_trainer_epoch_count(request->trainer),
                        .accuracy = i == 1};
    (void)fprintf(out, "<g transform='translate(%d)'>\n", i * PLOT_WIDTH);
    plot_axes(&panel);
    for (size_t series = 0; series < CLI_LENGTH(plot_series); series++) plot_curve(&panel, series);
    (void)fputs("</g>\n", out);
  }
  (void)fputs("</svg>\n", out);
  return SATU_OK;
}

satu_status cli_train_plot(const char *path, const satu_trainer *trainer, bool with_accuracy, satu_error *err) {
  return cli_save_file(path, plot_write, &(plot_request){trainer, with_accuracy}, err);
}
