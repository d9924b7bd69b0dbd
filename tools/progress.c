#include "tools/progress.h"
#include "tools/command.h"
#include <inttypes.h>
#include <omp.h>
#include <unistd.h>

enum { BAR_WIDTH = 12 };

static double interval(const progress *bar)
{
    return bar->on_terminal ? 0.2 : 10;
}

progress progress_start(const char *unit, int64_t first, int64_t total)
{
    progress bar = {unit, first, total, omp_get_wtime(), .on_terminal = isatty(STDERR_FILENO)};
    bar.next_report = bar.started + interval(&bar);
    return bar;
}

bool progress_due(const progress *bar)
{
    return !command_quiet && omp_get_wtime() >= bar->next_report;
}

void progress_show(progress *bar, int64_t done, const char *detail)
{
    double now = omp_get_wtime(), rate = (double)(done - bar->first) / (now - bar->started);
    long left = rate > 0 ? (long)((double)(bar->total - done) / rate) : 0;
    bar->next_report = now + interval(bar);
    if (bar->on_terminal) {
        int filled = (int)(BAR_WIDTH * done / bar->total);
        /* Without line wrapping, a narrow terminal cuts the bar short instead of scrolling. */
        command_print("\r\033[?7l[%.*s%*s] ", filled, "############", BAR_WIDTH - filled, "");
        bar->bar_shown = true;
    }
    command_print("%" PRId64 "/%" PRId64 "  %s%s%.*f %s/s  %ld:%02ld left%s", done, bar->total,
                  detail, *detail ? "  " : "", rate < 10, rate, bar->unit, left / 60, left % 60,
                  bar->on_terminal ? "\033[K\033[?7h" : "\n");
}

double progress_end(progress *bar)
{
    if (bar->bar_shown)
        command_print("\r\033[K");
    bar->bar_shown = false;
    return omp_get_wtime() - bar->started;
}
