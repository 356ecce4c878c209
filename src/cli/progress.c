/* progress.c: a job's figures, in words. */
#include "cli/progress.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "column/time_text.h"

enum { REDRAW_MICROS = 200000 };

typedef struct {
    char text[48];
} Words;

static Words grouped(uint64_t number) {
    char digits[24];
    Words words = {0};
    int len = sprintf(digits, "%" PRIu64, number), at = 0;
    for (int i = 0; i < len; i++) {
        if (i && (len - i) % 3 == 0) words.text[at++] = ',';
        words.text[at++] = digits[i];
    }
    return words;
}

static Words rate(uint64_t rows, int64_t micros) {
    Words words;
    double rate = (double)rows * 1e6 / (double)MAX(micros, 1);
    if (rate >= 1e6)
        snprintf(words.text, sizeof words.text, "%.1fM rows/s", rate / 1e6);
    else if (rate >= 1e4)
        snprintf(words.text, sizeof words.text, "%.0fk rows/s", rate / 1e3);
    else
        snprintf(words.text, sizeof words.text, "%.0f rows/s", rate);
    return words;
}

/* Rounded up to the millisecond, and as an INTERVAL literal would have it. */
static Words seconds(int64_t micros) {
    Words words;
    int64_t millis = -floor_div(-micros, MICROS_PER_MILLI);
    if (millis % 1000)
        snprintf(words.text, sizeof words.text, "%.3f", (double)millis / 1000);
    else
        snprintf(words.text, sizeof words.text, "%" PRId64, millis / 1000);
    return words;
}

static const char *plural(uint64_t count, const char *one, const char *many) { return count == 1 ? one : many; }

static void erase(void *context) {
    Progress *progress = context;
    if (progress->drawn) fputs("\r\033[K", stderr);
    progress->drawn = false;
}

static void redraw(void *context, const JobStats *stats) {
    Progress *progress = context;
    if (!progress->on_terminal) return;
    int64_t now = clock_elapsed();
    if (now - progress->last_drawn < REDRAW_MICROS) return;
    progress->last_drawn = now;
    progress->drawn = true;
    Buf line = {0};
    if (stats->bytes_total)
        buf_printf(&line, "%.0f%%  ", 100.0 * (double)stats->bytes_read / (double)stats->bytes_total);
    buf_printf(&line, "%s read  %s", grouped(stats->read).text,
               rate(stats->read - stats->read_earlier, now - progress->started).text);
    if (stats->watermark >= TIMESTAMP_MIN && stats->watermark <= TIMESTAMP_MAX) {
        buf_puts(&line, "  watermark ");
        write_timestamp(stats->watermark, ' ', 0, &line);
    }
    fprintf(stderr, "\r%s\033[K", buf_cstr(&line));
    buf_free(&line);
}

static void explain_lateness(const TableStats *late) {
    if (!late->rows && !late->used) return;
    if (late->table.len) fprintf(stderr, "In %s, ", excerpt(late->table).text);
    if (late->rows) fprintf(stderr, "%s %s late", grouped(late->rows).text, plural(late->rows, "row was", "rows were"));
    if (late->rows && late->used) fputs(" and ", stderr);
    if (late->used)
        fprintf(stderr, "%s %s", grouped(late->used).text,
                plural(late->used, "row missed some of its windows", "rows missed some of their windows"));
    fprintf(stderr, ", by up to %s s. ", seconds(late->missed_by).text);
    const char *them = plural(late->rows + late->used, "it", "them all");
    if (late->declared_delay < 0)
        fprintf(stderr, "That much more watermark delay would have kept %s.\n", them);
    else
        fprintf(stderr, "A watermark delay of %s s instead of %s s would have kept %s.\n",
                seconds(late->declared_delay + late->missed_by).text, seconds(late->declared_delay).text, them);
}

static void mention_empty_columns(const TableStats *table) {
    if (!table->empty_count) return;
    fprintf(stderr, "In %s, no row had a value for \"%s\"", excerpt(table->table).text,
            excerpt(table->empty_column).text);
    if (table->empty_count > 1) fprintf(stderr, " or for %zu more of the columns", table->empty_count - 1);
    fputs(". Check that the input has such a field, at that level.\n", stderr);
}

static void start(void *context) {
    Progress *progress = context;
    progress->started = progress->last_drawn = clock_elapsed();
}

static void summarise(void *context, const JobStats *stats, bool succeeded) {
    Progress *progress = context;
    erase(progress);
    if (!succeeded) return;
    const char *folder = progress->config->state.log.folder;
    if (stats->finished_earlier) {
        fprintf(stderr, "The job in %s has finished already, so there is nothing to do.\n", folder);
        return;
    }
    int64_t took = clock_elapsed() - progress->started;
    fprintf(stderr, "%s %s read, %s late, %s rejected, %s written in %.3f s (%s)\n", grouped(stats->read).text,
            plural(stats->read, "row", "rows"), grouped(stats->late).text, grouped(stats_rejected(stats)).text,
            grouped(stats_written(stats)).text, (double)took / 1e6, rate(stats->read - stats->read_earlier, took).text);
    if (stats->read_earlier)
        fprintf(stderr, "The counts include earlier runs, which read %s %s.\n", grouped(stats->read_earlier).text,
                plural(stats->read_earlier, "row", "rows"));
    if (stats->stopped && folder)
        fprintf(stderr, "Stopped. Its open windows are kept in %s, and the same command resumes it.\n", folder);
    else if (stats->stopped)
        fputs("Stopped. Its open windows are dropped; --state DIR would keep them.\n", stderr);
    for (size_t i = 0; i < stats->table_count; i++) {
        mention_empty_columns(&stats->tables[i]);
        explain_lateness(&stats->tables[i]);
    }
    if (stats->late && !progress->config->job.late->path) fputs("--late FILE lists the late rows.\n", stderr);
    if (stats->rejected) fprintf(stderr, "The first rejected row: %s\n", stats->first_rejection.message);
    if (stats->first_undelivered.code)
        fprintf(stderr, "The first row that a sink refused: %s\n", stats->first_undelivered.message);
    if (stats_rejected(stats) && !progress->config->job.rejected->path)
        fputs("--rejected FILE lists the rejected rows.\n", stderr);
}

static void tell(void *context, const char *sentence) {
    erase(context);
    fprintf(stderr, "%s\n", sentence);
}

void progress_watch(Progress *progress, EngineConfig *config) {
    *progress = (Progress){.on_terminal = isatty(STDERR_FILENO), .config = config};
    config->job.observer = (JobObserver){progress, redraw, erase, tell};
    config->observer = (ScriptObserver){progress, start, summarise};
}
